/* Has every peer of a region build tables from pairs, and then has the leader ingest them.
 *
 * A store checks little: it panics if it is told to ingest a file that it lacks, and takes a key outside the
 * region into another region's data. Use an ingester from one thread at a time. */
#pragma once

#include "db/tikv/client/router.h"
#include "db/tikv/import/chunk.h"

typedef struct {
    br_route route;
    br_grpc_reply stores; /* Pd__Stores, with TiFlash's. Empty until it is needed. */
    uint64_t suspect;     /* A store whose last write failed, or 0. */
    br_buf frames, first_key, last_key;
} br_ingester;

/* The pairs will be committed at the view's timestamp. */
void br_ingester_init(br_ingester *ingester, br_view *view);
/* Ingests the chunk's pairs [*next, end), and moves `*next` past those that are known to have gone in, even
 * if it fails. */
BR_MUST_USE br_status br_ingest_pairs(br_ingester *ingester, const br_chunk *chunk, size_t *next, size_t end,
                                      br_error *err);
void br_ingester_free(br_ingester *ingester);
