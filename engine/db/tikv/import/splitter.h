/* Makes the regions that pairs are about to be ingested into. */
#pragma once

#include "db/tikv/client/view.h"

/* Splits at the ascending keys, and has PD spread the new regions over the stores. */
BR_MUST_USE br_status br_split_regions(br_view *view, const br_slice *keys, size_t count, br_error *err);
