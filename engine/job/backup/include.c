#include "job/backup/include.h"

#include "base/text.h"
#include "base/threads/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The application may be rewriting a file, so one that changes under a reading is read again. */
enum { TRIES = 2 };

typedef struct {
    br_object_name name; /* In the backup, where a path could not be a name. */
    br_shared_file stored;
    bool vanished, changing;
} included_file;

typedef struct {
    const br_file_store *store;
    const br_application_files *found;
    included_file *files; /* One for each of those that were found. */
} inclusion;

typedef struct {
    br_sink base;
    br_sha256 sha;
    br_sink *next; /* May be NULL. */
} hashing_sink;

static br_status hash_and_pass(br_sink *sink, br_slice bytes, br_error *err) {
    hashing_sink *self = (hashing_sink *)sink;
    br_sha256_add(&self->sha, bytes);
    return self->next ? self->next->write(self->next, bytes, err) : BR_OK;
}

static br_status read_through(br_file *file, br_sink *next, br_digest *out, br_error *err) {
    hashing_sink sink = {.base = {hash_and_pass}, .next = next};
    br_status status = br_file_send(file, &sink.base, NULL, err);
    if (status == BR_OK) status = br_sha256_finish(&sink.sha, out, err);
    br_sha256_free(&sink.sha);
    return status;
}

static br_status fail_changed(br_error *err) {
    return br_fail(err, BR_CORRUPT, "it changed while it was read");
}

/* Each reading stops at the size that the file had when it was opened, so a new size is a change too. */
static br_status read_whole(br_file *file, br_sink *next, br_digest *out, br_error *err) {
    uint64_t size = file->size;
    BR_TRY(read_through(file, next, out, err));
    BR_TRY(br_file_measure(file, err));
    return file->size == size ? BR_OK : fail_changed(err);
}

/* Hashes the file, then stores it unless the repository has it. Fails with BR_CORRUPT if the two readings
 * differ: a shared object is named for the first reading, so it must not hold other bytes. */
static br_status store_steady(const br_file_store *store, br_file *file, included_file *one, br_error *err) {
    br_digest first, second;
    BR_TRY(read_whole(file, NULL, &first, err));
    bool shared = store->shared.repository, found = false;
    br_object_writer out;
    if (shared) {
        char identity[2 * sizeof first + 1];
        br_hex(br_digest_slice(&first), identity);
        BR_TRY(br_shared_file_find(&store->shared, identity, file, file->size, &one->stored, &found, err));
        if (found) return BR_OK;
        BR_TRY(br_shared_file_begin(&store->shared, &store->backup->writer.id, one->name.text, &one->stored,
                                    &out, err));
    } else {
        BR_TRY(br_begin_own_file(store, one->name.text, &one->stored, &out, err));
    }
    out.upload->expected_size = file->size;
    br_status status = read_through(file, &out.sink, &second, err);
    if (status == BR_OK && memcmp(&first, &second, sizeof first) != 0) status = fail_changed(err);
    BR_TRY(br_object_end(&out, status, err));
    return shared ? br_shared_file_describe(&store->shared, &one->stored, err) : BR_OK;
}

/* Stops at the file's end wherever that is by then, or after `most` bytes, in case it grows without end. */
static br_status send_up_to(int fd, uint64_t most, br_sink *sink, br_error *err) {
    uint8_t bytes[32 * BR_KIB];
    for (ssize_t count = 1; count != 0 && most > 0;) {
        BR_TRY(br_loop_check(err));
        count = read(fd, bytes, BR_MIN(most, sizeof bytes));
        if (count < 0 && errno != EINTR) return br_fail_errno(err, "read");
        if (count <= 0) continue;
        BR_TRY(sink->write(sink, (br_slice){bytes, (size_t)count}, err));
        most -= (uint64_t)count;
    }
    return BR_OK;
}

