/* One gRPC call on one libcurl handle: what single calls and streams share. Only for engine/net. */
#pragma once

#include "net/curl.h"
#include "net/grpc_frames.h"
#include "net/grpc_message.h"

/* It must not move between br_grpc_exchange_prepare and br_grpc_exchange_free. */
typedef struct {
    br_curl *curl;
    br_grpc_origin origin;
    const ProtobufCMessageDescriptor *reply_type;
    br_slice request; /* The caller's frames, or `encoded`. */
    br_buf encoded;
    struct curl_slist *headers;
    br_grpc_frames frames;
    double started, last_received; /* On br_monotonic's clock. */
    double timeout, idle_timeout;
    curl_off_t uploaded; /* When br_grpc_exchange_upload last looked. */
    bool reuse_only;     /* The call must use the connection that `curl` already has. */
    bool sent;           /* The server may have seen the request. */
    bool is_grpc;        /* By the reply's content type. */
    int code;
    char text[sizeof((br_grpc_reply *)0)->text];
    br_error callback_error; /* libcurl itself would report only a write error. */
} br_grpc_exchange;

/* Set `curl` (prepared), `origin` and `reuse_only`, and zero the rest. Free `self` whatever the outcome. */
BR_MUST_USE br_status br_grpc_exchange_prepare(br_grpc_exchange *self, const br_grpc_request *request,
                                               br_error *err);
/* Fails once a timeout has passed. */
BR_MUST_USE br_status br_grpc_exchange_check_time(const br_grpc_exchange *self, br_error *err);

/* libcurl 7.88 does not wait while a server's HTTP/2 window is full, and would spin on a core. So a caller
 * pauses when an upload is blocked and none has moved. The states are in order of precedence. */
typedef enum { BR_UPLOAD_NONE, BR_UPLOAD_BLOCKED, BR_UPLOAD_MOVED } br_upload_state;
/* Whether more of the request has been sent since this function was last called. */
br_upload_state br_grpc_exchange_upload(br_grpc_exchange *self);
void br_grpc_pause_if_blocked(br_upload_state state);

/* Decodes `reply->bytes`. */
BR_MUST_USE br_status br_grpc_exchange_decode(const br_grpc_exchange *self, br_grpc_reply *reply,
                                              br_error *err);
/* Gives the call's status, from libcurl's in `transfer`. If `transfer` is a failure, `err` must hold it. */
BR_MUST_USE br_status br_grpc_exchange_finish(const br_grpc_exchange *self, br_status transfer,
                                              br_grpc_reply *reply, br_error *err);
void br_grpc_exchange_free(br_grpc_exchange *self);
