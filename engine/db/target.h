/* A database being restored into. Opening one changes nothing. */
#pragma once

#include "db/source.h"
#include "format/sst/codec.h"
#include "storage/storage.h"

/* What to do when the target already holds keys in the range. Only the last choice deletes keys. */
typedef enum { BR_EXISTING_FAIL, BR_EXISTING_KEEP, BR_EXISTING_OVERWRITE, BR_EXISTING_REPLACE } br_existing;

#define BR_PLAN_NAME "plan" /* The object of a target's `staging` that holds its `plan`. */

typedef struct {
    char name[32]; /* In `staging`. */
    uint64_t size;
    uint32_t crc32c;
} br_staged_table;

/* What one call of `load` has done so far, kept up to date even if it fails. */
typedef struct {
    uint64_t written_kvs;            /* Pairs known to be written, for a target that does not stage. */
    br_totals kept;                  /* Pairs not written, because another writer got there first. */
    BR_LIST(br_staged_table) tables; /* Only under a `plan`. The caller frees it. */
} br_load_report;

typedef struct br_target br_target;
typedef struct {
    /* Writes all of the cursor's pairs, which lie in `range`. `family` indexes the list given to `begin`.
     * Safe from several threads, for ranges that do not overlap. Under BR_EXISTING_KEEP the keys that
     * `existing` holds are already left out. Under BR_EXISTING_REPLACE it gets only the differences, and a
     * key to delete has the lifetime BR_DELETION. */
    br_status (*load)(br_target *self, size_t family, br_range range, br_cursor *pairs,
                      br_load_report *report, br_error *err);
    void (*destroy)(br_target *self);

    /* These may be NULL. */
    /* Reads the pairs before the load, to plan for or refuse them, and changes nothing. It also sees those
     * that a policy's functions will drop. Not called if the target stages. Safe from several threads. */
    br_status (*survey)(br_target *self, br_cursor *pairs, br_error *err);
    /* Gets ready to load. The families that the target lacks will be created in this order. The list must
     * outlive the target. */
    br_status (*begin)(br_target *self, const br_names *families, br_error *err);
    /* Makes everything loaded visible and durable, and checks it where it can. */
    br_status (*commit)(br_target *self, br_error *err);
    /* Refuses a load that the target could not take, and changes nothing. Called before `begin`, and in a dry
     * run too. `expected` is the most that will be loaded, and zero if the target stages or a policy's
     * function decides. */
    br_status (*admit)(br_target *self, br_totals expected, br_error *err);
    /* Starts the upload of a file that a source listed. Used instead of `load`, and only for a new database.
     * Safe from several threads. */
    br_status (*create_file)(br_target *self, const char *name, br_upload **out, br_error *err);
    /* Adds to the load a table that an earlier run of the same `plan` staged. Call it before any `load`. A
     * target that has this operation can resume. */
    br_status (*adopt_table)(br_target *self, size_t family, const char *name, br_error *err);
} br_target_ops;

struct br_target {
    const br_target_ops *ops;
    const char *url;
    br_source *existing; /* What it held when it was opened; NULL for a new database. */
    /* Its data stays as it was until `commit`. For any other target the source is checked before `begin`. */
    bool stages;
    /* Its servers ingest whole ranges, and `load` compares the checksum of all of its `range`, if asked to.
     * It allows BR_EXISTING_OVERWRITE, but neither KEEP nor REPLACE. */
    bool ingests;
    bool one_family; /* Whatever a backup's family is called, it goes into the only one there is. */
    /* Which parts of a br_lifetime it keeps. It is never given a pair whose expiry has passed. */
    bool keeps_expiry, keeps_leases;
    /* If set, it refuses pairs whose expiry it cannot keep, with this advice. Only if it does not stage. */
    const char *expiry_refusal;
    /* For a target that can resume, the job may set `plan` before `begin`: a text that differs whenever the
     * staged data would. What a run of the same plan left then stays in `staging`, for the job to check. The
     * commit ends the plan, since it consumes that data. */
    const char *plan;
    br_storage *staging;      /* From `begin` on. */
    const char *staging_path; /* The same, for messages. */
    const char *staged_files; /* The folder of `staging` in which `create_file` writes. */
    bool keeps_staging;       /* The job sets it to leave its work for the next run. */
    br_names warnings;        /* Read after `commit`, or after `admit` in a dry run. Freed by the target. */
};

/* The `destroy` of a target whose own members hold nothing to release. */
static inline void br_target_destroy_base(br_target *target) {
    br_source_release(target->existing);
    br_names_free(&target->warnings);
    free(target);
}

typedef struct {
    const br_parameters *parameters; /* For the driver, from lua/brlua/databases and from the URL. */
    const br_codec *codec;           /* NULL lets the target choose. */
    br_existing existing;
    br_source *origin; /* What is restored; it outlives the target. May be NULL. */
} br_target_options;
