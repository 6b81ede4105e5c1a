#include "storage/cloud/upload.h"

#include "base/threads/async.h"
#include "storage/cloud/client/request.h"

#define SMALLEST_PART (8 * BR_MIB)
/* Of S3's 10,000 parts, this many have one size, and the rest double after every PARTS_PER_SIZE. */
enum { EVEN_PARTS = 9000, PARTS_PER_SIZE = 100 };
/* Parts in flight at once: for one upload, and for all uploads to a bucket. */
enum { MAX_PARTS = 4, MAX_PARTS_PER_CLOUD = 16 };

typedef struct cloud_upload cloud_upload;

typedef struct {
    cloud_upload *upload;
    br_async request;
    br_buf bytes;
    br_part part;
} part_upload;

struct cloud_upload {
    br_upload base;
    br_cloud *cloud;
    br_new_object object;
    br_buf filling;
    uint64_t offset;
    unsigned started;
    BR_LIST(br_part_tag) tags; /* Of the parts that are finished. */
    part_upload parts[MAX_PARTS];
    bool committed;
    br_error failure; /* The first failure; every later call repeats it. */

    pthread_mutex_t begin_mutex;
    bool abandoned;
    char key[];
};

/* The first part begins the upload, so that the worker never waits for that. */
static br_status begin_once(cloud_upload *self, br_error *err) {
    const br_cloud_ops *ops = self->cloud->ops;
    BR_TRY(br_mutex_lock(&self->begin_mutex, err));
    br_status status = self->abandoned ? br_fail(err, BR_CANCELLED, "no longer needed") : BR_OK;
    if (status == BR_OK && ops->begin && !self->object.upload_id)
        status = ops->begin(self->cloud, &self->object, err);
    pthread_mutex_unlock(&self->begin_mutex);
    return status;
}

static br_status send_part(void *context, br_error *err) {
    part_upload *self = context;
    br_cloud *cloud = self->upload->cloud;
    cloud->parts_in_flight++;
    br_status status = begin_once(self->upload, err);
    if (status == BR_OK) status = cloud->ops->put_part(cloud, &self->upload->object, &self->part, err);
    br_buf_free(&self->bytes);
    cloud->parts_in_flight--;
    return status;
}

static size_t in_flight(const cloud_upload *self) {
    return self->started - self->tags.count;
}

static br_status await_oldest(cloud_upload *self, br_error *err) {
    part_upload *oldest = &self->parts[self->tags.count % MAX_PARTS];
    BR_TRY(br_async_wait(&oldest->request, err));
    return BR_PUSH(&self->tags, oldest->part.tag) ? BR_OK : br_fail_memory(err);
}

static br_status start_part(cloud_upload *self, bool last, br_error *err) {
    while (in_flight(self) >= BR_MIN(self->cloud->ops->parts_at_once, MAX_PARTS))
        BR_TRY(await_oldest(self, err));
    bool crowded = self->cloud->parts_in_flight >= MAX_PARTS_PER_CLOUD;
    part_upload *next = &self->parts[self->started++ % MAX_PARTS];
    *next = (part_upload){.upload = self,
                          .bytes = self->filling,
                          .part = {self->started, self->offset, br_buf_slice(&self->filling), last, {""}}};
    self->offset += self->filling.size;
    self->filling = (br_buf){0};
    BR_TRY(br_async_start(&next->request, send_part, next, err));
    while (in_flight(self) && (last || crowded)) BR_TRY(await_oldest(self, err));
    return BR_OK;
}

/* Cloudflare R2 wants all parts but the last to have one size. So parts grow only in an object that is over
 * 70 GiB and larger than its `expected_size`. */
static size_t next_part_size(const cloud_upload *self) {
    size_t even = BR_MAX(SMALLEST_PART, (self->base.expected_size / EVEN_PARTS / BR_MIB + 1) * BR_MIB);
    if (self->started < EVEN_PARTS) return even;
    return even << BR_MIN((self->started - EVEN_PARTS) / PARTS_PER_SIZE + 1, 9);
}

static br_status buffer_bytes(cloud_upload *self, br_slice bytes, br_error *err) {
    while (bytes.size) {
        size_t part_size = next_part_size(self);
        /* A full part waits for the next byte, since only then is it known not to be the last. */
        if (self->filling.size == part_size) {
            BR_TRY(start_part(self, false, err));
            continue;
        }
        size_t room = part_size - self->filling.size, size = BR_MIN(bytes.size, room);
        if (self->started || self->filling.size) br_buf_reserve(&self->filling, room);
        br_buf_append(&self->filling, (br_slice){bytes.data, size});
        BR_TRY(br_buf_check(&self->filling, err));
        bytes = (br_slice){bytes.data + size, bytes.size - size};
    }
    return BR_OK;
}

