/* A gRPC client. Every wait heeds br_loop_check. A request is sent at most once: retrying is up to the
 * caller. */
#pragma once

#include "base/parameters.h"
#include "net/curl.h"

#include <protobuf-c/protobuf-c.h>

typedef enum {
    BR_GRPC_CUT_OFF = -3,   /* Ours: the server would not hear the request out, most likely for its size. */
    BR_GRPC_TOO_LARGE = -2, /* Ours: a message was over the request's `reply_limit`. */
    BR_GRPC_NO_STATUS = -1, /* Ours: the server gave no verdict, so it may or may not have acted. */
    BR_GRPC_OK = 0,
    BR_GRPC_INVALID_ARGUMENT = 3,
    BR_GRPC_NOT_FOUND = 5,
    BR_GRPC_ALREADY_EXISTS = 6,
    BR_GRPC_PERMISSION_DENIED = 7,
    BR_GRPC_RESOURCE_EXHAUSTED = 8,
    BR_GRPC_FAILED_PRECONDITION = 9,
    BR_GRPC_OUT_OF_RANGE = 11,
    BR_GRPC_UNIMPLEMENTED = 12,
    BR_GRPC_DATA_LOSS = 15,
    BR_GRPC_UNAUTHENTICATED = 16,
} br_grpc_code;

/* Nothing in it is needed once the call has started, but `reply_type`. */
typedef struct {
    const char *address; /* host:port. https:// in front asks for TLS; http:// never turns it off. */
    const char *method;  /* "package.Service/Method" */
    const ProtobufCMessage *message;              /* NULL for an empty one. */
    const ProtobufCMessageDescriptor *reply_type; /* NULL to get only the bytes. */
    const br_parameters *metadata;                /* May be NULL. */
    double timeout;                               /* For the whole call, in seconds; 0 is none. */
    double idle_timeout; /* For the wait for the next bytes; 0 is none. With neither, `timeout` is 30. */
    size_t reply_limit;  /* For each message; 0 is 128 MiB. */
} br_grpc_request;

/* All zero is empty. Using it again releases what it held. */
typedef struct {
    void *message; /* Of the request's `reply_type`. Never give it to free_unpacked. */
    br_slice bytes;
    int code;       /* A br_grpc_code, or another of gRPC's. */
    char text[256]; /* The server's words for a failure, made safe to print. */
    br_buf buffer;
    br_arena decoded;
} br_grpc_reply;

void br_grpc_reply_free(br_grpc_reply *reply);

/* The TLS settings, and the idle connections to any number of servers. Safe from any thread. */
typedef struct br_grpc br_grpc;

/* Reads the parameters "ca", "cert" and "key", any of which turns TLS on. It connects to nothing yet. */
BR_MUST_USE br_status br_grpc_open(const br_parameters *parameters, br_grpc **out, br_error *err);
void br_grpc_close(br_grpc *client); /* Accepts NULL. */
const br_tls *br_grpc_tls(const br_grpc *client);

/* Where the calls to an address go: "http://host:port" or "https://host:port". It is an address itself. */
typedef struct {
    char text[280];
} br_grpc_origin;

BR_MUST_USE br_status br_grpc_find_origin(const br_grpc *client, const char *address, br_grpc_origin *out,
                                          br_error *err);

/* A call with one reply. An error starts with the address, and is BR_UNAVAILABLE where another try may help
 * (timeouts too), BR_DENIED for certificates and credentials, BR_CORRUPT for a malformed reply. */
BR_MUST_USE br_status br_grpc_call(br_grpc *client, const br_grpc_request *request, br_grpc_reply *reply,
                                   br_error *err);

/* Calls that run side by side, each on its own connection and with any number of replies. One thread at a
 * time. They move only inside br_grpc_streams_next, and a server cuts a stream that ignores its pings for a
 * few seconds: do nothing slow in between, and start other calls here too. */
typedef struct br_grpc_streams br_grpc_streams;

typedef enum { BR_GRPC_NOTHING, BR_GRPC_MESSAGE, BR_GRPC_ENDED } br_grpc_event_kind;

/* All zero is empty; free `reply` afterwards. */
typedef struct {
    br_grpc_event_kind kind;
    void *tag;
    br_grpc_reply reply;
    br_error outcome; /* Of a stream that ended: `status` is BR_OK only if the server said so. */
} br_grpc_event;

BR_MUST_USE br_status br_grpc_streams_open(br_grpc *client, br_grpc_streams **out, br_error *err);
/* On BR_OK the stream gives its messages and then one BR_GRPC_ENDED, all marked with `tag`. */
BR_MUST_USE br_status br_grpc_streams_start(br_grpc_streams *streams, const br_grpc_request *request,
                                            void *tag, br_error *err);
/* Waits up to `seconds` for an event. The failure of one stream is an event, not an error. */
BR_MUST_USE br_status br_grpc_streams_next(br_grpc_streams *streams, double seconds, br_grpc_event *event,
                                           br_error *err);
void br_grpc_streams_close(br_grpc_streams *streams); /* Cancels all. Accepts NULL. */
