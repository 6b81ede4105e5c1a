#include "net/grpc_exchange.h"

#include "base/os/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { DEFAULT_TIMEOUT = 30, LONGEST_TIMEOUT_MILLISECONDS = 99999999 };
#define DEFAULT_REPLY_LIMIT (128 * BR_MIB)
/* With a smaller buffer, libcurl 7.88 can wait on the socket while it holds unread data. */
#define RECEIVE_BUFFER (512 * BR_KIB)
/* Empty fields decode to far more memory than their bytes, so decoding may use this many reply limits. */
enum { DECODED_FACTOR = 8 };

static bool take_header(br_slice *line, const char *name) {
    size_t size = strlen(name);
    if (line->size < size || strncasecmp((const char *)line->data, name, size) != 0) return false;
    while (size < line->size && line->data[size] == ' ') size++;
    *line = (br_slice){line->data + size, line->size - size};
    return true;
}

static int parse_code(br_slice digits) {
    int code = 0;
    if (digits.size == 0 || digits.size > 4) return BR_GRPC_NO_STATUS;
    for (size_t i = 0; i < digits.size; i++) {
        if (!isdigit(digits.data[i])) return BR_GRPC_NO_STATUS;
        code = code * 10 + (digits.data[i] - '0');
    }
    return code;
}

static void keep_text(br_grpc_exchange *self, br_slice escaped) {
    size_t size = 0;
    for (size_t at = 0; at < escaped.size && size + 1 < sizeof self->text; at++) {
        int byte = br_percent_escape((br_slice){escaped.data + at, escaped.size - at});
        if (byte < 0)
            byte = escaped.data[at];
        else
            at += 2;
        self->text[size++] = (char)(byte >= ' ' && byte <= '~' ? byte : '?');
    }
    self->text[size] = '\0';
}

/* Trailers come here too. */
static size_t on_header(char *data, size_t one, size_t size, void *context) {
    br_grpc_exchange *self = context;
    br_slice line = {(uint8_t *)data, one * size};
    while (line.size && isspace(line.data[line.size - 1])) line.size--;
    if (take_header(&line, "grpc-status:"))
        self->code = parse_code(line);
    else if (take_header(&line, "grpc-message:"))
        keep_text(self, line);
    else if (take_header(&line, "content-type:"))
        self->is_grpc = br_starts_with(line, "application/grpc");
    self->last_received = br_monotonic();
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context) {
    br_grpc_exchange *self = context;
    self->last_received = br_monotonic();
    br_slice chunk = {(uint8_t *)data, one * size};
    return self->is_grpc && br_grpc_frames_add(&self->frames, chunk, &self->callback_error) == BR_OK ? size
                                                                                                     : 0;
}

/* Left alone, libcurl would replace a dead connection with one that speaks HTTP/1.1, and send again. */
static curl_socket_t refuse_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)context, (void)purpose, (void)address;
    return CURL_SOCKET_BAD;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature. */
static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port) {
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    ((br_grpc_exchange *)context)->sent = true;
    return CURL_PREREQFUNC_OK;
}

static br_status add_headers(br_grpc_exchange *self, const br_parameters *metadata, br_error *err) {
    BR_TRY(br_curl_add_header(&self->headers, "content-type", "application/grpc", err));
    BR_TRY(br_curl_add_header(&self->headers, "te", "trailers", err));
    BR_TRY(br_curl_add_header(&self->headers, "expect", "", err));
    if (self->timeout > 0 && self->timeout * 1000 < LONGEST_TIMEOUT_MILLISECONDS) {
        char milliseconds[24];
        snprintf(milliseconds, sizeof milliseconds, "%ldm", (long)(self->timeout * 1000) + 1);
        BR_TRY(br_curl_add_header(&self->headers, "grpc-timeout", milliseconds, err));
    }
    for (size_t i = 0; metadata && i < metadata->list.count; i++) {
        br_named_value item = metadata->list.items[i];
        BR_TRY(br_curl_add_header(&self->headers, item.name, item.value, err));
    }
    return BR_OK;
}

static br_status encode(br_buf *out, const ProtobufCMessage *message, br_error *err) {
    size_t size = message ? protobuf_c_message_get_packed_size(message) : 0;
    if (size > INT32_MAX) return br_fail(err, BR_ARGUMENT, "a request of %zu bytes is too large", size);
    if (!br_buf_reserve(out, BR_GRPC_FRAME_HEADER + size)) return br_fail_memory(err);
    br_grpc_frame_header(out->data, (uint32_t)size);
    if (message) protobuf_c_message_pack(message, out->data + BR_GRPC_FRAME_HEADER);
    out->size = BR_GRPC_FRAME_HEADER + size;
    return BR_OK;
}