static br_status wrap_failure(cloud_upload *self, br_error *err) {
    const char *scheme = self->cloud->ops->scheme, *bucket = self->cloud->bucket;
    *err = self->failure;
    if (err->status == BR_EXISTS)
        return br_fail(err, BR_EXISTS, "%s://%s/%s already exists", scheme, bucket, self->key);
    if (err->status == BR_NOT_FOUND) err->status = BR_IO; /* Somebody has aborted the upload. */
    return br_wrap(err, "write %s://%s/%s", scheme, bucket, self->key);
}

static br_status upload_write(br_sink *sink, br_slice bytes, br_error *err) {
    cloud_upload *self = (cloud_upload *)sink;
    if (self->failure.status == BR_OK) self->failure.status = buffer_bytes(self, bytes, &self->failure);
    return self->failure.status == BR_OK ? BR_OK : wrap_failure(self, err);
}

static br_status send_rest(cloud_upload *self, br_error *err) {
    br_cloud *cloud = self->cloud;
    if (self->started == 0) return cloud->ops->put(cloud, &self->object, br_buf_slice(&self->filling), err);
    BR_TRY(start_part(self, true, err));
    if (!cloud->ops->finish) return BR_OK;
    return cloud->ops->finish(cloud, &self->object, self->tags.items, self->tags.count, err);
}

/* After a lost reply, the retry fails against our own object. The object's metadata says who wrote it. */
static br_status check_writer(cloud_upload *self, br_error *failure) {
    const br_cloud_ops *ops = self->cloud->ops;
    br_request request = {0};
    br_error problem;
    ops->prepare_read(self->cloud, &request, "HEAD", self->key);
    br_status status = br_request_send(self->cloud, &request, &problem);
    if (status == BR_OK) {
        const char *writer = br_either(br_parameter(&request.reply.headers, ops->writer_field),
                                       br_document_get(&request.document, ops->writer_field));
        failure->status = writer && strcmp(writer, self->object.writer.text) == 0 ? BR_OK : BR_EXISTS;
    } else if (failure->status == BR_EXISTS) {
        *failure = problem;
    }
    br_request_close(&request);
    return failure->status;
}

static br_status upload_commit(br_upload *upload, br_error *err) {
    cloud_upload *self = (cloud_upload *)upload;
    if (self->failure.status != BR_OK) return wrap_failure(self, err);
    br_status status = self->failure.status = send_rest(self, &self->failure);
    if (status == BR_EXISTS || status == BR_NOT_FOUND || status == BR_DENIED || status == BR_IO ||
        status == BR_LOCKED || status == BR_CONFLICT)
        status = check_writer(self, &self->failure);
    self->committed = status == BR_OK;
    return self->committed ? BR_OK : wrap_failure(self, err);
}

static br_status abort_upload(void *context, br_error *err) {
    cloud_upload *self = context;
    return self->cloud->ops->abort(self->cloud, &self->object, err);
}

/* Waits for `begin` to end: cutting it off would leave an upload that cannot be aborted, lacking its id. */
static void await_begin(cloud_upload *self) {
    if (!br_mutex_lock_within(&self->begin_mutex, BR_CLEANUP_SECONDS)) return;
    self->abandoned = true;
    pthread_mutex_unlock(&self->begin_mutex);
}

static void upload_destroy(br_upload *upload) {
    cloud_upload *self = (cloud_upload *)upload;
    await_begin(self);
    for (size_t i = 0; i < MAX_PARTS; i++) br_async_cancel(&self->parts[i].request);
    for (size_t i = 0; i < MAX_PARTS; i++) {
        br_async_stop(&self->parts[i].request);
        br_buf_free(&self->parts[i].bytes);
    }
    if (!self->committed && self->object.upload_id) br_async_clean_up(abort_upload, self);
    br_cloud_release(self->cloud);
    br_buf_free(&self->filling);
    free(self->object.upload_id);
    free(self->tags.items);
    free(self);
}

br_status br_cloud_create(br_cloud *cloud, const char *key, br_upload **out, br_error *err) {
    *out = NULL;
    br_nonce writer;
    BR_TRY(br_nonce_new(&writer, err));
    cloud_upload *self = malloc(sizeof *self + strlen(key) + 1);
    if (!self) return br_fail_memory(err);
    *self =
        (cloud_upload){.base = {.sink = {upload_write}, .commit = upload_commit, .destroy = upload_destroy},
                       .cloud = br_cloud_retain(cloud),
                       .object = {.key = self->key, .writer = writer},
                       .begin_mutex = PTHREAD_MUTEX_INITIALIZER};
    memcpy(self->key, key, strlen(key) + 1);
    *out = &self->base;
    return BR_OK;
}
