/* The etcd client: it logs in, and fails over to another member. Safe from any thread. */
#pragma once

#include "base/url.h"
#include "etcd.pb-c.h"
#include "format/br/backupmeta.h"
#include "net/grpc.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const char *url;  /* Without credentials, so it may be shown and stored. */
    br_names members; /* Their addresses, as given. */
    br_grpc *grpc;
    const char *user, *password;
    double retry_for; /* For how many seconds a call is tried again. */
    br_arena strings;
    atomic_size_t current;           /* The member to ask next. */
    atomic_uint_fast64_t cluster_id; /* 0 until a member has answered. */
    pthread_mutex_t mutex;           /* Guards the token. */
    char *token;
} br_etcd;

typedef struct {
    const char *method; /* "Service/Method" */
    const ProtobufCMessage *message;
    const ProtobufCMessageDescriptor *reply_type; /* Its first field is the header, as in Etcd__Reply. */
    size_t reply_limit;
    bool without_leader; /* A member that has no leader may answer. */
    bool once;           /* No retry when a member fails. */
    /* For a method that has many replies: makes the call, and leaves in `reply` how it ended. */
    br_status (*stream)(void *context, const br_grpc_request *request, br_grpc_reply *reply, br_error *err);
    void *stream_context;

    size_t member;         /* Set to the member that answered. */
    bool may_have_applied; /* Set if a try failed that may have taken effect. */
} br_etcd_call;

/* Makes no connection yet, unless there is a user to log in. Close the client whatever the outcome. */
BR_MUST_USE br_status br_etcd_open(br_etcd *etcd, const br_url *url, const br_parameters *parameters,
                                   br_error *err);
void br_etcd_close(br_etcd *etcd);

BR_MUST_USE br_status br_etcd_send(br_etcd *etcd, br_etcd_call *call, br_grpc_reply *reply, br_error *err);
/* Gives the cluster's latest revision, which needs a quorum; or with `stale`, one member's revision. */
BR_MUST_USE br_status br_etcd_revision(br_etcd *etcd, bool stale, int64_t *out, br_error *err);

/* etcd gives one code to many failures, so they are told apart by their message. */
static inline bool br_etcd_error_contains(const br_grpc_reply *reply, const char *words) {
    return strstr(reply->text, words) != NULL;
}
