#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *br_status_name(br_status status) {
    static const char *const names[BR_STATUS_COUNT] = {
        [BR_OK] = "ok",
        [BR_ARGUMENT] = "argument",
        [BR_NOT_FOUND] = "not_found",
        [BR_EXISTS] = "exists",
        [BR_IO] = "io",
        [BR_CORRUPT] = "corrupt",
        [BR_DAMAGED] = "damaged",
        [BR_UNSUPPORTED] = "unsupported",
        [BR_LOCKED] = "locked",
        [BR_IN_USE] = "in_use",
        [BR_UNAVAILABLE] = "unavailable",
        [BR_DENIED] = "denied",
        [BR_CANCELLED] = "cancelled",
        [BR_TIMEOUT] = "timeout",
        [BR_NOMEM] = "memory",
        [BR_SCRIPT] = "script",
    };
    return names[status];
}

static void append(br_error *err, const char *text) {
    size_t used = strlen(err->text);
    size_t size = strnlen(text, sizeof err->text - used - 1);
    memcpy(err->text + used, text, size);
    err->text[used + size] = '\0';
}

void br_error_set(br_error *err, br_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->status = status;
}

static const char *remedy(int number) {
    switch (number) {
    case ENOSPC:
    case EDQUOT:
        return "; free some space or choose another place";
    case EMFILE:
        return "; raise the open-file limit (ulimit -n, or LimitNOFILE under systemd)";
    case EACCES:
        return "; run as a user who has access";
    default:
        return "";
    }
}

void br_error_set_errno(br_error *err, const char *format, ...) {
    int number = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    char buffer[128];
    append(err, ": ");
    append(err, strerror_r(number, buffer, sizeof buffer));
    append(err, remedy(number));
    err->status = number == ENOENT ? BR_NOT_FOUND : number == ENOMEM ? BR_NOMEM : BR_IO;
}

void br_error_prefix(br_error *err, const char *format, ...) {
    /* Where a run happened to be when it was stopped is not a cause. */
    if (err->status == BR_CANCELLED || err->status == BR_TIMEOUT) return;
    br_error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    append(err, ": ");
    append(err, cause.text);
}
