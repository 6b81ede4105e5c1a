#include "db/tikv/import/schedule_pause.h"

#include "base/text.h"
#include "base/threads/timer.h"
#include "net/http.h"

#include <inttypes.h>
#include <stdio.h>

#define RULE_PATH "/pd/api/v1/config/region-label/rule"
/* Nothing cancels a renewal or the removal, so they give up soon. */
static const double call_seconds = 3;

struct br_schedule_pause {
    br_cluster *cluster;
    br_hold_name name;
    br_buf rule;
    br_timer *timer;
};

static br_status ask_pd(const br_schedule_pause *self, bool removes, br_error *err) {
    br_address leader;
    br_grpc_origin origin;
    BR_TRY(br_pd_find_leader(self->cluster->pd, &leader, err));
    BR_TRY(br_grpc_find_origin(self->cluster->grpc, leader.text, &origin, err));
    char url[sizeof origin.text + sizeof RULE_PATH + sizeof self->name.text];
    snprintf(url, sizeof url, "%s" RULE_PATH "%s%s", origin.text, removes ? "/" : "",
             removes ? self->name.text : "");
    br_http_request request = {.method = removes ? "DELETE" : "POST",
                               .url = url,
                               .body = removes ? (br_slice){0} : br_buf_slice(&self->rule),
                               .tls = *br_grpc_tls(self->cluster->grpc),
                               .proxy = "",
                               .timeout = call_seconds};
    br_http_reply reply = {0};
    br_status status = br_http_send(NULL, &request, &reply, err);
    if (status == BR_OK && reply.status != 200 && !(removes && reply.status == 404))
        status = br_fail(err, reply.status >= 500 ? BR_UNAVAILABLE : BR_UNSUPPORTED, "the answer is HTTP %ld",
                         reply.status);
    br_http_reply_free(&reply);
    return status;
}

/* A call is never cut off, or it could reach PD after the removal and bring the rule back. */
static br_status tell_pd(const br_schedule_pause *self, bool removes, br_error *err) {
    br_backoff backoff = br_tikv_backoff(call_seconds);
    br_status status;
    br_loop_shield();
    for (double started = br_monotonic(); (status = ask_pd(self, removes, err)) != BR_OK;)
        if (br_backoff_wait(&backoff, started, err) != BR_OK) break;
    br_loop_unshield();
    return status == BR_OK ? BR_OK : br_error_status(err);
}

/* The next renewal makes up for one that fails. */
static br_status renew(void *context, br_error *err) {
    (void)!tell_pd(context, false, err);
    return BR_OK;
}

static void put_boundary(br_buf *out, const char *before, const br_view *view, br_slice key) {
    br_buf boundary = {0};
    br_view_to_boundary(view, key, &boundary);
    br_buf_append(out, br_slice_of(before));
    br_append_hex(out, br_buf_slice(&boundary));
    out->failed |= boundary.failed;
    br_buf_free(&boundary);
}

br_status br_schedule_pause_start(const br_view *view, br_hold_name name, br_range range, uint64_t seconds,
                                  br_schedule_pause **out, br_error *err) {
    br_schedule_pause *self = *out = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (br_schedule_pause){.cluster = view->cluster, .name = name};
    char head[256];
    snprintf(head, sizeof head,
             "{\"id\":\"%s\",\"labels\":[{\"key\":\"schedule\",\"value\":\"deny\",\"ttl\":\"%" PRIu64 "s\"}],"
             "\"rule_type\":\"key-range\",\"data\":[{\"start_key\":\"",
             name.text, seconds);
    put_boundary(&self->rule, head, view, range.from);
    put_boundary(&self->rule, "\",\"end_key\":\"", view, range.to);
    br_buf_append(&self->rule, br_slice_of("\"}]}"));
    BR_TRY(br_buf_check(&self->rule, err));
    BR_TRY(br_timer_start((double)seconds / 3, renew, self, &self->timer, err));
    return tell_pd(self, false, err);
}

/* If PD cannot be told, the rule lapses by itself. */
void br_schedule_pause_end(br_schedule_pause *self) {
    if (!self) return;
    br_timer_stop(self->timer);
    br_error ignored;
    (void)!tell_pd(self, true, &ignored);
    br_buf_free(&self->rule);
    free(self);
}
