#include "db/rocksdb/snapshot.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

/* How long to chase a MANIFEST that keeps moving. */
enum { PATIENCE_SECONDS = 60 };
/* A file can go missing for a moment under an unmoved MANIFEST, as when an obsolete WAL is deleted. */
enum { TRIES_FOR_MISSING_FILE = 5, PAUSE_MICROSECONDS = 10000 };

typedef struct {
    br_snapshot *snapshot;
    const char *path, *wal_dir;
    br_liveness liveness;
    int directory, wal_directory;
    br_numbers wal_numbers;
} attempt;

pid_t br_lock_holder(int directory) {
    int fd = openat(directory, "LOCK", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return 0;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return !held ? 0 : lock.l_pid > 0 ? lock.l_pid : -1;
}

static br_status read_current(int directory, uint64_t *number, br_error *err) {
    br_file *file;
    if (br_file_open_at(directory, "CURRENT", &file, err) != BR_OK) {
        if (err->status != BR_NOT_FOUND) return err->status;
        return br_fail(
            err, BR_NOT_FOUND,
            "not a RocksDB database, since it has no CURRENT file; name the directory that has one");
    }
    br_buf text = {0};
    br_status status = br_file_read(file, 0, BR_MIN(file->size, sizeof(br_file_name)), &text, err);
    br_file_close(file);
    if (status == BR_OK) {
        bool ended = text.size && text.data[text.size - 1] == '\n';
        if (ended) text.data[text.size - 1] = '\0';
        if (!ended || !br_parse_file_name((const char *)text.data, BR_MANIFEST_FILE, number))
            status = br_fail(err, BR_CORRUPT, "CURRENT does not name a MANIFEST");
    }
    br_buf_free(&text);
    return status;
}

/* Blob files are never removed from the MANIFEST; they die when no table can refer to them. */
static bool is_live_blob(const br_manifest *manifest, const br_live_file *blob) {
    bool has_blobs_left = blob->garbage_count < blob->blob_count;
    for (size_t i = 0; i < manifest->files.count; i++) {
        const br_live_file *table = manifest->files.items[i];
        uint64_t oldest = table->table.oldest_blob;
        if (table->family == blob->family && oldest &&
            (oldest == blob->number || (oldest < blob->number && has_blobs_left)))
            return true;
    }
    return false;
}

static br_status hold_file(int directory, br_live_file *live, br_error *err) {
    br_file_name name = br_name_file(live->is_blob ? BR_BLOB_FILE : BR_TABLE_FILE, live->number);
    br_file_name legacy_name = br_name_file(BR_LEGACY_TABLE_FILE, live->number);
    if (live->table.path_id)
        return br_fail(err, BR_UNSUPPORTED, "%s lies elsewhere: db_paths and cf_paths are not supported",
                       name.text);
    br_status status = br_file_open_at(directory, name.text, &live->file, err);
    if (status == BR_NOT_FOUND) status = br_file_open_at(directory, legacy_name.text, &live->file, err);
    if (status == BR_NOT_FOUND)
        return br_fail(err, BR_NOT_FOUND,
                       "%s is missing, though the MANIFEST names it: the database is damaged, or "
                       "keeps files in db_paths, which is not supported",
                       name.text);
    BR_TRY(status);
    if (live->file->size == live->size) return BR_OK;
    br_error_set(err, BR_CORRUPT, "%s has %" PRIu64 " bytes, but the MANIFEST says %" PRIu64, name.text,
                 live->file->size, live->size);
    br_file_close(live->file);
    live->file = NULL;
    return BR_CORRUPT;
}

static br_status hold_live_files(attempt *self, br_error *err) {
    const br_manifest *manifest = &self->snapshot->manifest;
    /* Newest first, since those are the soonest to be compacted away. */
    for (size_t i = manifest->files.count; i-- > 0;) {
        br_live_file *live = manifest->files.items[i];
        if (!live->file && (!live->is_blob || is_live_blob(manifest, live)))
            BR_TRY(hold_file(self->directory, live, err));
    }
    return BR_OK;
}

static bool lies_within(const char *path, const char *directory) {
    char inner[PATH_MAX], outer[PATH_MAX];
    if (path[0] != '/' || !realpath(path, inner) || !realpath(directory, outer)) return false;
    size_t size = strlen(outer);
    return strncmp(inner, outer, size) == 0 && (inner[size] == '/' || inner[size] == '\0');
}

/* A copy or a checkpoint keeps the wal_dir of its original, so one outside the database proves nothing. */
static br_status open_wal_directory(attempt *self, br_error *err) {
    const char *recorded = br_database_option(&self->snapshot->options, "wal_dir");
    if (!self->wal_dir && *recorded && !lies_within(recorded, self->path))
        return br_fail(
            err, BR_ARGUMENT,
            "its OPTIONS file puts the write-ahead logs in %s, which may belong to another database; "
            "name the directory that holds this one's *.log files with --wal-dir (in Lua, wal_dir)",
            br_quote(br_slice_of(recorded)).text);
    const char *path = self->wal_dir ? self->wal_dir : *recorded ? recorded : self->path;
    BR_TRY(br_path_format(&self->snapshot->wal_path, err, "%s", path));
    if (self->wal_directory >= 0) close(self->wal_directory);
    return br_open_directory(path, &self->wal_directory, err);
}

static uint64_t oldest_needed_wal(const br_snapshot *snapshot) {
    const br_manifest *manifest = &snapshot->manifest;
    /* A prepared transaction may wait in a WAL that every family has flushed. */
    if (strcmp(br_database_option(&snapshot->options, "allow_2pc"), "false") != 0)
        return manifest->min_log_to_keep;
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < manifest->families.count; i++)
        if (!manifest->families.items[i].dropped)
            oldest = BR_MIN(oldest, manifest->families.items[i].log_number);
    return BR_MAX(oldest, manifest->min_log_to_keep);
}

