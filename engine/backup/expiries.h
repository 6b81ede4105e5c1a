/* The expiries and leases of pairs, which a table of API V1 cannot hold. They are stored in sidecars, as
 * records in key order: the key's length, the key, expiry, lease and lease seconds. Numbers are varints. */
#pragma once

#include "backup/reader/survey.h"
#include "backup/writer.h"

/* A cursor that passes pairs on, and stores each expiry or lease that it sees. */
typedef struct {
    br_cursor base; /* Closing it frees what it holds, but not `pairs`. */
    br_cursor *pairs;
    br_writer *writer;
    const char *family;
    br_catalogue *written; /* The sidecars are added to it. */
    br_buf records, first_key, last_key;
    uint64_t leased_kvs, expiring_kvs;
} br_expiry_recorder;

br_expiry_recorder br_expiry_recorder_of(br_cursor *pairs, br_writer *writer, const char *family,
                                         br_catalogue *written);

/* Wraps `*pairs` in a cursor that adds the stored expiries and leases, if the family has any. `salvaged` is
 * NULL except in a salvage, where pairs whose sidecar is damaged get no expiry or lease. */
BR_MUST_USE br_status br_expiries_attach(const br_stored *stored, const br_survey *salvaged,
                                         const char *family, br_cursor **pairs, br_error *err);
