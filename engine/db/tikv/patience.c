#include "db/tikv/patience.h"

#include "base/bytes.h"

static const double first_pause = 0.02, longest_pause = 2;

br_status br_patience_wait(br_patience *patience, double started, br_error *err) {
    if (err->status != BR_UNAVAILABLE) return br_error_status(err);
    if (patience->since == 0) patience->since = started;
    double left = patience->since + patience->limit - br_monotonic();
    if (left <= 0) return br_wrap(err, "no progress for %g s", patience->limit);
    patience->pause = patience->pause ? BR_MIN(2 * patience->pause, longest_pause) : first_pause;
    return br_loop_sleep(BR_MIN(patience->pause, left), err);
}
