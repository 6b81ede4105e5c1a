#include "db/rocksdb/follow/feed.h"

#include "base/crypto/checksum.h"
#include "base/text.h"
#include "db/lsm/write_batch.h"
#include "db/rocksdb/follow/log_tail.h"
#include "db/rocksdb/follow/manifest_tail.h"
#include "db/rocksdb/follow/transactions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

typedef struct {
    br_feed base;
    br_path path;
    br_manifest_tail manifests;
    br_log_tail logs;
    br_transactions transactions;
    /* Reading starts at the oldest log, which may hold a prepared transaction. Until `attached`, batches at
     * or before the position are passed over. */
    bool attached;
    /* The checksum of the batch that ends at the position, and its log's number while that log exists. With
     * the checksum, a bookmark tells this history from another that has reached the same sequence number. */
    uint64_t last_checksum, last_log;
    bool must_meet_last;
} rocksdb_feed;

static br_status attach(rocksdb_feed *self, br_error *err) {
    self->attached = true;
    if (!self->must_meet_last) return BR_OK;
    return br_fail_gap(&self->base.gap, BR_GAP_STOPPED, err,
                       "the logs no longer hold the batch that ends at sequence number %" PRIu64,
                       self->base.position);
}

static void note_last_batch(rocksdb_feed *self, const br_plain_batch *batch) {
    self->last_checksum = br_crc64(batch->bytes);
    self->last_log = self->logs.logs.items[0].log.number;
}

static br_status pass_over(rocksdb_feed *self, const br_plain_batch *batch, br_error *err) {
    uint64_t end = batch->sequence + batch->count, next = self->base.position + 1;
    if (batch->count == 0 || end < next) return BR_OK;
    if (end > next || (self->must_meet_last && br_crc64(batch->bytes) != self->last_checksum))
        return br_fail_gap(&self->base.gap, BR_GAP_REPLACED, err,
                           "the logs hold another batch at sequence number %" PRIu64, self->base.position);
    self->must_meet_last = false;
    note_last_batch(self, batch);
    return BR_OK;
}

static br_status fail_skipped(rocksdb_feed *self, uint64_t reached, br_error *err) {
    return br_fail_gap(&self->base.gap, BR_GAP_SKIPPED_WRITES, err,
                       "no log that was read holds sequence numbers %" PRIu64 " to %" PRIu64,
                       self->base.position + 1, reached);
}

static br_status take_record(rocksdb_feed *self, br_slice record, br_buf *records, br_error *err) {
    br_feed *feed = &self->base;
    br_plain_batch batch;
    BR_TRY(br_transactions_resolve(&self->transactions, record, &batch, err));
    if (batch.bytes.size == 0) return BR_OK;
    if (!self->attached && batch.sequence <= feed->position) return pass_over(self, &batch, err);
    if (!self->attached) BR_TRY(attach(self, err));
    if (batch.lacks_prepare)
        return br_fail_gap(&feed->gap, BR_GAP_MISSED_FILE, err,
                           "a transaction was committed whose writes are in no log that was read");
    if (batch.count == 0 && batch.sequence <= feed->position) return BR_OK;
    if (batch.sequence <= feed->position)
        return br_fail_gap(&feed->gap, BR_GAP_REPLACED, err,
                           "its sequence number went back from %" PRIu64 " to %" PRIu64, feed->position,
                           batch.sequence);
    if (batch.sequence > feed->position + 1) return fail_skipped(self, batch.sequence - 1, err);
    feed->position += batch.count;
    br_put_batch(records, feed->position, batch.bytes);
    if (batch.count) note_last_batch(self, &batch);
    return br_buf_check(records, err);
}

static br_status read_logs(rocksdb_feed *self, size_t budget, br_buf *records, br_error *err) {
    BR_TRY(br_log_tail_refresh(&self->logs, err));
    self->base.more = true;
    for (size_t read = 0; self->base.more && read < budget;) {
        br_slice record;
        BR_TRY(br_log_tail_next(&self->logs, &record, &self->base.more, err));
        if (!self->base.more) break;
        BR_TRY(take_record(self, record, records, err));
        read += record.size;
    }
    return BR_OK;
}

