#include "db/rocksdb/restore/empty_database.h"

#include "db/family_options.h"
#include "db/lsm/log.h"
#include "db/lsm/version_edit.h"

#include <fcntl.h>
#include <unistd.h>

enum { MANIFEST_NUMBER = 1 };

static br_status write_file(const char *directory, const char *name, const br_buf *bytes, br_error *err) {
    br_path path;
    BR_TRY(br_buf_check(bytes, err));
    BR_TRY(br_path_format(&path, err, "%s/%s", directory, name));
    int fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0) return br_fail_errno(err, "create %s", path.text);
    bool written = br_write_all(fd, br_buf_slice(bytes)) && fsync(fd) == 0;
    br_status status = written ? BR_OK : br_fail_errno(err, "write %s", path.text);
    if (close(fd) != 0 && status == BR_OK) return br_fail_errno(err, "write %s", path.text);
    return status;
}

br_status br_create_empty_database(const char *path, const char *const *families, size_t count,
                                   const json_object *family_options, br_error *err) {
    br_buf edit = {0}, manifest = {0}, current = {0};
    for (size_t id = 0; id < count; id++) {
        const char *comparator = br_recorded_family_options(family_options, families[id]).comparator;
        edit.size = 0;
        br_put_empty_family_edit(&edit, id, br_slice_of(families[id]),
                                 br_slice_of(comparator ? comparator : BR_BYTEWISE_COMPARATOR),
                                 MANIFEST_NUMBER + 1);
        br_log_append(&manifest, br_buf_slice(&edit));
    }
    br_file_name name = br_name_file(BR_MANIFEST_FILE, MANIFEST_NUMBER);
    br_buf_append(&current, br_slice_of(name.text));
    br_buf_put(&current, '\n');

    br_status status = br_buf_check(&edit, err);
    if (status == BR_OK) status = br_make_directories(path, 0755, err);
    if (status == BR_OK) status = write_file(path, name.text, &manifest, err);
    if (status == BR_OK) status = write_file(path, BR_DATABASE_MARKER, &current, err);
    br_buf_free(&edit);
    br_buf_free(&manifest);
    br_buf_free(&current);
    return status == BR_OK ? br_sync_directory(path, err) : status;
}
