#include "net/grpc.h"

#include "base/text.h"
#include "net/grpc_exchange.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Bounds the descriptors and buffers that a large cluster can tie up. */
enum { MAX_IDLE = 64 };

/* A connection carries one call at a time, since libcurl 7.88 loses trailers when it multiplexes. */
typedef struct {
    br_curl curl;
    br_grpc_origin origin;
    bool is_open;
} connection;

struct br_grpc {
    br_tls tls;
    br_arena paths;
    pthread_mutex_t mutex;      /* Guards what follows. */
    connection *idle[MAX_IDLE]; /* Oldest first. */
    size_t idle_count;
};

static br_status keep_path(br_grpc *client, const char *path, const char *what, const char **out,
                           br_error *err) {
    if (!path) return BR_OK;
    if (access(path, R_OK) != 0) return br_fail_errno(err, "read the TLS %s %s", what, path);
    *out = br_arena_text(&client->paths, br_slice_of(path));
    return br_arena_check(&client->paths, err);
}

br_status br_grpc_open(const br_parameters *parameters, br_grpc **out, br_error *err) {
    br_grpc *client = *out = malloc(sizeof *client);
    if (!client) return br_fail_memory(err);
    *client = (br_grpc){.mutex = PTHREAD_MUTEX_INITIALIZER};
    br_tls *tls = &client->tls;
    BR_TRY(keep_path(client, br_parameter(parameters, "ca"), "authorities", &tls->ca, err));
    BR_TRY(keep_path(client, br_parameter(parameters, "cert"), "certificate", &tls->cert, err));
    BR_TRY(keep_path(client, br_parameter(parameters, "key"), "key", &tls->key, err));
    return tls->key && !tls->cert ? br_fail(err, BR_ARGUMENT, "{option:key} needs {option:cert}") : BR_OK;
}

static void close_connection(connection *conn) {
    if (conn) br_curl_close(&conn->curl);
    free(conn);
}

void br_grpc_close(br_grpc *client) {
    if (!client) return;
    for (size_t i = 0; i < client->idle_count; i++) close_connection(client->idle[i]);
    br_arena_free(&client->paths);
    free(client);
}

const br_tls *br_grpc_tls(const br_grpc *client) {
    return &client->tls;
}

static bool is_host_and_port(const char *text) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]%";
    const char *colon = strrchr(text, ':');
    return colon && colon != text && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
           !text[strspn(text, allowed)];
}

br_status br_grpc_find_origin(const br_grpc *client, const char *address, br_grpc_origin *out,
                              br_error *err) {
    br_slice given = br_slice_of(address);
    bool asks_tls = br_starts_with(given, "https://");
    if (asks_tls || br_starts_with(given, "http://")) address = strchr(address, '/') + 2;
    const char *scheme = asks_tls || client->tls.ca || client->tls.cert ? "https" : "http";
    size_t size = (size_t)snprintf(out->text, sizeof out->text, "%s://%s", scheme, address);
    if (size < sizeof out->text && is_host_and_port(address)) return BR_OK;
    if (strchr(address, '@'))
        return br_fail(err, BR_ARGUMENT, "a server's address must be HOST:PORT, with no user or password");
    return br_fail(err, BR_ARGUMENT, "the address %s is not HOST:PORT", br_quote(given).text);
}

static connection *remove_idle(br_grpc *client, size_t index) {
    connection *conn = client->idle[index];
    for (client->idle_count--; index < client->idle_count; index++)
        client->idle[index] = client->idle[index + 1];
    return conn;
}

/* NULL when memory ran out. */
static connection *take_connection(br_grpc *client, const br_grpc_origin *origin) {
    connection *conn = NULL;
    pthread_mutex_lock(&client->mutex);
    for (size_t i = client->idle_count; !conn && i-- > 0;)
        if (strcmp(client->idle[i]->origin.text, origin->text) == 0) conn = remove_idle(client, i);
    pthread_mutex_unlock(&client->mutex);
    if (!conn && (conn = calloc(1, sizeof *conn))) conn->origin = *origin;
    return conn;
}

static void return_connection(br_grpc *client, connection *conn) {
    pthread_mutex_lock(&client->mutex);
    connection *oldest = client->idle_count == MAX_IDLE ? remove_idle(client, 0) : NULL;
    client->idle[client->idle_count++] = conn;
    pthread_mutex_unlock(&client->mutex);
    close_connection(oldest);
}

static br_status watch_call(void *context, br_error *err) {
    br_grpc_exchange *exchange = context;
    br_grpc_pause_if_blocked(br_grpc_exchange_upload(exchange));
    if (exchange->frames.whole && exchange->frames.bytes.size > exchange->frames.limit + BR_GRPC_FRAME_HEADER)
        return br_fail(err, BR_CORRUPT, "there are several replies where one is due");
    return br_grpc_exchange_check_time(exchange, err);
}

static br_status take_only_message(br_grpc_exchange *exchange, br_grpc_reply *reply, br_error *err) {
    br_slice another;
    if (!br_grpc_frames_take(&exchange->frames, &reply->bytes) ||
        br_grpc_frames_take(&exchange->frames, &another))
        return br_fail(err, BR_CORRUPT, "%s: there is not exactly one reply", exchange->origin.text);
    return br_grpc_exchange_decode(exchange, reply, err);
}

/* `*was_stale` tells that the connection turned out closed before anything was sent. */
static br_status call_on(const br_grpc *client, connection *conn, const br_grpc_request *request,
                         br_grpc_reply *reply, bool *was_stale, br_error *err) {
    br_grpc_reply_clear(reply);
    br_grpc_exchange exchange = {.curl = &conn->curl,
                                 .origin = conn->origin,
                                 .reuse_only = conn->is_open,
                                 .frames.bytes = reply->buffer};
    conn->is_open = false;
    br_status status = br_curl_prepare(&conn->curl, &client->tls, err);
    if (status == BR_OK) status = br_grpc_exchange_prepare(&exchange, request, err);
    if (status == BR_OK) {
        status = br_curl_perform(&conn->curl, watch_call, &exchange, err);
        conn->is_open = status == BR_OK && exchange.code >= 0;
        status = br_grpc_exchange_finish(&exchange, status, reply, err);
    }
    if (status == BR_OK) status = take_only_message(&exchange, reply, err);
    *was_stale = status == BR_UNAVAILABLE && exchange.reuse_only && !exchange.sent;
    reply->buffer = exchange.frames.bytes;
    exchange.frames.bytes = (br_buf){0};
    br_grpc_exchange_free(&exchange);
    return status;
}

br_status br_grpc_call(br_grpc *client, const br_grpc_request *request, br_grpc_reply *reply, br_error *err) {
    br_grpc_reply_clear(reply);
    br_grpc_origin origin;
    BR_TRY(br_grpc_find_origin(client, request->address, &origin, err));
    connection *conn = take_connection(client, &origin);
    if (!conn) return br_fail_memory(err);
    bool was_stale;
    br_status status = call_on(client, conn, request, reply, &was_stale, err);
    if (was_stale) status = call_on(client, conn, request, reply, &was_stale, err);
    if (conn->is_open)
        return_connection(client, conn);
    else
        close_connection(conn);
    return status;
}
