/* A client of the MySQL protocol, on MariaDB Connector/C. It speaks only TCP, reads no option file, and never
 * gives the server a local file. Nothing blocks but br_mysql_await, so one thread can keep several
 * connections busy. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

#define BR_MYSQL_MOST_AWAITED 64

typedef struct br_mysql br_mysql;

/* With `ca`, the server must offer TLS and have a certificate for `host`. `cert` and `key` may be NULL. */
typedef struct {
    const char *host, *user, *password, *ca, *cert, *key;
    unsigned port;
} br_mysql_login;

/* A reply borrows from its connection, and holds until the connection's next statement. */
typedef struct {
    unsigned code; /* MySQL's number for the error, or 0. */
    const char *message;
    uint64_t affected_rows;
    unsigned warning_count, column_count;
} br_mysql_reply;

/* These two begin a request, whose failure comes as its reply. Their arguments must stay valid until then. */
BR_MUST_USE br_status br_mysql_connect(const br_mysql_login *login, br_mysql **out, br_error *err);
BR_MUST_USE br_status br_mysql_send(br_mysql *connection, br_slice statement, br_error *err);

/* Waits for the first reply, and gives its connection's index in `place`. Each must have a request. */
BR_MUST_USE br_status br_mysql_await(br_mysql *const *connections, size_t count, size_t *place,
                                     br_mysql_reply *reply, br_error *err);
/* Moves to the reply's next row. False at the end. */
bool br_mysql_next_row(br_mysql *connection);
/* A cell of the current row. Its `data` is NULL for SQL's NULL. */
br_slice br_mysql_cell(const br_mysql *connection, unsigned column);

/* Accepts NULL. A statement that was sent may still take effect. */
void br_mysql_close(br_mysql *connection);
