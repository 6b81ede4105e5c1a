/* Stores one of the source's files, and checks its bytes on their way in.
 *
 * A file that fails the check is never shared. If the repository holds a sound copy from an earlier backup,
 * that takes its place. Otherwise the backup fails, unless it may be damaged. */
#pragma once

#include "job/backup/state.h"
#include "repo/shared_files.h"

/* What the files of one backup have in common. */
typedef struct {
    br_backup *backup;
    br_source_files listed;
    br_shared_files shared; /* Closed for a backup that stands alone. */
    bool will_count;        /* The keys will be read, and with them most of each file that is reused. */
    json_object *known;     /* See job/backup/known_files.h. It may be NULL or malformed. */
} br_file_store;

typedef enum {
    BR_FILE_SOUND,     /* Or reused without being read. */
    BR_FILE_UNCHECKED, /* Stored, though it could not be checked. */
    BR_FILE_REPLACED,  /* Damaged in the source, and the repository's sound copy is used. */
    BR_FILE_DAMAGED    /* Stored with its damage. */
} br_file_verdict;

/* Set `file`, `suspect` and `may_postpone`, and zero the rest. The caller frees `cause`. */
typedef struct {
    const br_source_file *file;
    bool suspect;          /* Check the source's file even if the repository has it. */
    br_shared_file stored; /* `sent` is also set for a file that is not shared. */
    bool has_known_tag;    /* It was found by an earlier backup's tag, and not hashed. */
    /* Asks the next br_store_file not to send a shared file that the repository lacks. */
    bool may_postpone;
    bool postponed; /* It has its tag but no object yet. Another br_store_file sends it. */
    br_file_verdict verdict;
    char *cause; /* Of any verdict but BR_FILE_SOUND. */
} br_stored_file;

/* Safe from any thread. A file that was reused may be stored again, as a suspect. */
BR_MUST_USE br_status br_store_file(const br_file_store *store, br_stored_file *one, br_error *err);
/* Starts an object that is not shared, for the file `name`. */
BR_MUST_USE br_status br_begin_own_file(const br_file_store *store, const char *name, br_shared_file *file,
                                        br_object_writer *out, br_error *err);
