/* The stores' own totals of a range, to compare with what was written. */
#pragma once

#include "base/batch.h"
#include "db/tikv/client/view.h"

/* Has the stores total the pairs in `range`. The range and the keys counted are in wire form (view.h). Of raw
 * pairs, only the default family can be counted. */
BR_MUST_USE br_status br_view_checksum(br_view *view, br_range range, br_totals *out, br_error *err);
