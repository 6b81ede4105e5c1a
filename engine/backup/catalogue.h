/* What a backup holds: its families, the key ranges that it covers, and its objects. Every file is added
 * here, however it was made, so only this module checks overlap and adds up totals. One thread. */
#pragma once

#include "backup/hashed_object.h"
#include "base/list.h"

typedef struct {
    const char *name;
    size_t rank;                 /* Families are listed, and restored, in this order. */
    BR_LIST(br_range) ranges;    /* In order, and no two touch. */
    BR_LIST(br_data_file) files; /* In order. */
    br_totals counted;           /* Only in file mode, where a family has no data files to add up. */
} br_catalogue_family;

typedef enum {
    BR_SIDECAR_EXPIRIES,   /* The expiries and leases in `range` of the family `label`. */
    BR_SIDECAR_ATTACHMENT, /* Named `label`. */
    BR_SIDECAR_COPIES,     /* The list of a file-mode backup's files. */
    BR_SIDECAR_OF_BR       /* An index or statistics that backupmeta itself names. */
} br_sidecar_kind;

/* An object that holds what BR's format has no field for. */
typedef struct {
    br_sidecar_kind kind;
    br_hashed_object object;
    const char *label;
    br_range range;
    /* Marks a BR_SIDECAR_COPIES that lists more than just one RocksDB's files. Release 0.1.0 would misread
     * such a backup, so the list is stored under a kind which that release refuses. */
    bool extended;
} br_sidecar;

/* A file that file mode copied: the database's own, or an application's file that the user included. */
typedef struct {
    const char *name;
    br_hashed_object object;
    bool immutable;   /* A table or the like, with checksums of its own. */
    const char *path; /* Only of an included file: where it goes, under a restore's target. */
    unsigned mode;    /* Its permissions. */
} br_copied_file;

typedef struct {
    const char *path;
    unsigned mode;
} br_included_folder;

/* All zero is an empty scan-mode backup. The catalogue copies the strings that it is given. */
typedef struct {
    BR_LIST(br_catalogue_family) families;
    BR_LIST(br_sidecar) sidecars;
    BR_LIST(br_copied_file) copies;
    BR_LIST(br_included_folder) folders; /* Each before those within it. */
    const char *database_folder; /* Where the database's own files go, under a restore's target; or NULL. */
    br_arena strings;
    bool totals_unknown; /* The database's files were copied, and its pairs not counted. */
    /* Says which two files may cover the same keys; NULL where none may. */
    bool (*may_overlap)(const br_data_file *a, const br_data_file *b);
    br_slice key_prefix; /* Precedes each key in the files and in backupmeta, but not in the catalogue. */
} br_catalogue;

typedef struct {
    br_totals totals;
    uint64_t files, stored_bytes;
} br_catalogue_sum;

/* Finds a family, or adds it in `rank` order, after its equals. Adding a family invalidates older `*out`. */
BR_MUST_USE br_status br_catalogue_family_named(br_catalogue *catalogue, const char *name, size_t rank,
                                                br_catalogue_family **out, br_error *err);
/* Records that the backup covers a range. Overlap with an earlier claim is BR_ARGUMENT. */
BR_MUST_USE br_status br_catalogue_claim(br_catalogue *catalogue, br_catalogue_family *family, br_range range,
                                         br_error *err);
/* `file` must lie in a claimed range, and overlap only as `may_overlap` allows. Key order is fastest. */
BR_MUST_USE br_status br_catalogue_add(br_catalogue *catalogue, br_catalogue_family *family,
                                       br_data_file file, br_error *err);
BR_MUST_USE br_status br_catalogue_add_sidecar(br_catalogue *catalogue, br_sidecar sidecar, br_error *err);
BR_MUST_USE br_status br_catalogue_add_copy(br_catalogue *catalogue, br_copied_file copy, br_error *err);
BR_MUST_USE br_status br_catalogue_add_folder(br_catalogue *catalogue, const char *path, unsigned mode,
                                              br_error *err);
size_t br_catalogue_included_files(const br_catalogue *catalogue);
/* NULL if there is none. */
const br_sidecar *br_catalogue_find_sidecar(const br_catalogue *catalogue, br_sidecar_kind kind,
                                            const char *label);
bool br_catalogue_covers(const br_catalogue_family *family, br_range range);
br_totals br_catalogue_family_totals(const br_catalogue_family *family);
br_catalogue_sum br_catalogue_total(const br_catalogue *catalogue);
void br_catalogue_free(br_catalogue *catalogue);

/* Visits every object but backupmeta and its seal. */
typedef br_status (*br_object_visitor)(void *context, const br_hashed_object *object, br_error *err);
BR_MUST_USE br_status br_catalogue_visit(const br_catalogue *catalogue, br_object_visitor visit,
                                         void *context, br_error *err);
