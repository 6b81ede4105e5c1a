/* How the engine reports failure: a returned status, and a message in the caller's br_error. */
#pragma once

#define BR_MUST_USE __attribute__((warn_unused_result))
#define BR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Each has a public name, the `kind` of an error. */
typedef enum {
    BR_OK,
    BR_ARGUMENT,    /* The caller asked for something that cannot be. */
    BR_NOT_FOUND,   /* A file, database, backup or family is not there. */
    BR_EXISTS,      /* Going on would overwrite something. */
    BR_IO,          /* The operating system refused. */
    BR_CORRUPT,     /* A database's bytes are wrong. */
    BR_DAMAGED,     /* A backup's bytes are wrong. */
    BR_UNSUPPORTED, /* Sound input that brlua does not understand. */
    BR_LOCKED,      /* Another run owns the destination. */
    BR_IN_USE,      /* An application's use of a database is in the way. */
    BR_UNAVAILABLE, /* A server did not answer as it should. Another try may succeed. */
    BR_CONFLICT, /* A storage has dropped an upload. Users see BR_UNAVAILABLE; see br_should_write_again. */
    BR_DENIED,   /* Credentials, a certificate or a key are missing or wrong. */
    BR_CANCELLED,
    BR_TIMEOUT,
    BR_NOMEM,
    BR_SCRIPT,   /* A Lua callback raised an error. */
    BR_ARCHIVED, /* An object is in an archive class. Its public name is that of BR_IO. */
    BR_STATUS_COUNT
} br_status;

/* Owns no heap memory, so a Lua error cannot leak it. */
typedef struct {
    br_status status;
    char text[2048];
} br_error;

/* Returns from the calling function unless `call` gives BR_OK. Not for code that holds a resource. */
#define BR_TRY(call)                                                                                         \
    do {                                                                                                     \
        br_status tried_ = (call);                                                                           \
        if (tried_ != BR_OK) return tried_;                                                                  \
    } while (0)

const char *br_status_name(br_status status);

/* A message with its options named. The engine does not know the command line, so it writes an option's Lua
 * name in a marker: "choose keys with {option:prefix}". Setting an error replaces the marker with the name
 * that the user knows, and so does br_source_warn. Any other text must go through br_name_options. */
typedef struct {
    char text[sizeof(br_error){0}.text];
} br_message;
br_message br_name_options(const char *text);
/* Sets the names that replace markers. Borrows `names`: pairs of an option and the name to show, ended by
 * NULL. The marker of any other option stays as it is. Call it before any thread starts. */
void br_set_option_names(const char *const *names);

BR_PRINTF(3) void br_error_set(br_error *err, br_status status, const char *format, ...);
BR_PRINTF(2) void br_error_set_errno(br_error *err, const char *format, ...);
BR_PRINTF(2) void br_error_prefix(br_error *err, const char *format, ...);

/* The status of an error that has been set, which is never BR_OK. */
static inline br_status br_error_status(const br_error *err) {
    if (err->status == BR_OK) __builtin_unreachable();
    return err->status;
}

/* These fill `err` and give its status. They are macros so that analysers can see that they never give
 * BR_OK. br_fail_errno appends errno's text, and br_wrap puts context in front of an error already set. */
#define br_fail(err, status, ...) (br_error_set(err, status, __VA_ARGS__), br_error_status(err))
#define br_fail_errno(err, ...) (br_error_set_errno(err, __VA_ARGS__), br_error_status(err))
#define br_fail_memory(err) br_fail(err, BR_NOMEM, "out of memory")
#define br_wrap(err, ...) (br_error_prefix(err, __VA_ARGS__), br_error_status(err))
