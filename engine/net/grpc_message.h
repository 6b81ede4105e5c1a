/* The request and the reply of a gRPC call. */
#pragma once

#include "base/parameters.h"

#include <protobuf-c/protobuf-c.h>

typedef enum {
    BR_GRPC_CUT_OFF = -3,   /* Not gRPC's: the server reset the stream mid-request, likely for its size. */
    BR_GRPC_TOO_LARGE = -2, /* Not gRPC's: a message was over the request's `reply_limit`. */
    BR_GRPC_NO_STATUS = -1, /* Not gRPC's: the server sent no status, so it may or may not have acted. */
    BR_GRPC_OK = 0,
    BR_GRPC_UNKNOWN = 2,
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

/* What a server's code, above 0, means to brlua. */
br_status br_grpc_status_of(int code);

/* Only `reply_type` and `frames` must stay valid once the call has started. */
typedef struct {
    const char *address; /* host:port. https:// in front asks for TLS; http:// never turns it off. */
    const char *method;  /* "package.Service/Method" */
    const ProtobufCMessage *message; /* NULL for an empty one. */
    br_slice frames; /* Instead of `message`: several, each with its frame header, for a client stream. */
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
    char text[256]; /* The server's error message, made safe to print. */
    br_buf buffer;
    br_arena decoded;
} br_grpc_reply;

/* Where the calls to an address go: "http://host:port" or "https://host:port". It is valid as an address. */
typedef struct {
    char text[280];
} br_grpc_origin;

/* Empties a reply but keeps its buffer. */
static inline void br_grpc_reply_clear(br_grpc_reply *reply) {
    br_arena_free(&reply->decoded);
    *reply = (br_grpc_reply){.code = BR_GRPC_NO_STATUS, .buffer = reply->buffer};
    reply->buffer.size = 0;
}

static inline void br_grpc_reply_free(br_grpc_reply *reply) {
    br_grpc_reply_clear(reply);
    br_buf_free(&reply->buffer);
}
