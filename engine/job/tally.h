/* Adds up the pairs that workers read, for a restore, a verification or a count. */
#pragma once

#include "job/result.h"

#include <stdatomic.h>

/* All zero is empty. Safe from any thread. */
typedef struct {
    atomic_uint_fast64_t kvs, bytes, crc64xor, leased_kvs, opaque_kvs;
} br_tally;

void br_tally_add_totals(br_tally *tally, br_totals totals);
void br_tally_add(br_tally *tally, br_batch *batch);
/* Reads a cursor to its end. `tally` may be NULL. */
BR_MUST_USE br_status br_drain(br_cursor *pairs, br_tally *tally, br_error *err);

/* Reads and so checks all of a source. `*out` gets each family's totals; free it even on failure. The result
 * gets any `leased_kvs` and `opaque_kvs`. `allows_opaque` is as in scan.h. Main thread only. */
BR_MUST_USE br_status br_count_source(br_source *source, bool allows_opaque, unsigned workers,
                                      br_result *result, br_totals **out, br_error *err);

static inline br_totals br_tally_totals(const br_tally *tally) {
    return (br_totals){tally->kvs, tally->bytes, tally->crc64xor};
}