static bool set_options(br_grpc_exchange *self, const char *method) {
    CURL *easy = self->curl->easy;
    char url[sizeof self->origin + 128];
    snprintf(url, sizeof url, "%s/%s", self->origin.text, method);
    /* libcurl 7.88 cannot reuse a connection under prior knowledge, nor open one in clear without it. */
    long version = self->reuse_only ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
    return !(curl_easy_setopt(easy, CURLOPT_URL, url) ||
             curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, version) ||
             curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)!self->reuse_only) ||
             (self->reuse_only && curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, refuse_socket)) ||
             curl_easy_setopt(easy, CURLOPT_PROXY, "") ||
             curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER) ||
             curl_easy_setopt(easy, CURLOPT_POSTFIELDS, self->request.data) ||
             curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)self->request.size) ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers) ||
             curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected) ||
             curl_easy_setopt(easy, CURLOPT_PREREQDATA, self) ||
             curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) ||
             curl_easy_setopt(easy, CURLOPT_HEADERDATA, self) ||
             curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, self));
}

br_status br_grpc_exchange_prepare(br_grpc_exchange *self, const br_grpc_request *request, br_error *err) {
    self->reply_type = request->reply_type;
    self->frames.limit = request->reply_limit ? request->reply_limit : DEFAULT_REPLY_LIMIT;
    self->idle_timeout = request->idle_timeout;
    self->timeout = request->timeout > 0 || request->idle_timeout > 0 ? request->timeout : DEFAULT_TIMEOUT;
    self->started = self->last_received = br_monotonic();
    self->code = BR_GRPC_NO_STATUS;
    if (request->frames.size == 0) BR_TRY(encode(&self->encoded, request->message, err));
    self->request = request->frames.size ? request->frames : br_buf_slice(&self->encoded);
    BR_TRY(add_headers(self, request->metadata, err));
    return set_options(self, request->method) ? BR_OK : br_fail_memory(err);
}

br_status br_grpc_exchange_check_time(const br_grpc_exchange *self, br_error *err) {
    double now = br_monotonic();
    if (self->timeout > 0 && now > self->started + self->timeout)
        return br_fail(err, BR_UNAVAILABLE, "no answer within %.3g s", self->timeout);
    if (self->idle_timeout > 0 && now > self->last_received + self->idle_timeout)
        return br_fail(err, BR_UNAVAILABLE, "silent for %.3g s", self->idle_timeout);
    return BR_OK;
}

br_upload_state br_grpc_exchange_upload(br_grpc_exchange *self) {
    curl_off_t before = self->uploaded;
    curl_easy_getinfo(self->curl->easy, CURLINFO_SIZE_UPLOAD_T, &self->uploaded);
    if (self->uploaded != before) return BR_UPLOAD_MOVED;
    return before > 0 && (size_t)before < self->request.size ? BR_UPLOAD_BLOCKED : BR_UPLOAD_NONE;
}

void br_grpc_pause_if_blocked(br_upload_state state) {
    struct timespec pause = br_timespec(0.001);
    if (state == BR_UPLOAD_BLOCKED) nanosleep(&pause, NULL);
}

typedef struct {
    br_arena *arena;
    size_t left;
} decode_budget;

/* The arena stays aligned because it holds nothing else. */
static void *allocate(void *context, size_t size) {
    decode_budget *budget = context;
    size = (size + 7) / 8 * 8;
    if (size > budget->left) return NULL;
    budget->left -= size;
    return br_arena_take(budget->arena, size);
}

static void release(void *context, void *memory) {
    (void)context, (void)memory;
}

static const char *address_of(const br_grpc_exchange *self) {
    return strrchr(self->origin.text, '/') + 1;
}

static br_status inflate_reply(const br_grpc_exchange *self, br_grpc_reply *reply, br_error *err) {
    br_buf plain = {0};
    br_status status = br_grpc_inflate(reply->bytes, self->frames.limit, &plain, err);
    if (status == BR_UNSUPPORTED) reply->code = BR_GRPC_TOO_LARGE;
    uint8_t *kept =
        status == BR_OK ? allocate(&(decode_budget){&reply->decoded, SIZE_MAX}, plain.size + 1) : NULL;
    if (kept) reply->bytes = (br_slice){memcpy(kept, plain.data, plain.size), plain.size};
    br_buf_free(&plain);
    return status == BR_OK ? br_arena_check(&reply->decoded, err) : br_wrap(err, "%s", address_of(self));
}

