/* A gRPC client. Every wait ends when br_loop_check fails. A request is sent at most once: retrying is up to
 * the caller. */
#pragma once

#include "net/curl.h"
#include "net/grpc_message.h"

/* The TLS settings, and the idle connections to any number of servers. Safe from any thread. */
typedef struct br_grpc br_grpc;

/* Reads the parameters "ca", "cert" and "key", any of which turns TLS on. It connects to nothing yet.
 * Close it whatever the outcome. */
BR_MUST_USE br_status br_grpc_open(const br_parameters *parameters, br_grpc **out, br_error *err);
void br_grpc_close(br_grpc *client); /* Accepts NULL. */
const br_tls *br_grpc_tls(const br_grpc *client);

BR_MUST_USE br_status br_grpc_find_origin(const br_grpc *client, const char *address, br_grpc_origin *out,
                                          br_error *err);

/* A call with one reply. An error starts with the address, and is BR_UNAVAILABLE where another try may help
 * (timeouts too), BR_DENIED for certificates and credentials, BR_CORRUPT for a malformed reply. */
BR_MUST_USE br_status br_grpc_call(br_grpc *client, const br_grpc_request *request, br_grpc_reply *reply,
                                   br_error *err);

/* Calls that run side by side, each on its own connection and with any number of replies. One thread at a
 * time. They make progress only inside br_grpc_streams_next, and a server cuts a stream that ignores its
 * pings for a few seconds. So do nothing slow between two waits, and start any other call as a stream too. */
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