/* For a file that will not keep still. The object is not shared, since no later backup could match it. */
static br_status store_as_it_comes(const br_file_store *store, const char *path, uint64_t size,
                                   included_file *one, br_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    one->vanished = fd < 0 && errno == ENOENT;
    if (fd < 0) return one->vanished ? BR_OK : br_fail_errno(err, "open");
    br_object_writer out;
    br_status status = br_begin_own_file(store, one->name.text, &one->stored, &out, err);
    if (status == BR_OK) {
        out.upload->expected_size = size;
        status = br_object_end(&out, send_up_to(fd, size, &out.sink, err), err);
    }
    close(fd);
    return status;
}

static br_status store_file(const br_file_store *store, const char *path, included_file *one, br_error *err) {
    uint64_t largest = 0;
    for (int try = 0; try < TRIES; try++) {
        br_file *file;
        br_status status = br_file_open_at(AT_FDCWD, path, &file, err);
        one->vanished = status == BR_NOT_FOUND;
        if (status != BR_OK) return one->vanished ? BR_OK : status;
        largest = BR_MAX(largest, file->size);
        status = store_steady(store, file, one, err);
        largest = BR_MAX(largest, file->size);
        br_file_close(file);
        one->changing = status == BR_CORRUPT;
        if (!one->changing) return status;
    }
    return store_as_it_comes(store, path, largest, one, err);
}

static br_status include_file(void *context, size_t index, br_error *err) {
    const inclusion *self = context;
    const br_application_file *found = &self->found->included.items[index];
    included_file *one = &self->files[index];
    if (found->is_folder) return BR_OK;
    one->name = br_name("included-%zu", index);
    br_status status;
    unsigned tries = 0;
    do status = store_file(self->store, found->origin, one, err);
    while (br_should_write_again(status, &tries));
    return status == BR_OK ? BR_OK : br_wrap(err, "copy %s", found->origin);
}

static br_status add_to_catalogue(const inclusion *self, br_file_notes *unsteady, br_error *err) {
    br_backup *backup = self->store->backup;
    for (size_t i = 0; i < self->found->included.count; i++) {
        const br_application_file *found = &self->found->included.items[i];
        const included_file *one = &self->files[i];
        if (one->vanished || one->changing)
            br_file_notes_add(unsteady, found->path,
                              one->vanished ? "deleted, so left out" : "its copy may be torn");
        if (found->is_folder)
            BR_TRY(br_catalogue_add_folder(&backup->catalogue, found->path, found->mode, err));
        if (found->is_folder || one->vanished) continue;
        br_copied_file copy = {one->name.text, one->stored.object, .path = found->path, .mode = found->mode};
        BR_TRY(br_catalogue_add_copy(&backup->catalogue, copy, err));
        if (!one->stored.sent) backup->reused_bytes += copy.object.size;
    }
    const char *folder = self->found->database_folder;
    if (folder)
        backup->catalogue.database_folder = br_arena_text(&backup->catalogue.strings, br_slice_of(folder));
    return br_arena_check(&backup->catalogue.strings, err);
}

br_status br_include_files(const br_file_store *store, br_application_files *files, br_error *err) {
    br_backup *backup = store->backup;
    br_file_notes_warn(&files->left_out,
                       br_name_options("these are not the database's own files, and were left out; take them "
                                       "with {option:include}, or name them with {option:ignore}")
                           .text,
                       backup->result);
    if (files->included.count == 0) return BR_OK;
    inclusion self = {store, files, calloc(files->included.count, sizeof *self.files)};
    if (!self.files) return br_fail_memory(err);
    br_file_notes unsteady = {0};
    br_status status = br_loop_run(include_file, &self, files->included.count, backup->options.workers, err);
    if (status == BR_OK) status = add_to_catalogue(&self, &unsteady, err);
    br_file_notes_warn(&unsteady, "these included files changed during the backup", backup->result);
    free(self.files);
    return status;
}
