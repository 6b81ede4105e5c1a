#include "base/os/file.h"

#include "base/os/fs.h"
#include "base/os/page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

br_status br_file_read(br_file *file, uint64_t offset, uint64_t size, br_buf *out, br_error *err) {
    out->size = 0;
    if (offset > file->size || size > file->size - offset)
        return br_fail(err, BR_CORRUPT,
                       "%" PRIu64 " bytes at offset %" PRIu64 " lie past the end of the file", size, offset);
    if (!br_buf_reserve(out, size)) return br_fail_memory(err);
    BR_TRY(file->ops->read(file, offset, size, out->data, err));
    out->size = size;
    return BR_OK;
}

void br_file_close(br_file *file) {
    if (file && file->ops->destroy) file->ops->destroy(file);
}

typedef struct {
    br_file base;
    int fd;
    br_cache_guard cache;
} disk_file;

static br_status disk_read(br_file *self, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    br_cache_guard *cache = &((disk_file *)self)->cache;
    br_cache_before_read(cache, offset, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(((disk_file *)self)->fd, out + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return br_fail_errno(err, "read at offset %" PRIu64, offset + done);
        if (got == 0)
            return br_fail(err, BR_CORRUPT,
                           "the file was cut short while it was read, before offset %" PRIu64, offset + done);
        done += (size_t)got;
    }
    br_cache_after_read(cache, offset, size);
    return BR_OK;
}

static void disk_destroy(br_file *self) {
    br_cache_guard_finish(&((disk_file *)self)->cache);
    close(((disk_file *)self)->fd);
    free(self);
}

br_status br_file_measure(br_file *file, br_error *err) {
    struct stat info;
    if (fstat(((disk_file *)file)->fd, &info) != 0) return br_fail_errno(err, "stat");
    if (!S_ISREG(info.st_mode)) return br_fail(err, BR_CORRUPT, "not a regular file");
    file->size = (uint64_t)info.st_size;
    return BR_OK;
}

bool br_file_is_at(br_file *file, int directory, const char *name) {
    return br_same_file(((disk_file *)file)->fd, "", directory, name);
}

br_file_stamp br_stamp_of(const br_file *file) {
    br_file_stamp stamp = {0};
    struct stat info;
    if (file->ops->read != disk_read || fstat(((const disk_file *)file)->fd, &info) != 0) return stamp;
    snprintf(stamp.text, sizeof stamp.text, "%ju %jd.%09ld %jd.%09ld", (uintmax_t)info.st_ino,
             (intmax_t)info.st_mtim.tv_sec, info.st_mtim.tv_nsec, (intmax_t)info.st_ctim.tv_sec,
             info.st_ctim.tv_nsec);
    return stamp;
}

br_status br_file_open_at(int directory, const char *name, br_file **out, br_error *err) {
    static const br_file_ops ops = {disk_read, disk_destroy};
    *out = NULL;
    /* O_NONBLOCK, or a FIFO in the file's place would hang the run. */
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return br_fail_errno(err, "open %s", name);
    disk_file *file = malloc(sizeof *file);
    if (!file) {
        close(fd);
        return br_fail_memory(err);
    }
    *file = (disk_file){.base = {&ops, 0}, .fd = fd};
    if (br_file_measure(&file->base, err) != BR_OK) {
        disk_destroy(&file->base);
        return br_wrap(err, "open %s", name);
    }
    br_cache_guard_init(&file->cache, fd, file->base.size);
    *out = &file->base;
    return BR_OK;
}

typedef struct {
    br_file base;
    br_buf bytes;
} memory_file;

static br_status memory_read(br_file *self, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    (void)err;
    if (size) memcpy(out, ((memory_file *)self)->bytes.data + offset, size);
    return BR_OK;
}

static void memory_destroy(br_file *self) {
    br_buf_free(&((memory_file *)self)->bytes);
    free(self);
}

br_status br_file_of_bytes(br_buf *bytes, br_file **out, br_error *err) {
    static const br_file_ops ops = {memory_read, memory_destroy};
    memory_file *file = bytes->failed ? NULL : malloc(sizeof *file);
    *out = (br_file *)file;
    if (!file) {
        br_buf_free(bytes);
        return br_fail_memory(err);
    }
    *file = (memory_file){{&ops, bytes->size}, *bytes};
    *bytes = (br_buf){0};
    return BR_OK;
}

br_status br_file_copy(br_file *file, br_file **out, br_error *err) {
    *out = NULL;
    br_buf bytes = {0};
    if (br_file_read(file, 0, file->size, &bytes, err) == BR_OK) return br_file_of_bytes(&bytes, out, err);
    br_buf_free(&bytes);
    return br_error_status(err);
}
