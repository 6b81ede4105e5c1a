/* A database being restored into. Opening one changes nothing, and destroying one before `commit` leaves its
 * data as it was. */
#pragma once

#include "db/source.h"
#include "format/codec.h"

typedef struct br_target br_target;
typedef struct {
    /* Gets ready to load. The families that the target lacks will be created in this order. The
     * list must outlive the target. */
    br_status (*begin)(br_target *self, const br_names *families, br_error *err);
    /* Takes all of the cursor's pairs, which replace any with the same keys. `family` indexes the list given
     * to `begin`. Safe from several threads, for ranges that do not overlap. */
    br_status (*load)(br_target *self, size_t family, br_cursor *pairs, br_error *err);
    /* Makes everything loaded visible and durable. */
    br_status (*commit)(br_target *self, br_error *err);
    void (*destroy)(br_target *self);
} br_target_ops;

struct br_target {
    const br_target_ops *ops;
    const char *url;
    br_source *existing; /* What it held when it was opened; NULL for a new database. */
};

typedef struct {
    const char *wal_dir;   /* May be NULL. */
    const br_codec *codec; /* NULL to suit the target. */
} br_target_options;