static const br_held_wal *held_wal(const br_snapshot *snapshot, uint64_t number) {
    for (size_t i = 0; i < snapshot->wals.count; i++)
        if (snapshot->wals.items[i].number == number) return &snapshot->wals.items[i];
    return NULL;
}

static br_status open_wals(attempt *self, uint64_t oldest, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    BR_TRY(br_list_files(self->wal_directory, BR_WAL_FILE, &self->wal_numbers, err));
    for (size_t i = 0; i < self->wal_numbers.count; i++) {
        uint64_t number = self->wal_numbers.items[i];
        if (number < oldest) continue;
        if (!BR_PUSH(&snapshot->wals, (br_held_wal){number, NULL})) return br_fail_memory(err);
        br_file **file = &snapshot->wals.items[snapshot->wals.count - 1].file;
        BR_TRY(br_file_open_at(self->wal_directory, br_name_file(BR_WAL_FILE, number).text, file, err));
    }
    if (snapshot->wals.count == 0) {
        if (!snapshot->live && br_same_file(self->directory, "", self->wal_directory, "")) return BR_OK;
        return br_fail(err, BR_NOT_FOUND,
                       "its write-ahead log is not in %s; name the right place with --wal-dir",
                       snapshot->wal_path.text);
    }
    /* A listing is not atomic: it can show a new name and miss an older one. */
    uint64_t newest = snapshot->wals.items[snapshot->wals.count - 1].number;
    BR_TRY(br_list_files(self->wal_directory, BR_WAL_FILE, &self->wal_numbers, err));
    for (size_t i = 0; i < self->wal_numbers.count; i++) {
        uint64_t number = self->wal_numbers.items[i];
        if (number >= oldest && number < newest && !held_wal(snapshot, number))
            return br_fail(err, BR_NOT_FOUND, "the list of write-ahead logs keeps changing");
    }
    return BR_OK;
}

/* Newest first: once a WAL holds a batch, those before it are complete. A recycled one is overwritten in
 * place and its length says nothing, so there it is the copy that fixes the moment. */
static br_status fix_wal_lengths(br_snapshot *snapshot, br_error *err) {
    for (size_t i = snapshot->wals.count; i-- > 0;) {
        br_file **file = &snapshot->wals.items[i].file, *copy;
        BR_TRY(br_file_measure(*file, err));
        if (!snapshot->recycles_wals) continue;
        BR_TRY(br_file_copy(*file, &copy, err));
        br_file_close(*file);
        *file = copy;
    }
    return BR_OK;
}

static br_status check_tracked_wals(const br_snapshot *snapshot, uint64_t oldest, br_error *err) {
    for (size_t i = 0; i < snapshot->manifest.tracked_wals.count; i++) {
        br_wal_note tracked = snapshot->manifest.tracked_wals.items[i];
        const br_held_wal *held = held_wal(snapshot, tracked.number);
        if (tracked.number >= oldest && tracked.size && (!held || held->file->size < tracked.size))
            return br_fail(err, BR_CORRUPT, "the write-ahead log %s/%s is missing or cut short",
                           snapshot->wal_path.text, br_name_file(BR_WAL_FILE, tracked.number).text);
    }
    return BR_OK;
}