br_status br_grpc_exchange_decode(const br_grpc_exchange *self, br_grpc_reply *reply, br_error *err) {
    if (self->frames.was_compressed) BR_TRY(inflate_reply(self, reply, err));
    if (!self->reply_type) return BR_OK;
    decode_budget budget = {&reply->decoded, DECODED_FACTOR * BR_MAX(self->frames.limit, BR_MIB)};
    ProtobufCAllocator allocator = {allocate, release, &budget};
    reply->message =
        protobuf_c_message_unpack(self->reply_type, &allocator, reply->bytes.size, reply->bytes.data);
    BR_TRY(br_arena_check(&reply->decoded, err));
    if (reply->message) return BR_OK;
    return br_fail(err, BR_CORRUPT, "%s: the reply is not a valid %s", address_of(self),
                   self->reply_type->short_name);
}

br_status br_grpc_status_of(int code) {
    switch (code) {
    case BR_GRPC_INVALID_ARGUMENT:
    case BR_GRPC_FAILED_PRECONDITION:
    case BR_GRPC_OUT_OF_RANGE:
        return BR_ARGUMENT;
    case BR_GRPC_NOT_FOUND:
        return BR_NOT_FOUND;
    case BR_GRPC_ALREADY_EXISTS:
        return BR_EXISTS;
    case BR_GRPC_PERMISSION_DENIED:
    case BR_GRPC_UNAUTHENTICATED:
        return BR_DENIED;
    case BR_GRPC_UNIMPLEMENTED:
        return BR_UNSUPPORTED;
    case BR_GRPC_DATA_LOSS:
        return BR_CORRUPT;
    default:
        return BR_UNAVAILABLE;
    }
}

/* When a stream closes while libcurl 7.88 is still sending, it drops the server's status. */
static bool was_cut_off(const br_grpc_exchange *self) {
    curl_off_t sent = 0;
    curl_easy_getinfo(self->curl->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    return self->code < 0 && self->curl->result == CURLE_HTTP2_STREAM && !*self->curl->detail && sent > 0 &&
           (size_t)sent < self->request.size;
}

static br_status check_outcome(const br_grpc_exchange *self, br_status transfer, br_error *err) {
    long http = 0;
    curl_easy_getinfo(self->curl->easy, CURLINFO_RESPONSE_CODE, &http);
    if (self->callback_error.status != BR_OK) {
        *err = self->callback_error;
        return br_error_status(err);
    }
    /* A server that refuses a request early may reset the stream after sending its status. */
    if (self->code > 0 && *self->text) return br_fail(err, br_grpc_status_of(self->code), "%s", self->text);
    if (self->code > 0) return br_fail(err, br_grpc_status_of(self->code), "gRPC status %d", self->code);
    if (was_cut_off(self))
        return br_fail(err, BR_UNAVAILABLE, "it broke off a request of %zu bytes", self->request.size);
    if (http && (http != 200 || !self->is_grpc))
        return br_fail(err, http >= 500 || http == 429 ? BR_UNAVAILABLE : BR_UNSUPPORTED,
                       "the answer is HTTP %ld, not gRPC; check the address", http);
    if (transfer == BR_UNAVAILABLE && self->reuse_only && self->sent && !http && self->curl->result)
        return br_fail(err, transfer, "the connection was lost");
    if (transfer == BR_DENIED && strstr(self->curl->detail, " alert "))
        return br_wrap(err, "it refuses our TLS connection (check {option:cert} and {option:key})");
    if (transfer == BR_DENIED) return br_wrap(err, "its certificate is not trusted (check {option:ca})");
    if (transfer != BR_OK) return transfer;
    if (self->code != BR_GRPC_OK || br_grpc_frames_has_part(&self->frames))
        return br_fail(err, BR_UNAVAILABLE, "the reply was cut short");
    return BR_OK;
}

br_status br_grpc_exchange_finish(const br_grpc_exchange *self, br_status transfer, br_grpc_reply *reply,
                                  br_error *err) {
    if (transfer == BR_CANCELLED || transfer == BR_TIMEOUT) return transfer;
    if (check_outcome(self, transfer, err) == BR_OK) {
        reply->code = BR_GRPC_OK;
        return BR_OK;
    }
    if (self->code > 0) reply->code = self->code;
    if (was_cut_off(self)) reply->code = BR_GRPC_CUT_OFF;
    if (self->frames.too_large) reply->code = BR_GRPC_TOO_LARGE;
    memcpy(reply->text, self->text, sizeof reply->text);
    return br_wrap(err, "%s", address_of(self));
}

void br_grpc_exchange_free(br_grpc_exchange *self) {
    br_buf_free(&self->encoded);
    br_buf_free(&self->frames.bytes);
    curl_slist_free_all(self->headers);
    self->headers = NULL;
}
