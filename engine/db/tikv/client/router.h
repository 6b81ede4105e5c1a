/* Routes calls to the leaders of regions, while regions split, merge and move. One thread at a time. All keys
 * are in wire form.
 *
 * A call serves one region, and which one can change between tries. So the caller locates the region, builds
 * a request from `context` and `part`, calls, and starts over unless that left an `answer`. */
#pragma once

#include "db/tikv/client/view.h"
#include "tikv.pb-c.h"

typedef struct {
    br_view *view;
    Tikv__Context context;
    br_range part;  /* From the located key to the end of the range or the region. */
    void *answer;   /* The reply's message, until the next call. NULL if the call must be made again. */
    bool too_large; /* Whether that is because the request or the reply was too large. */

    br_error problem;
    br_backoff backoff;
    br_grpc_reply location, reply;
    bool is_located, refresh_address;
    Pd__Peer leader;
    br_buf boundary, end;
} br_route;

void br_route_init(br_route *route, br_view *view);
void br_route_free(br_route *route);

/* Finds the region of the range's first key, and sets `context` and `part`, which borrows from the range. */
BR_MUST_USE br_status br_route_locate(br_route *route, br_range range, br_error *err);
/* Sends `request` to the located region's leader. `reply_type` must have a `region_error`. It gives BR_OK
 * with no `answer` after a transient failure, for which it backs off, and when it sets `too_large`. */
BR_MUST_USE br_status br_route_call(br_route *route, const char *method, const ProtobufCMessage *request,
                                    const ProtobufCMessageDescriptor *reply_type, br_error *err);
/* Calls until there is an answer, for a request that is about one key and points to `context`. */
BR_MUST_USE br_status br_route_call_for_key(br_route *route, br_slice key, const char *method,
                                            const ProtobufCMessage *request,
                                            const ProtobufCMessageDescriptor *reply_type, br_error *err);
/* Fails if the last call was too large. For a caller that cannot make its request smaller. */
BR_MUST_USE br_status br_route_check_size(const br_route *route, br_error *err);
/* Fails if `problem`, the error text in the answer, is not empty. */
BR_MUST_USE br_status br_route_check_error(const br_route *route, const char *problem, br_error *err);

/* Iterates, region by region, over the parts of a range that lie in the view's spans. */
typedef struct {
    br_route route;
    br_buf from, to;
    bool ended;
} br_walk;

/* Free it whatever the outcome. */
BR_MUST_USE br_status br_walk_start(br_walk *walk, br_view *view, br_range range, br_error *err);
/* Locates the next part, or sets `ended`. */
BR_MUST_USE br_status br_walk_locate(br_walk *walk, br_error *err);
/* These move on, past the part or past one of its keys. */
void br_walk_skip_part(br_walk *walk);
void br_walk_skip_key(br_walk *walk, br_slice key);
void br_walk_free(br_walk *walk);