static br_status hold_wals(attempt *self, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    br_snapshot_release_wals(snapshot);
    snapshot->recycles_wals =
        strtol(br_database_option(&snapshot->options, "recycle_log_file_num"), NULL, 10) > 0;
    uint64_t oldest = oldest_needed_wal(snapshot);
    BR_TRY(open_wal_directory(self, err));
    BR_TRY(open_wals(self, oldest, err));
    BR_TRY(fix_wal_lengths(snapshot, err));
    return check_tracked_wals(snapshot, oldest, err);
}

static br_status hold_everything(attempt *self, uint64_t current, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    if (!snapshot->manifest.log.file || snapshot->manifest.number != current) {
        br_manifest_close(&snapshot->manifest);
        BR_TRY(br_manifest_open(&snapshot->manifest, self->directory, current, err));
    }
    BR_TRY(br_manifest_catch_up(&snapshot->manifest, err));
    BR_TRY(hold_live_files(self, err));
    BR_TRY(br_options_file_refresh(&snapshot->options, self->directory, err));
    snapshot->live = self->liveness == BR_MAY_BE_LIVE && br_lock_holder(self->directory);
    return hold_wals(self, err);
}

static br_status has_moved(attempt *self, uint64_t current, bool *moved, br_error *err) {
    br_manifest *manifest = &self->snapshot->manifest;
    *moved = false;
    if (manifest->log.file) BR_TRY(br_manifest_has_grown(manifest, moved, err));
    uint64_t now = 0;
    BR_TRY(read_current(self->directory, &now, err));
    if (now != current) *moved = true;
    return BR_OK;
}

/* One try. If `*moved`, its outcome means nothing. */
static br_status try_once(attempt *self, bool *moved, br_error *err) {
    *moved = false;
    if (self->directory < 0 && br_open_directory(self->path, &self->directory, err) != BR_OK)
        return err->status == BR_NOT_FOUND ? br_fail(err, BR_NOT_FOUND, "no such directory") : err->status;
    uint64_t current = 0;
    br_status status = read_current(self->directory, &current, err);
    if (status == BR_OK) {
        status = hold_everything(self, current, err);
        br_error unsure;
        if (has_moved(self, current, moved, &unsure) != BR_OK && status == BR_OK)
            status = (*err = unsure).status;
        if (status != BR_OK && status != BR_NOT_FOUND) br_manifest_close(&self->snapshot->manifest);
    }
    /* A replica's full sync, for one, swaps the whole directory. */
    if (!br_same_file(self->directory, "", AT_FDCWD, self->path)) {
        *moved = true;
        close(self->directory);
        self->directory = -1;
        br_snapshot_free(self->snapshot);
    }
    return status;
}

static br_status settle(attempt *self, br_error *err) {
    double deadline = br_monotonic() + PATIENCE_SECONDS;
    for (int misses = 0; br_monotonic() < deadline;) {
        BR_TRY(br_loop_check(err));
        bool moved;
        br_status status = try_once(self, &moved, err);
        bool may_pass = status == BR_OK || status == BR_NOT_FOUND || status == BR_CORRUPT;
        if (moved && may_pass) continue;
        if (status != BR_NOT_FOUND || ++misses == TRIES_FOR_MISSING_FILE) return status;
        usleep(PAUSE_MICROSECONDS);
    }
    return br_fail(err, BR_IN_USE,
                   "its files changed too fast for %d seconds; back up a checkpoint of it instead",
                   PATIENCE_SECONDS);
}

static bool is_remote(int directory) {
    struct statfs info;
    if (fstatfs(directory, &info) != 0) return false;
    uint32_t type = (uint32_t)info.f_type;
    return type == NFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC || type == CIFS_SUPER_MAGIC ||
           type == CEPH_SUPER_MAGIC;
}

br_status br_snapshot_take(br_snapshot *snapshot, const char *path, const char *wal_dir, br_liveness liveness,
                           br_error *err) {
    attempt self = {snapshot, path, wal_dir, liveness, .directory = -1, .wal_directory = -1};
    br_status status = settle(&self, err);
    if (status == BR_OK) snapshot->remote = is_remote(self.directory);
    if (self.directory >= 0) close(self.directory);
    if (self.wal_directory >= 0) close(self.wal_directory);
    free(self.wal_numbers.items);
    return status;
}

void br_snapshot_release_wals(br_snapshot *snapshot) {
    while (snapshot->wals.count) br_file_close(snapshot->wals.items[--snapshot->wals.count].file);
}

void br_snapshot_free(br_snapshot *snapshot) {
    br_snapshot_release_wals(snapshot);
    free(snapshot->wals.items);
    br_manifest_close(&snapshot->manifest);
    br_options_file_free(&snapshot->options);
    *snapshot = (br_snapshot){0};
}
