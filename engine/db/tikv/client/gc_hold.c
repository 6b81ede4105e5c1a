#include "db/tikv/client/gc_hold.h"

#include "base/crypto/checksum.h"
#include "base/os/random.h"
#include "base/text.h"
#include "base/threads/timer.h"

#include <inttypes.h>

#define NAME_PREFIX "brlua-"
enum { NAME_BYTES = 12 };
/* Nothing cancels a renewal or the release, so they give up soon. */
static const double renewal_seconds = 5, brief_retry_seconds = 3;

struct br_gc_hold {
    br_cluster *cluster;
    uint64_t timestamp;
    int64_t seconds;
    br_hold_name name;
    br_timer *timer;
    bool lapses;
};

static br_status check_not_collected(const br_gc_hold *hold, uint64_t safe_point, br_error *err) {
    if (safe_point < hold->timestamp) return BR_OK;
    return br_fail(
        err, BR_NOT_FOUND,
        "timestamp %" PRIu64 " is behind the GC safe point %" PRIu64
        ", so its data may be gone; choose a later one, or let the cluster keep old versions longer",
        hold->timestamp, safe_point);
}

static br_status check_safe_point(const br_gc_hold *hold, double retry_for, br_error *err) {
    uint64_t safe_point;
    BR_TRY(br_pd_safe_point(hold->cluster->pd, retry_for, &safe_point, err));
    return check_not_collected(hold, safe_point, err);
}

static br_status renew(const br_gc_hold *hold, double retry_for, br_error *err) {
    uint64_t oldest;
    BR_TRY(br_pd_set_service_safe_point(hold->cluster->pd, retry_for, hold->name.text, hold->timestamp - 1,
                                        hold->seconds, &oldest, err));
    BR_TRY(check_not_collected(hold, oldest, err));
    return check_safe_point(hold, retry_for, err);
}

/* A PD that is away for now does no harm: if the hold lapses and that matters, a later check shows it. A
 * renewal is never cut off, or it could reach PD after the release and bring the hold back. */
static br_status on_timer(void *context, br_error *err) {
    br_loop_shield();
    br_status status = renew(context, brief_retry_seconds, err);
    br_loop_unshield();
    return status == BR_UNAVAILABLE ? BR_OK : status;
}

br_status br_hold_name_of(const br_slice *subject, br_hold_name *out, br_error *err) {
    _Static_assert(sizeof NAME_PREFIX + 2 * NAME_BYTES <= sizeof out->text, "the name fits");
    br_digest digest;
    BR_TRY(subject ? br_sha256_of(*subject, &digest, err) : br_random_fill(&digest, sizeof digest, err));
    *out = (br_hold_name){NAME_PREFIX};
    br_hex((br_slice){br_digest_slice(&digest).data, NAME_BYTES}, out->text + strlen(NAME_PREFIX));
    return BR_OK;
}

br_status br_gc_hold_take(br_cluster *cluster, br_hold_name name, uint64_t timestamp, int64_t seconds,
                          br_gc_hold **out, br_error *err) {
    br_gc_hold *hold = *out = malloc(sizeof *hold);
    if (!hold) return br_fail_memory(err);
    *hold = (br_gc_hold){cluster, timestamp, seconds, name, NULL, false};
    double interval = BR_MIN(renewal_seconds, (double)seconds / 3);
    BR_TRY(renew(hold, cluster->retry_for, err));
    return br_timer_start(interval, on_timer, hold, &hold->timer, err);
}

br_status br_gc_hold_check(br_gc_hold *hold, br_error *err) {
    return hold ? br_timer_check(hold->timer, err) : BR_OK;
}

br_status br_gc_hold_confirm(br_gc_hold *hold, br_error *err) {
    BR_TRY(br_gc_hold_check(hold, err));
    return hold ? check_safe_point(hold, hold->cluster->retry_for, err) : BR_OK;
}

br_status br_gc_hold_renew(br_gc_hold *hold, br_error *err) {
    BR_TRY(br_gc_hold_check(hold, err));
    return hold ? renew(hold, hold->cluster->retry_for, err) : BR_OK;
}

void br_gc_hold_let_lapse(br_gc_hold *hold) {
    if (hold) hold->lapses = true;
}

/* If PD cannot be told, the hold lapses by itself. */
void br_gc_hold_release(br_gc_hold *hold) {
    if (!hold) return;
    br_timer_stop(hold->timer);
    uint64_t oldest;
    br_error ignored;
    br_loop_shield();
    if (!hold->lapses)
        (void)!br_pd_set_service_safe_point(hold->cluster->pd, brief_retry_seconds, hold->name.text,
                                            hold->timestamp - 1, 0, &oldest, &ignored);
    br_loop_unshield();
    free(hold);
}
