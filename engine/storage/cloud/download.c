#include "storage/cloud/download.h"

#include "base/threads/async.h"
#include "storage/cloud/client/request.h"

#include <inttypes.h>

/* An object up to this size arrives whole when it is opened. */
#define SMALL_OBJECT (64 * BR_KIB)
/* A table is opened by several small reads, backwards from its end. One request serves them all. */
#define TAIL (256 * BR_KIB)
/* Chunks are as large as what has been read in order so far, within these bounds. */
#define SMALLEST_CHUNK (128 * BR_KIB)
#define LARGEST_CHUNK (4 * BR_MIB)
/* Whoever reads an object's tail and then its start is scanning a table, so chunks begin at this size. */
#define FIRST_TABLE_CHUNK BR_MIB
/* For all open files together. */
#define READ_AHEAD_LIMIT (128 * BR_MIB)
enum { CHUNKS = 4 };

static atomic_size_t read_ahead;

typedef struct cloud_file cloud_file;

typedef struct {
    cloud_file *file;
    br_async request;
    uint64_t offset;
    size_t size;
    uint8_t bytes[];
} chunk;

struct cloud_file {
    br_file base;
    br_cloud *cloud;
    br_range_read first; /* The read that opened the object. Its bytes are kept only if they are all of it. */

    pthread_mutex_t mutex; /* Guards what follows. A reader that finds it taken fetches directly. */
    uint64_t last_offset, last_end, sequential;
    bool began_at_tail;
    chunk *chunks[CHUNKS]; /* They follow each other in the object. */
    size_t count;
    char key[];
};

static br_status get(cloud_file *self, br_range_read *range, br_error *err) {
    br_request request = {.range = range};
    self->cloud->ops->prepare_read(self->cloud, &request, "GET", self->key);
    return br_request_finish(self->cloud, &request, err);
}

static br_status fetch(cloud_file *self, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    br_range_read range = {.offset = offset, .size = size, .out = out};
    memcpy(range.version, self->first.version, sizeof range.version);
    BR_TRY(get(self, &range, err));
    if (range.received == size) return BR_OK;
    return br_fail(err, BR_CORRUPT, "it was cut short while it was read, before offset %" PRIu64,
                   offset + size);
}

static br_status fetch_chunk(void *context, br_error *err) {
    chunk *self = context;
    return fetch(self->file, self->offset, self->size, self->bytes, err);
}

static uint64_t end_of(const chunk *self) {
    return self->offset + self->size;
}

static void drop_chunks_before(cloud_file *self, uint64_t offset) {
    for (size_t i = 0; i < self->count && end_of(self->chunks[i]) <= offset; i++)
        br_async_cancel(&self->chunks[i]->request);
    while (self->count && end_of(self->chunks[0]) <= offset) {
        br_async_stop(&self->chunks[0]->request);
        read_ahead -= self->chunks[0]->size;
        free(self->chunks[0]);
        memmove(self->chunks, self->chunks + 1, --self->count * sizeof *self->chunks);
    }
}

/* Without memory or threads to spare, reading only gets slower. */
static bool add_chunk(cloud_file *self, uint64_t offset, size_t size) {
    size = BR_MIN(size, self->base.size - offset);
    if (self->count == CHUNKS || size == 0 || read_ahead + size > READ_AHEAD_LIMIT) return false;
    chunk *next = malloc(sizeof *next + size);
    if (!next) return false;
    *next = (chunk){.file = self, .offset = offset, .size = size};
    br_error ignored;
    if (br_async_start(&next->request, fetch_chunk, next, &ignored) != BR_OK) {
        free(next);
        return false;
    }
    read_ahead += size;
    self->chunks[self->count++] = next;
    return true;
}

