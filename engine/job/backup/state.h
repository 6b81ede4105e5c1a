/* The state that scan_mode.c, push_down.c and file_mode.c share, as the three ways to fill a backup. */
#pragma once

#include "job/backup/journal.h"
#include "job/backup/options.h"
#include "job/backup/written_files.h"
#include "job/scan.h"
#include "repo/repository.h"

typedef struct br_backup {
    br_result *result;
    br_backup_options options;
    br_source *source;
    br_repository repository; /* Closed for a backup that stands alone. */
    br_writer writer;
    br_journal journal;
    br_catalogue catalogue;
    uint64_t reused_bytes, leased_kvs, expiring_kvs;
    bool altered; /* Some pairs did not come straight from the source, under their own family's name. */
    bool scanned, exported, copied; /* The ways in which it has been filled. */
    bool committed;
} br_backup;

BR_MUST_USE static inline br_status br_backup_family(br_backup *backup, const char *name,
                                                     br_catalogue_family **out, br_error *err) {
    size_t rank = backup->source ? br_source_find_family(backup->source, name) : SIZE_MAX;
    return br_catalogue_family_named(&backup->catalogue, name, rank, out, err);
}

/* The scans' ranges are already claimed. Both add to `files`. */
BR_MUST_USE br_status br_backup_scan(br_backup *backup, const br_scan *scans, size_t count,
                                     br_written_files *files, br_error *err);
BR_MUST_USE br_status br_backup_export(br_backup *backup, const br_scan *scans, size_t count,
                                       br_written_files *files, br_error *err);
/* Has the source complete `meta` and the result. */
BR_MUST_USE br_status br_backup_describe_export(br_backup *backup, Backup__BackupMeta *meta, br_error *err);

BR_MUST_USE br_status br_backup_take_files(br_backup *backup, const br_copy_options *options, br_error *err);
