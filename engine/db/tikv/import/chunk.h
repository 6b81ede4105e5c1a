/* Ascending pairs, held in the form in which a store's Write call takes them, until they are ingested. */
#pragma once

#include "base/batch.h"
#include "base/list.h"
#include "tikv_import.pb-c.h"

/* All zero is empty. */
typedef struct {
    br_buf encoded;
    BR_LIST(uint32_t) starts; /* Of each pair in `encoded`. */
} br_chunk;

/* Refuses a key that does not follow the last one. */
BR_MUST_USE br_status br_chunk_add(br_chunk *chunk, br_pair pair, br_error *err);
br_slice br_chunk_key(const br_chunk *chunk, size_t index);
/* How many keys come before `end`, which is empty for no bound. */
size_t br_chunk_count_before(const br_chunk *chunk, br_slice end);
/* Replaces `out` with the gRPC frames of a Write of the pairs [first, end). */
BR_MUST_USE br_status br_chunk_frames(const br_chunk *chunk, size_t first, size_t end, Ingest__Table *table,
                                      uint64_t timestamp, br_buf *out, br_error *err);
void br_chunk_clear(br_chunk *chunk); /* Keeps the memory. */
void br_chunk_free(br_chunk *chunk);