/* A read that starts within the one before it, or at its end, counts as in order. */
static void plan_ahead(cloud_file *self, uint64_t offset, uint64_t end) {
    bool in_order = offset >= self->last_offset && offset <= self->last_end && end > self->last_end;
    bool prefetched =
        self->count && offset >= self->chunks[0]->offset && offset < end_of(self->chunks[self->count - 1]);
    if (in_order)
        self->sequential += end - self->last_end;
    else if (!prefetched)
        self->sequential = 0;
    drop_chunks_before(self, in_order || prefetched ? offset : UINT64_MAX);
    if (self->last_end == 0 && end == self->base.size && end - offset < TAIL) {
        self->began_at_tail = true;
        add_chunk(self, end - BR_MIN(end, TAIL), TAIL);
    } else if (self->began_at_tail && offset == 0 && !prefetched) {
        self->began_at_tail = false;
        self->sequential = FIRST_TABLE_CHUNK;
        add_chunk(self, 0, FIRST_TABLE_CHUNK);
    }
    self->last_offset = offset;
    self->last_end = end;
    while (self->sequential >= SMALLEST_CHUNK &&
           add_chunk(self, self->count ? end_of(self->chunks[self->count - 1]) : end,
                     BR_MIN(self->sequential, LARGEST_CHUNK)))
        continue;
}

static br_status read_through_chunks(cloud_file *self, uint64_t offset, size_t size, uint8_t *out,
                                     br_error *err) {
    uint64_t at = offset, end = offset + size;
    for (size_t i = 0; i < self->count && self->chunks[i]->offset < end; i++) {
        chunk *next = self->chunks[i];
        if (at < next->offset) {
            BR_TRY(fetch(self, at, next->offset - at, out + (at - offset), err));
            at = next->offset;
        }
        BR_TRY(br_async_wait(&next->request, err));
        size_t shared = BR_MIN(end, end_of(next)) - at;
        memcpy(out + (at - offset), next->bytes + (at - next->offset), shared);
        at += shared;
    }
    return at < end ? fetch(self, at, end - at, out + (at - offset), err) : BR_OK;
}

static br_status file_read(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    cloud_file *self = (cloud_file *)file;
    if (size == 0) return BR_OK;
    if (offset > file->size || size > file->size - offset)
        return br_fail(err, BR_CORRUPT, "it ends before offset %" PRIu64, offset + size);
    if (self->first.out) {
        memcpy(out, self->first.out + offset, size);
        return BR_OK;
    }
    if (pthread_mutex_trylock(&self->mutex) != 0) return fetch(self, offset, size, out, err);
    plan_ahead(self, offset, offset + size);
    br_status status = read_through_chunks(self, offset, size, out, err);
    if (status != BR_OK) drop_chunks_before(self, UINT64_MAX);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static void file_destroy(br_file *file) {
    cloud_file *self = (cloud_file *)file;
    drop_chunks_before(self, UINT64_MAX);
    br_cloud_release(self->cloud);
    free(self->first.out);
    free(self);
}

br_status br_cloud_open_object(br_cloud *cloud, const char *key, br_file **out, br_error *err) {
    static const br_file_ops ops = {file_read, file_destroy};
    *out = NULL;
    cloud_file *self = malloc(sizeof *self + strlen(key) + 1);
    if (!self) return br_fail_memory(err);
    *self = (cloud_file){.base.ops = &ops,
                         .cloud = br_cloud_retain(cloud),
                         .first = {.size = SMALL_OBJECT, .out = malloc(SMALL_OBJECT)},
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    memcpy(self->key, key, strlen(key) + 1);
    /* Unlike HEAD, a GET that is refused says why. */
    if ((self->first.out ? get(self, &self->first, err) : br_fail_memory(err)) != BR_OK) {
        file_destroy(&self->base);
        return br_wrap(err, "open %s://%s/%s", cloud->ops->scheme, cloud->bucket, key);
    }
    self->base.size = self->first.object_size;
    if (self->first.received < self->base.size) {
        free(self->first.out);
        self->first.out = NULL;
    }
    *out = &self->base;
    return BR_OK;
}
