#include "net/mysql.h"

#include "base/os/clock.h"
#include "base/threads/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <mariadb/mysql.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>

enum { CONNECT_SECONDS = 20, KEEPALIVE_SECONDS = 30 };

typedef enum { IDLE, CONNECTING, QUERYING, STORING, REPLIED } request_stage;

struct br_mysql {
    MYSQL *client;
    request_stage stage;
    int waits;       /* The library's MYSQL_WAIT_ bits; 0 once the stage is over. */
    double deadline; /* Of MYSQL_WAIT_TIMEOUT. */
    MYSQL *connected;
    int query_failed;
    MYSQL_RES *rows;
    MYSQL_ROW row;
};

/* A statement may take hours, so only the kernel's probes can tell that the server is gone. A program that a
 * hook starts must not inherit the socket, or the session's locks would outlive this process. */
static void tune_socket(int fd) {
    const int seconds = KEEPALIVE_SECONDS;
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
}

/* Takes what a call of the library returned, and goes on to the next stage if that one is over. */
static void advance(br_mysql *self, int waits) {
    if (!waits && self->stage == QUERYING && !self->query_failed && mysql_field_count(self->client)) {
        self->stage = STORING;
        waits = mysql_store_result_start(&self->rows, self->client);
    }
    self->waits = waits;
    if (waits & MYSQL_WAIT_TIMEOUT)
        self->deadline = br_monotonic() + mysql_get_timeout_value_ms(self->client) / 1000.0;
    if (waits) return;
    if (self->stage == CONNECTING && self->connected) tune_socket(mysql_get_socket(self->client));
    self->stage = REPLIED;
}

static void resume(br_mysql *self, int ready) {
    if (self->stage == CONNECTING)
        advance(self, mysql_real_connect_cont(&self->connected, self->client, ready));
    else if (self->stage == QUERYING)
        advance(self, mysql_real_query_cont(&self->query_failed, self->client, ready));
    else
        advance(self, mysql_store_result_cont(&self->rows, self->client, ready));
}

/* The library runs each request on a stack of its own, whose default size is small for OpenSSL. Login methods
 * that send the password itself are allowed only under TLS, and those that ask at the terminal never. */
static bool set_options(MYSQL *client, const br_mysql_login *login) {
    const unsigned protocol = MYSQL_PROTOCOL_TCP, local_files = 0, seconds = CONNECT_SECONDS;
    const size_t stack_size = BR_MIB;
    const my_bool is_secure = (my_bool)(login->ca != NULL);
    const char *methods = is_secure ? "mysql_native_password,caching_sha2_password,mysql_clear_password"
                                    : "mysql_native_password,caching_sha2_password";
    const struct {
        enum mysql_option option;
        const void *value;
    } settings[] = {{MYSQL_OPT_NONBLOCK, &stack_size},      {MYSQL_OPT_PROTOCOL, &protocol},
                    {MYSQL_OPT_LOCAL_INFILE, &local_files}, {MYSQL_OPT_CONNECT_TIMEOUT, &seconds},
                    {MYSQL_SET_CHARSET_NAME, "utf8mb4"},    {MARIADB_OPT_RESTRICTED_AUTH, methods},
                    {MYSQL_OPT_SSL_ENFORCE, &is_secure},    {MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &is_secure},
                    {MYSQL_OPT_SSL_CA, login->ca},          {MYSQL_OPT_SSL_CERT, login->cert},
                    {MYSQL_OPT_SSL_KEY, login->key}};
    for (size_t i = 0; i < BR_COUNT(settings); i++)
        if (settings[i].value && mysql_options(client, settings[i].option, settings[i].value) != 0)
            return false;
    return true;
}

br_status br_mysql_connect(const br_mysql_login *login, br_mysql **out, br_error *err) {
    *out = NULL;
    br_mysql *self = calloc(1, sizeof *self);
    if (self) self->client = mysql_init(NULL);
    if (!self || !self->client || !set_options(self->client, login)) {
        br_mysql_close(self);
        return br_fail_memory(err);
    }
    self->stage = CONNECTING;
    advance(self, mysql_real_connect_start(&self->connected, self->client, login->host, login->user,
                                           login->password, NULL, login->port, NULL, 0));
    *out = self;
    return BR_OK;
}

br_status br_mysql_send(br_mysql *self, br_slice statement, br_error *err) {
    if (self->stage != IDLE || !self->connected)
        return br_fail(err, BR_ARGUMENT, "this connection cannot take a statement now");
    mysql_free_result(self->rows);
    self->rows = NULL;
    self->stage = QUERYING;
    advance(self, mysql_real_query_start(&self->query_failed, self->client, (const char *)statement.data,
                                         statement.size));
    return BR_OK;
}

static br_status poll_once(br_mysql *const *connections, size_t count, br_error *err) {
    struct pollfd sockets[BR_MYSQL_MOST_AWAITED];
    for (size_t i = 0; i < count; i++) {
        int waits = connections[i]->waits;
        sockets[i] = (struct pollfd){.fd = mysql_get_socket(connections[i]->client),
                                     .events = (short)((waits & MYSQL_WAIT_READ ? POLLIN : 0) |
                                                       (waits & MYSQL_WAIT_WRITE ? POLLOUT : 0))};
    }
    if (poll(sockets, count, (int)(BR_CHECK_SECONDS * 1000)) < 0 && errno != EINTR)
        return br_fail_errno(err, "wait for the SQL server");
    for (size_t i = 0; i < count; i++) {
        br_mysql *self = connections[i];
        if (sockets[i].revents)
            resume(self, self->waits & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE));
        else if (self->waits & MYSQL_WAIT_TIMEOUT && br_monotonic() > self->deadline)
            resume(self, MYSQL_WAIT_TIMEOUT);
    }
    return BR_OK;
}

static br_mysql_reply take_reply(br_mysql *self) {
    self->stage = IDLE;
    return (br_mysql_reply){.code = mysql_errno(self->client),
                            .message = mysql_error(self->client),
                            .affected_rows = mysql_affected_rows(self->client),
                            .warning_count = mysql_warning_count(self->client),
                            .column_count = self->rows ? mysql_num_fields(self->rows) : 0};
}

br_status br_mysql_await(br_mysql *const *connections, size_t count, size_t *place, br_mysql_reply *reply,
                         br_error *err) {
    if (count == 0 || count > BR_MYSQL_MOST_AWAITED)
        return br_fail(err, BR_ARGUMENT, "cannot wait for %zu connections", count);
    for (;;) {
        BR_TRY(br_loop_check(err));
        for (*place = 0; *place < count; ++*place) {
            br_mysql *self = connections[*place];
            if (self->stage == IDLE) return br_fail(err, BR_ARGUMENT, "this connection has no request");
            if (self->stage != REPLIED) continue;
            *reply = take_reply(self);
            return BR_OK;
        }
        BR_TRY(poll_once(connections, count, err));
    }
}

bool br_mysql_next_row(br_mysql *self) {
    self->row = self->rows ? mysql_fetch_row(self->rows) : NULL;
    return self->row != NULL;
}

br_slice br_mysql_cell(const br_mysql *self, unsigned column) {
    return (br_slice){(const uint8_t *)self->row[column], mysql_fetch_lengths(self->rows)[column]};
}

/* A request that is under way is made to fail, so that the library frees what it holds. */
void br_mysql_close(br_mysql *self) {
    if (!self) return;
    while (self->waits) {
        shutdown(mysql_get_socket(self->client), SHUT_RDWR);
        resume(self, MYSQL_WAIT_TIMEOUT);
    }
    mysql_free_result(self->rows);
    mysql_close(self->client);
    free(self);
}
