#include "db/rocksdb/wal_loss.h"

#include "base/text.h"

/* Before 7.2 the MANIFEST did not say when an idle family had stopped needing a log. */
static bool records_needed_wals(const br_snapshot *snapshot) {
    char *rest;
    long major = strtol(br_option(&snapshot->options, "Version", "", "rocksdb_version"), &rest, 10);
    return major > 7 || (major == 7 && *rest == '.' && strtol(rest + 1, NULL, 10) >= 2);
}

/* The highest number that the last opening of the database can have given its log, MANIFEST and OPTIONS file.
 * A later log was made by a flush, and a flush makes a new log only if the old log has records. */
static uint64_t last_number_of_opening(const br_snapshot *snapshot) {
    return BR_MAX(snapshot->options.number, snapshot->manifest.number + 1);
}

/* The lowest held log numbered at least `number`, or NULL. */
static const br_held_wal *first_wal_from(const br_snapshot *snapshot, uint64_t number) {
    for (size_t i = 0; i < snapshot->wals.count; i++)
        if (snapshot->wals.items[i].number >= number) return &snapshot->wals.items[i];
    return NULL;
}

/* A log number in the MANIFEST names a log, unless recovery set it: then the next is that of the opening. */
static bool has_wal_for(const br_snapshot *snapshot, uint64_t log_number) {
    const br_held_wal *wal = first_wal_from(snapshot, log_number);
    return wal && wal->number <= BR_MAX(log_number, last_number_of_opening(snapshot));
}

/* The family with tables that has left the most logs behind, or NULL. */
static const br_family_state *furthest_flushed(const br_manifest *manifest) {
    const br_family_state *furthest = NULL;
    for (size_t i = 0; i < manifest->files.count; i++) {
        const br_family_state *family = br_manifest_family(manifest, manifest->files.items[i]->family);
        if (!furthest || family->log_number > furthest->log_number) furthest = family;
    }
    return furthest;
}

/* Says how a log below number `ahead` was lost, and sets `*number` to it; NULL if no loss shows. */
static const char *find_loss(const br_snapshot *snapshot, const br_unflushed *replayed, uint64_t ahead,
                             uint64_t *number) {
    *number = replayed->cut_wal;
    if (*number >= snapshot->oldest_needed_wal && *number && *number < ahead) return "is cut short";
    uint64_t opened = last_number_of_opening(snapshot);
    if (ahead <= opened || !records_needed_wals(snapshot)) return NULL;
    /* Otherwise, recovery leaves no log of an earlier opening in use. */
    bool may_keep_empty_wals =
        strcmp(br_database_option(&snapshot->options, "avoid_flush_during_recovery"), "false") != 0;
    /* An opening that keeps older logs counts its own as written, so a flush moves on from it even if empty.
     */
    bool may_keep_old_wals =
        may_keep_empty_wals || strcmp(br_database_option(&snapshot->options, "allow_2pc"), "false") != 0;
    const br_held_wal *end = snapshot->wals.items + snapshot->wals.count;
    const br_held_wal *wal = first_wal_from(snapshot, snapshot->oldest_needed_wal);
    *number = 0;
    if (!wal || !has_wal_for(snapshot, snapshot->oldest_needed_wal)) return "is missing";
    for (size_t i = 0; i < snapshot->manifest.log_numbers.count; i++) {
        *number = snapshot->manifest.log_numbers.items[i];
        if (*number > BR_MAX(opened, snapshot->oldest_needed_wal) && *number < ahead &&
            !has_wal_for(snapshot, *number))
            return "is missing";
    }
    for (; wal < end && wal->number < ahead; wal++) {
        bool is_last = wal + 1 == end || wal[1].number >= ahead;
        *number = wal->number;
        bool may_be_empty = (may_keep_empty_wals && !is_last) || (may_keep_old_wals && wal->number <= opened);
        if (!wal->has_batches && !may_be_empty) return "is empty";
    }
    return NULL;
}

/* A checkpoint leaves out an empty log, but a directory of logs that RocksDB keeps always has the newest. */
static br_status check_wal_directory(const br_snapshot *snapshot, br_error *err) {
    const br_manifest *manifest = &snapshot->manifest;
    uint64_t newest = manifest->min_log_to_keep;
    for (size_t i = 0; i < manifest->families.count; i++)
        newest = BR_MAX(newest, manifest->families.items[i].log_number);
    if (!snapshot->wals_elsewhere || !records_needed_wals(snapshot) || has_wal_for(snapshot, newest))
        return BR_OK;
    return br_fail(err, BR_CORRUPT,
                   "%s lacks the log that the MANIFEST leads to: it was lost, or that directory is another "
                   "database's. Check {option:wal_dir}",
                   snapshot->wal_path.text);
}

br_status br_check_for_lost_wals(const br_snapshot *snapshot, const br_unflushed *replayed, uint64_t *number,
                                 br_error *err) {
    *number = 0;
    BR_TRY(check_wal_directory(snapshot, err));
    const br_family_state *ahead = furthest_flushed(&snapshot->manifest);
    if (!ahead || ahead->log_number <= snapshot->oldest_needed_wal) return BR_OK;
    const char *loss = find_loss(snapshot, replayed, ahead->log_number, number);
    if (!loss) return BR_OK;
    return br_fail(err, BR_CORRUPT,
                   "the write-ahead log %s%s %s, and the tables of family %s are ahead of it, so the other "
                   "families have lost writes",
                   *number ? "" : "before ",
                   br_name_file(BR_WAL_FILE, *number ? *number : ahead->log_number).text, loss,
                   br_quote(ahead->name).text);
}
