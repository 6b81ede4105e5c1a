/* A test tool has nobody to report to but its caller, so every failure ends the process. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Prints one line to standard error and exits with 1, leaving any database unclosed. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Calls a librocksdb function, supplying its last argument, and fails with the library's own text. */
#define MUST(function, ...) (function(__VA_ARGS__, library_error()), fail_on_library_error(#function))

/* For calls whose value is needed: pass library_error() last, then call fail_on_library_error. */
char **library_error(void);
void fail_on_library_error(const char *action);

void *must_resize(void *memory, size_t size);
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint64_t must_parse_number(const char *text);

/* Prints to standard output and flushes it. */
void must_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
