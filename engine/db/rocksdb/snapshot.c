#include "db/rocksdb/snapshot.h"

#include "base/os/clock.h"
#include "base/text.h"
#include "base/threads/loop.h"
#include "db/rocksdb/engines.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

/* How long to keep retrying while the MANIFEST keeps changing. */
enum { RETRY_SECONDS = 60 };
/* A file can go missing for a moment under an unmoved MANIFEST, as when an obsolete WAL is deleted. */
enum { TRIES_FOR_MISSING_FILE = 5, PAUSE_MICROSECONDS = 10000 };

typedef struct {
    br_snapshot *snapshot;
    const char *path;
    const br_parameters *parameters;
    br_liveness liveness;
    br_folder db_folder, wal_folder;
    BR_LIST(br_folder) table_folders; /* Searched after `db_folder`. */
    br_numbers wal_numbers;
} builder;

pid_t br_lock_holder(int directory) {
    int fd = openat(directory, "LOCK", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return 0;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return !held ? 0 : lock.l_pid > 0 ? lock.l_pid : -1;
}

br_status br_read_current(br_folder db_folder, uint64_t *number, br_error *err) {
    br_file *file;
    if (br_folder_open(db_folder, "CURRENT", &file, err) != BR_OK) {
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

/* No file maps a path id to a folder, but file numbers are unique, so every folder is searched. */
static br_status find_file(const builder *self, br_live_file *live, br_error *err) {
    live->has_legacy_name = false;
    br_file_name name = br_name_live_file(live);
    br_status status = br_folder_open(self->db_folder, name.text, &live->file, err);
    for (size_t i = 0; status == BR_NOT_FOUND && i < self->table_folders.count; i++)
        status = br_folder_open(self->table_folders.items[i], name.text, &live->file, err);
    if (status == BR_NOT_FOUND && !live->is_blob) {
        status = br_folder_open(self->db_folder, br_name_file(BR_LEGACY_TABLE_FILE, live->number).text,
                                &live->file, err);
        live->has_legacy_name = status != BR_NOT_FOUND || self->snapshot->is_leveldb;
    }
    if (status != BR_NOT_FOUND) return status;
    if (self->db_folder.set || self->snapshot->is_leveldb)
        return br_fail(err, BR_NOT_FOUND, "%s is missing", br_name_live_file(live).text);
    return br_fail(err, BR_NOT_FOUND,
                   "%s is missing, though the MANIFEST names it: the database is damaged, or keeps files in "
                   "db_paths or cf_paths; name each of those with {option:db_path} (in Lua, db_path)",
                   name.text);
}

static void close_live_file(br_live_file *live) {
    br_file_close(live->file);
    live->file = NULL;
}

static br_status hold_file(const builder *self, br_live_file *live, br_error *err) {
    BR_TRY(find_file(self, live, err));
    if (self->db_folder.set && self->db_folder.set->damage) return BR_OK;
    /* File mode judges each file as it copies it, and may have a sound copy of this one. */
    if (br_parameter(self->parameters, "file-mode") || br_check_live_size(live, live->file, err) == BR_OK)
        return BR_OK;
    close_live_file(live);
    return br_wrap(err, "%s", br_name_live_file(live).text);
}

static br_status hold_live_files(builder *self, br_error *err) {
    const br_manifest *manifest = &self->snapshot->manifest;
    /* Newest first, since those are the soonest to be compacted away. */
    for (size_t i = manifest->files.count; i-- > 0;) {
        br_live_file *live = manifest->files.items[i];
        if (live->dead)
            close_live_file(live);
        else if (!live->file)
            BR_TRY(hold_file(self, live, err));
    }
    return BR_OK;
}

/* Whether two absolute paths name one entry of one directory, wherever that entry leads at the moment. */
static bool same_entry(const char *path, const char *other) {
    return strcmp(basename(path), basename(other)) == 0 &&
           br_same_file(AT_FDCWD, br_path_parent(path).text, AT_FDCWD, br_path_parent(other).text);
}

/* Opens a folder of logs or tables. If `path` passes through the database's directory, the rest of it is
 * followed from the descriptor that is held, because by now the same path may lead to another database. */
static br_status open_folder(const builder *self, const char *path, br_folder *folder, br_error *err) {
    char cwd[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(cwd, sizeof cwd)) return br_fail_errno(err, "open %s", path);
    br_path whole;
    BR_TRY(br_path_format(&whole, err, "%s%s%s/.", cwd, *cwd ? "/" : "", path));
    br_close_descriptor(&folder->directory);
    for (char *slash = whole.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!same_entry(whole.text, self->path) &&
            !br_same_file(AT_FDCWD, whole.text, self->db_folder.directory, ""))
            continue;
        const char *rest = slash + 1 + strspn(slash + 1, "/");
        folder->directory = openat(self->db_folder.directory, rest, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return folder->directory >= 0 ? BR_OK : br_fail_errno(err, "open %s", path);
    }
    return br_open_directory(path, &folder->directory, err);
}

static br_status open_table_folders(builder *self, br_error *err) {
    for (size_t i = 0;; i++) {
        char name[32];
        snprintf(name, sizeof name, "db-path-%zu", i + 1);
        const char *path = br_parameter(self->parameters, name);
        if (!path) return BR_OK;
        if (i == self->table_folders.count && !BR_PUSH(&self->table_folders, (br_folder){.directory = -1}))
            return br_fail_memory(err);
        BR_TRY(open_folder(self, path, &self->table_folders.items[i], err));
    }
}

/* BlobDB and Titan keep values in files that the MANIFEST does not name, so no mode could back them up. */
static br_status refuse_unlisted_blobs(const br_snapshot *snapshot, int directory, br_error *err) {
    /* BlobDB's folder may have any name and lie anywhere, so OPTIONS is checked first. */
    if (strstr(br_family_option(&snapshot->options, "default", "compaction_filter_factory"),
               "BlobIndexCompactionFilter"))
        return br_fail(err, BR_UNSUPPORTED,
                       "its OPTIONS file shows the stacked BlobDB, which is not supported");
    static const char *const owners[][2] = {{"blob_dir", "the stacked BlobDB"}, {"titandb", "Titan"}};
    for (size_t i = 0; i < BR_COUNT(owners); i++)
        if (faccessat(directory, owners[i][0], F_OK, 0) == 0)
            return br_fail(err, BR_UNSUPPORTED, "its folder %s belongs to %s, which is not supported",
                           owners[i][0], owners[i][1]);
    return BR_OK;
}

static bool lies_within(const char *path, const char *directory) {
    char inner[PATH_MAX], outer[PATH_MAX];
    if (path[0] != '/' || !realpath(path, inner) || !realpath(directory, outer)) return false;
    size_t size = strlen(outer);
    return strncmp(inner, outer, size) == 0 && (inner[size] == '/' || inner[size] == '\0');
}

/* Finds whether the logs lie beside the tables: they do if a log there is as new as the MANIFEST expects.
 * Before 7.0, RocksDB records its own path as wal_dir, perhaps relative or as seen from a container. */
static br_status find_own_wals(builder *self, bool *found, br_error *err) {
    const br_snapshot *snapshot = self->snapshot;
    *found = false;
    if (strtol(br_option(&snapshot->options, "Version", "", "rocksdb_version"), NULL, 10) >= 7) return BR_OK;
    BR_TRY(br_list_files(self->db_folder, BR_WAL_FILE, &self->wal_numbers, err));
    const br_numbers *own = &self->wal_numbers;
    *found = own->count > 0;
    for (size_t i = 0; *found && i < snapshot->manifest.families.count; i++)
        *found = own->items[own->count - 1] >= snapshot->manifest.families.items[i].log_number;
    return BR_OK;
}

/* A copy or a checkpoint keeps the wal_dir of its original, so an outside wal_dir is not trusted. */
static br_status open_wal_directory(builder *self, br_error *err) {
    const char *recorded = br_database_option(&self->snapshot->options, "wal_dir");
    const char *named = br_parameter(self->parameters, "wal-dir");
    bool outside = !named && *recorded && !lies_within(recorded, self->path), beside_tables = false;
    if (outside) BR_TRY(find_own_wals(self, &beside_tables, err));
    if (outside && !beside_tables)
        return br_fail(
            err, BR_ARGUMENT,
            "its OPTIONS file puts the write-ahead logs in %s, which may belong to another database; "
            "name the directory that holds this one's *.log files with {option:wal_dir} (in Lua, wal_dir)",
            br_quote(br_slice_of(recorded)).text);
    const char *path = named ? named : *recorded && !beside_tables ? recorded : self->path;
    BR_TRY(br_path_format(&self->snapshot->wal_path, err, "%s", path));
    return open_folder(self, path, &self->wal_folder, err);
}

static uint64_t oldest_needed_wal(const br_snapshot *snapshot) {
    const br_manifest *manifest = &snapshot->manifest;
    /* A prepared transaction may wait in a WAL that every family has flushed. */
    if (!snapshot->is_leveldb && strcmp(br_database_option(&snapshot->options, "allow_2pc"), "false") != 0)
        return manifest->min_log_to_keep;
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < manifest->families.count; i++)
        if (!manifest->families.items[i].dropped)
            oldest = BR_MIN(oldest, manifest->families.items[i].log_number);
    return BR_MAX(oldest, manifest->min_log_to_keep);
}

/* RocksDB refuses to open a copy that lacks a tracked WAL, even one whose writes are all in tables. */
static uint64_t oldest_tracked_wal(const br_manifest *manifest) {
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < manifest->tracked_wals.count; i++)
        oldest = BR_MIN(oldest, manifest->tracked_wals.items[i].number);
    return oldest;
}

static const br_held_wal *held_wal(const br_snapshot *snapshot, uint64_t number) {
    for (size_t i = 0; i < snapshot->wals.count; i++)
        if (snapshot->wals.items[i].number == number) return &snapshot->wals.items[i];
    return NULL;
}

static br_status open_wals(builder *self, uint64_t oldest, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    BR_TRY(br_list_files(self->wal_folder, BR_WAL_FILE, &self->wal_numbers, err));
    for (size_t i = 0; i < self->wal_numbers.count; i++) {
        uint64_t number = self->wal_numbers.items[i];
        if (number < oldest) continue;
        if (!BR_PUSH(&snapshot->wals, (br_held_wal){.number = number})) return br_fail_memory(err);
        br_file **file = &snapshot->wals.items[snapshot->wals.count - 1].file;
        BR_TRY(br_folder_open(self->wal_folder, br_name_file(BR_WAL_FILE, number).text, file, err));
    }
    return BR_OK;
}

/* Refuses a "wal-dir" elsewhere if a needed log lies beside the tables, as after a restore or a checkpoint.
 * The exception is a running database whose OPTIONS, which it wrote itself, put the logs elsewhere too. */
static br_status refuse_foreign_wal_directory(builder *self, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    int directory = self->db_folder.directory;
    snapshot->wals_elsewhere = br_parameter(self->parameters, "wal-dir") &&
                               !br_same_file(directory, "", self->wal_folder.directory, "");
    const char *recorded = br_database_option(&snapshot->options, "wal_dir");
    if (!snapshot->wals_elsewhere ||
        (snapshot->live && *recorded && !br_same_file(directory, "", AT_FDCWD, recorded)))
        return BR_OK;
    BR_TRY(br_list_files(self->db_folder, BR_WAL_FILE, &self->wal_numbers, err));
    const br_numbers *own = &self->wal_numbers;
    if (own->count == 0 || own->items[own->count - 1] < snapshot->oldest_needed_wal) return BR_OK;
    return br_fail(
        err, BR_ARGUMENT,
        "it has its own write-ahead log, %s, as after a restore or a checkpoint, so the logs in %s "
        "are another database's; %s",
        br_name_file(BR_WAL_FILE, own->items[own->count - 1]).text, snapshot->wal_path.text,
        *recorded ? "give the database's own directory as {option:wal_dir}" : "leave out {option:wal_dir}");
}

static br_status check_wal_list(builder *self, uint64_t oldest, br_error *err) {
    const br_snapshot *snapshot = self->snapshot;
    if (snapshot->wals.count == 0) {
        if (!snapshot->live && br_same_file(self->db_folder.directory, "", self->wal_folder.directory, ""))
            return BR_OK;
        return br_fail(err, BR_NOT_FOUND,
                       "its write-ahead log is not in %s; name the right place with {option:wal_dir}",
                       snapshot->wal_path.text);
    }
    /* A listing is not atomic: it can show a new name and miss an older one. */
    uint64_t newest = snapshot->wals.items[snapshot->wals.count - 1].number;
    BR_TRY(br_list_files(self->wal_folder, BR_WAL_FILE, &self->wal_numbers, err));
    for (size_t i = 0; i < self->wal_numbers.count; i++) {
        uint64_t number = self->wal_numbers.items[i];
        if (number >= oldest && number < newest && !held_wal(snapshot, number))
            return br_fail(err, BR_NOT_FOUND, "the list of write-ahead logs keeps changing");
    }
    return BR_OK;
}

/* OPTIONS may be missing or lag behind, so the logs' first records are checked too. */
static br_status detect_recycling(br_snapshot *snapshot, br_error *err) {
    snapshot->recycles_wals =
        strtol(br_database_option(&snapshot->options, "recycle_log_file_num"), NULL, 10) > 0;
    for (size_t i = 0; !snapshot->recycles_wals && i < snapshot->wals.count; i++)
        BR_TRY(br_log_is_recyclable(snapshot->wals.items[i].file, &snapshot->recycles_wals, err));
    return BR_OK;
}

/* Newest first: once a WAL holds a batch, those before it are complete. A recycled WAL is overwritten in
 * place and its length says nothing, so it is copied to fix its contents. */
static br_status freeze_wal_lengths(br_snapshot *snapshot, br_error *err) {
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

static br_status check_tracked_wals(br_snapshot *snapshot, br_error *err) {
    for (size_t i = 0; i < snapshot->manifest.tracked_wals.count; i++) {
        br_tracked_wal tracked = snapshot->manifest.tracked_wals.items[i];
        const br_held_wal *held = held_wal(snapshot, tracked.number);
        if (tracked.number < snapshot->oldest_needed_wal || (held ? held->file->size : 0) >= tracked.size)
            continue;
        snapshot->damaged_wal = tracked.number;
        return br_fail(err, BR_CORRUPT, "the write-ahead log %s/%s is missing or cut short",
                       snapshot->wal_path.text, br_name_file(BR_WAL_FILE, tracked.number).text);
    }
    return BR_OK;
}

static void release_wals(br_snapshot *snapshot) {
    while (snapshot->wals.count) br_file_close(snapshot->wals.items[--snapshot->wals.count].file);
}

static br_status hold_wals(builder *self, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    release_wals(snapshot);
    snapshot->oldest_needed_wal = oldest_needed_wal(snapshot);
    snapshot->wal_damage.status = BR_OK;
    uint64_t tracked = oldest_tracked_wal(&snapshot->manifest);
    uint64_t oldest = BR_MIN(snapshot->oldest_needed_wal, tracked);
    BR_TRY(open_wal_directory(self, err));
    BR_TRY(refuse_foreign_wal_directory(self, err));
    BR_TRY(open_wals(self, oldest, err));
    BR_TRY(check_wal_list(self, oldest, err));
    BR_TRY(detect_recycling(snapshot, err));
    BR_TRY(freeze_wal_lengths(snapshot, err));
    if (check_tracked_wals(snapshot, err) == BR_OK) return BR_OK;
    if (!br_parameter(self->parameters, "allow-damaged")) return br_error_status(err);
    snapshot->wal_damage = *err;
    return BR_OK;
}

/* The first MANIFEST of an early RocksDB 6 lacks the default family's comparator. */
static br_status fill_missing_comparator(br_snapshot *snapshot, br_error *err) {
    br_family_state *family = br_manifest_family(&snapshot->manifest, 0);
    br_slice recorded = br_slice_of(br_family_option(&snapshot->options, "default", "comparator"));
    if (family->has_comparator || !recorded.size) return BR_OK;
    family->comparator = br_arena_copy(&snapshot->manifest.strings, br_parse_option_object(recorded).name);
    return br_arena_check(&snapshot->manifest.strings, err);
}

static br_status follow_manifest(builder *self, br_error *err) {
    BR_TRY(br_manifest_catch_up(&self->snapshot->manifest, err));
    br_snapshot *snapshot = self->snapshot;
    snapshot->is_leveldb = br_may_be_leveldb(&snapshot->manifest, self->db_folder);
    BR_TRY(hold_live_files(self, err));
    BR_TRY(br_options_file_load(&snapshot->options, self->db_folder, err));
    snapshot->is_leveldb &= snapshot->options.number == 0;
    return fill_missing_comparator(self->snapshot, err);
}

static br_status hold_all_files(builder *self, uint64_t current, br_error *err) {
    br_snapshot *snapshot = self->snapshot;
    BR_TRY(open_table_folders(self, err));
    if (!snapshot->manifest.log.file || snapshot->manifest.number != current) {
        br_manifest_close(&snapshot->manifest);
        BR_TRY(br_manifest_open(&snapshot->manifest, self->db_folder, current, err));
    }
    snapshot->live = self->liveness == BR_MAY_BE_LIVE && br_lock_holder(self->db_folder.directory);
    BR_TRY(br_file_measure(snapshot->manifest.log.file, err));
    BR_TRY(follow_manifest(self, err));
    return hold_wals(self, err);
}

static br_status has_moved(builder *self, uint64_t current, bool *moved, br_error *err) {
    br_file *manifest = self->snapshot->manifest.log.file;
    if (manifest) {
        uint64_t size_read = manifest->size;
        BR_TRY(br_file_measure(manifest, err));
        *moved = manifest->size != size_read;
    }
    uint64_t now = 0;
    BR_TRY(br_read_current(self->db_folder, &now, err));
    if (now != current) *moved = true;
    return BR_OK;
}

/* Tries to take the snapshot. If `*moved`, the database changed meanwhile and the status means nothing. */
static br_status try_once(builder *self, bool *moved, br_error *err) {
    *moved = false;
    if (self->db_folder.directory < 0 &&
        br_open_directory(self->path, &self->db_folder.directory, err) != BR_OK)
        return err->status == BR_NOT_FOUND ? br_fail(err, BR_NOT_FOUND, "no such directory") : err->status;
    uint64_t current = 0;
    br_status status = br_read_current(self->db_folder, &current, err);
    if (status == BR_OK) {
        status = hold_all_files(self, current, err);
        br_error check_error;
        if (has_moved(self, current, moved, &check_error) != BR_OK && status == BR_OK)
            status = (*err = check_error).status;
        if (status != BR_OK && status != BR_NOT_FOUND) br_manifest_close(&self->snapshot->manifest);
    }
    /* The whole directory may have been swapped, as a replica's full sync does. */
    if (!br_same_file(self->db_folder.directory, "", AT_FDCWD, self->path)) {
        *moved = true;
        br_close_descriptor(&self->db_folder.directory);
        br_snapshot_free(self->snapshot);
    }
    return status;
}

static br_status retry_until_stable(builder *self, br_error *err) {
    double deadline = br_monotonic() + RETRY_SECONDS;
    for (int misses = 0; br_monotonic() < deadline;) {
        BR_TRY(br_loop_check(err));
        bool moved;
        br_status status = try_once(self, &moved, err);
        bool may_be_transient = status == BR_OK || status == BR_NOT_FOUND || status == BR_CORRUPT;
        if (moved && may_be_transient) continue;
        if (status != BR_NOT_FOUND || ++misses == TRIES_FOR_MISSING_FILE) return status;
        usleep(PAUSE_MICROSECONDS);
    }
    return br_fail(err, BR_IN_USE,
                   "its files changed too fast for %d seconds; back up a checkpoint of it instead",
                   RETRY_SECONDS);
}

static bool is_remote(int directory) {
    struct statfs info;
    if (fstatfs(directory, &info) != 0) return false;
    uint32_t type = (uint32_t)info.f_type;
    return type == NFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC || type == CIFS_SUPER_MAGIC ||
           type == CEPH_SUPER_MAGIC;
}

/* As in RocksDB, the MANIFEST's id comes before the IDENTITY file's. Neither need be there. */
static br_status read_database_id(br_snapshot *snapshot, br_folder folder, br_error *err) {
    br_buf text = {0};
    br_file *file = NULL;
    br_slice id = snapshot->manifest.database_id;
    br_status status = id.size ? BR_OK : br_folder_open(folder, "IDENTITY", &file, err);
    if (file) {
        status = br_file_read(file, 0, BR_MIN(file->size, sizeof snapshot->database_id), &text, err);
        br_slice lines = br_buf_slice(&text);
        id = br_cut(&lines, '\n');
    }
    if (id.size && br_is_utf8(id) && id.size < sizeof snapshot->database_id)
        memcpy(snapshot->database_id, id.data, id.size);
    br_file_close(file);
    br_buf_free(&text);
    return status == BR_NOMEM ? status : BR_OK;
}

br_status br_snapshot_take(br_snapshot *snapshot, const char *path, const br_parameters *parameters,
                           br_liveness liveness, br_error *err) {
    builder self = {
        snapshot, path, parameters, liveness, .db_folder.directory = -1, .wal_folder.directory = -1};
    br_status status = retry_until_stable(&self, err);
    if (self.db_folder.directory >= 0 && br_refuse_pebble(self.db_folder.directory, err) != BR_OK)
        status = br_error_status(err);
    if (status == BR_OK) status = refuse_unlisted_blobs(snapshot, self.db_folder.directory, err);
    if (status == BR_OK) status = read_database_id(snapshot, self.db_folder, err);
    if (status == BR_OK) snapshot->remote = is_remote(self.db_folder.directory);
    snapshot->db_folder = self.db_folder;
    snapshot->wal_folder = self.wal_folder;
    snapshot->holds_folders = true;
    for (size_t i = 0; i < self.table_folders.count; i++)
        br_close_descriptor(&self.table_folders.items[i].directory);
    free(self.table_folders.items);
    free(self.wal_numbers.items);
    return status;
}

br_status br_snapshot_from_files(br_snapshot *snapshot, const br_file_set *set, br_error *err) {
    builder self = {snapshot, .db_folder.set = set, .wal_folder.set = set};
    uint64_t current = 0;
    BR_TRY(br_read_current(self.db_folder, &current, err));
    BR_TRY(br_manifest_open(&snapshot->manifest, self.db_folder, current, err));
    BR_TRY(follow_manifest(&self, err));
    br_status status = open_wals(&self, 0, err);
    free(self.wal_numbers.items);
    return status;
}

void br_snapshot_free(br_snapshot *snapshot) {
    if (snapshot->holds_folders) {
        br_close_descriptor(&snapshot->db_folder.directory);
        br_close_descriptor(&snapshot->wal_folder.directory);
    }
    release_wals(snapshot);
    free(snapshot->wals.items);
    br_manifest_close(&snapshot->manifest);
    br_options_file_free(&snapshot->options);
    *snapshot = (br_snapshot){0};
}