/* `flushed` is the MANIFEST's last sequence number from before the logs were measured. */
static br_status check_end(rocksdb_feed *self, uint64_t flushed, bool reopened, br_error *err) {
    if (!self->attached) BR_TRY(attach(self, err));
    if (flushed > self->base.position) return fail_skipped(self, flushed, err);
    if (self->last_log == 0 || self->last_log > self->logs.deleted) return BR_OK;
    self->last_log = 0;
    if (!reopened || self->manifests.manifest.last_sequence >= self->base.position) return BR_OK;
    return br_fail_gap(&self->base.gap, BR_GAP_REPLACED, err,
                       "it was opened again without its writes up to sequence number %" PRIu64,
                       self->base.position);
}

static br_status update_bookmark(rocksdb_feed *self, br_error *err) {
    br_buf *bookmark = &self->base.bookmark;
    const br_manifest_mark *mark = &self->manifests.mark;
    uint64_t members[] = {self->base.position,
                          mark->number,
                          mark->size,
                          mark->fingerprint,
                          self->must_meet_last || self->last_log,
                          self->last_checksum};
    bookmark->size = 0;
    for (size_t i = 0; i < BR_COUNT(members); i++) br_put_varint(bookmark, members[i]);
    return br_buf_check(bookmark, err);
}

static br_status read_bookmark(rocksdb_feed *self, br_slice bookmark, br_error *err) {
    br_decoder in = br_decode(bookmark);
    br_manifest_mark *mark = &self->manifests.mark;
    self->base.position = br_take_varint(&in);
    mark->number = br_take_varint(&in);
    mark->size = br_take_varint(&in);
    mark->fingerprint = br_take_varint(&in);
    self->must_meet_last = br_take_varint(&in);
    self->last_checksum = br_take_varint(&in);
    return in.failed ? br_fail(err, BR_DAMAGED, "the bookmark in its last segment is malformed") : BR_OK;
}

/* The MANIFEST is read again after the logs, since a table may have been ingested between two batches
 * without taking a sequence number. It also explains a skipped number better than the logs can. */
static br_status poll_database(br_feed *feed, size_t budget, br_buf *records, br_error *err) {
    rocksdb_feed *self = (rocksdb_feed *)feed;
    uint64_t manifest_number = self->manifests.mark.number;
    BR_TRY(br_manifest_tail_catch_up(&self->manifests, err));
    uint64_t flushed = self->manifests.manifest.last_sequence;
    br_error log_error;
    br_status status = read_logs(self, budget, records, &log_error);
    BR_TRY(br_manifest_tail_catch_up(&self->manifests, err));
    if (!br_same_file(self->manifests.home.directory, "", AT_FDCWD, self->path.text))
        return br_fail_gap(&feed->gap, BR_GAP_REPLACED, err,
                           "its path leads to another directory, or to none");
    if (status != BR_OK) return (*err = log_error).status;
    /* A database always has a log. If none is open, the next one is yet to be listed. */
    feed->current = !feed->more && self->logs.logs.count;
    if (!feed->more) BR_TRY(check_end(self, flushed, manifest_number != self->manifests.mark.number, err));
    return update_bookmark(self, err);
}

static void destroy(br_feed *feed) {
    rocksdb_feed *self = (rocksdb_feed *)feed;
    br_transactions_free(&self->transactions);
    br_log_tail_free(&self->logs);
    br_manifest_close(&self->manifests.manifest);
    if (self->logs.folder.directory >= 0) close(self->logs.folder.directory);
    if (self->manifests.home.directory >= 0) close(self->manifests.home.directory);
    free(self);
}

