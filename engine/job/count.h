/* Reads all of a source for the sake of its checks and totals. Main thread only. */
#pragma once

#include "job/result.h"

/* `*out` has the totals of each family, and the caller frees it whatever the outcome. */
BR_MUST_USE br_status br_count_source(br_source *source, unsigned workers, br_result *result, br_totals **out,
                                      br_error *err);
