/* A committed backup, opened for reading. It needs no lock and no write access. */
#pragma once

#include "backup/catalogue.h"
#include "backup/names.h"
#include "backup/reader/twins.h"
#include "backup/seal.h"
#include "format/br/table_totals.h"

/* All zero is closed. Once open, it is safe from any thread. */
typedef struct br_stored {
    br_storage *storage;
    br_storage *shared; /* Where its shared objects are, if not in `storage`. */
    br_twins *twins;    /* Set with `shared`. */
    bool unshared;      /* It is a copy that holds its shared objects itself. */
    br_listing listing; /* Of `storage`, as it was when opened. */
    br_key key;         /* None if it is not encrypted. */
    br_seal seal;
    br_buf stored_meta;
    Backup__BackupMeta *meta;
    json_object *result; /* NULL unless brlua recorded one. */
    br_id id;            /* Empty unless brlua wrote it. */
    bool in_repository;
    br_catalogue catalogue;
    br_table_totals table_totals;
} br_stored;

void br_stored_close(br_stored *stored);

bool br_stored_is_incremental(const br_stored *stored);
/* The name of the first file that was stored although it was damaged in the source, or NULL. */
const char *br_stored_damaged_file(const br_stored *stored);

/* Opens one of its objects, or a sound twin of a damaged one. Pass an error to br_stored_wrap_error. */
BR_MUST_USE br_status br_stored_open_object(const br_stored *stored, const br_hashed_object *object,
                                            br_checked_file *out, br_error *err);
/* Reads and checks all of a small object. The bytes are followed by a NUL. */
BR_MUST_USE br_status br_stored_get(const br_stored *stored, const br_hashed_object *object, br_buf *out,
                                    br_error *err);
typedef enum { BR_DECRYPTED, BR_AS_STORED } br_form;
/* Passes all of an object to `sink`, which may be NULL, and then checks its hash. Safe from any thread. */
BR_MUST_USE br_status br_stored_send(const br_stored *stored, const br_hashed_object *object, br_form form,
                                     br_sink *sink, br_progress *progress, br_error *err);

/* Puts the object `name` into `err`. A corrupt or missing object becomes BR_DAMAGED, and in a repository gets
 * a damage mark if this run may write there. `shared` is as in br_hashed_object. */
BR_MUST_USE br_status br_stored_wrap_error(const br_stored *stored, const char *name, bool shared,
                                           br_error *err);
/* Whether the backup itself had a damage mark when it was opened. */
bool br_stored_is_marked(const br_stored *stored);
/* Removes the damage marks of the backup's shared objects, once they are found whole. Costs a listing. */
void br_stored_clear_shared_marks(const br_stored *stored);
/* Removes the backup's own damage mark. Call it only when the backup has just passed every check. */
void br_stored_clear_own_mark(const br_stored *stored);