static br_status inspect_families(rocksdb_feed *self, const br_rocksdb *database, br_error *err) {
    for (const br_tree *tree = database->trees; tree < database->trees + database->tree_count; tree++) {
        br_slice comparator = tree->family->comparator;
        /* Replaying such batches needs the sizes of the timestamps, which the logs record apart from them. */
        if (memmem(comparator.data, comparator.size, ".u64ts", strlen(".u64ts")))
            return br_fail(err, BR_UNSUPPORTED, "family %s has user timestamps, which cannot be followed",
                           br_quote(tree->family->name).text);
        BR_TRY(br_feed_add_family(&self->base, tree->family->id, tree->family->name, err));
        const char *style = br_family_option(&database->snapshot.options, tree->name, "compaction_style");
        self->manifests.drops_old_tables |= strcmp(style, "kCompactionStyleFIFO") == 0;
    }
    return BR_OK;
}

/* Replaying onto a backup that lacks writes would give states that the database never had. */
static br_status start_at_snapshot(rocksdb_feed *self, const br_rocksdb *database, br_error *err) {
    if (database->snapshot.live && database->unflushed.missing_sequence)
        return br_fail(err, BR_IN_USE,
                       "it has unlogged writes (disableWAL) that may not be in a table yet; its changes can "
                       "be followed once the application has flushed them");
    if (database->snapshot.wals.count == 0) return br_fail(err, BR_IN_USE, "it has no write-ahead log yet");
    self->base.position = database->unflushed.last_sequence;
    self->manifests.mark = br_mark_manifest(&database->snapshot.manifest);
    return BR_OK;
}

static br_status start(rocksdb_feed *self, const br_rocksdb *database, br_slice bookmark, br_error *err) {
    const br_snapshot *snapshot = &database->snapshot;
    if (database->is_backup) return br_fail(err, BR_ARGUMENT, "a backup has no changes to follow");
    if (database->base.engine) return br_fail(err, BR_UNSUPPORTED, "only RocksDB itself can be followed");
    BR_TRY(inspect_families(self, database, err));
    BR_TRY(bookmark.size ? read_bookmark(self, bookmark, err) : start_at_snapshot(self, database, err));
    BR_TRY(br_path_format(&self->path, err, "%s", database->path));
    self->manifests.home.directory = fcntl(snapshot->db_folder.directory, F_DUPFD_CLOEXEC, 0);
    self->logs.folder.directory = fcntl(snapshot->wal_folder.directory, F_DUPFD_CLOEXEC, 0);
    if (self->manifests.home.directory < 0 || self->logs.folder.directory < 0)
        return br_fail_errno(err, "keep its directory open");
    return update_bookmark(self, err);
}

br_status br_rocksdb_feed_open(const br_rocksdb *database, const br_feed_options *options, br_feed **out,
                               br_error *err) {
    static const br_feed_ops ops = {.poll = poll_database, .destroy = destroy};
    *out = NULL;
    rocksdb_feed *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (rocksdb_feed){.base = {.ops = &ops, .engine = "rocksdb"},
                           .manifests = {.home.directory = -1, .gap = &self->base.gap},
                           .logs = {.folder.directory = -1,
                                    .recycled = database->snapshot.recycles_wals,
                                    .max_held = options->max_held,
                                    .gap = &self->base.gap}};
    if (start(self, database, options->bookmark, err) != BR_OK) {
        br_feed_close(&self->base);
        return br_rocksdb_wrap_error(database, err);
    }
    *out = &self->base;
    return BR_OK;
}

static br_status take_write(br_decoder *in, br_write *out, br_error *err) {
    br_operation operation;
    BR_TRY(br_take_operation(in, &operation, err));
    unsigned type = operation.type;
    const char *kind = type == BR_ENTRY_DELETE || type == BR_ENTRY_SINGLE_DELETE ? "delete"
                       : type == BR_ENTRY_RANGE_DELETE                           ? "delete_range"
                       : type == BR_ENTRY_MERGE                                  ? "merge"
                                                                                 : "put";
    *out = (br_write){operation.kind == BR_OPERATION_WRITE ? kind : NULL, operation.family, operation.key,
                      operation.value};
    return BR_OK;
}

const br_batch_format br_rocksdb_batch_format = {BR_BATCH_HEADER_SIZE, true, take_write};
