#include "db/rocksdb/wal_replay.h"

#include "db/lsm/write_batch.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#define FEW_WRITES_BYTES (32 * BR_MIB)
/* For the writes of all families together. */
#define MEMORY_LIMIT (128 * BR_MIB)
/* The temporary directory may share its disk with the live database, which a full disk would stop. */
#define LEAST_FREE_SPACE (4 * MEMORY_LIMIT)

/* The writes of a two-phase transaction, set aside until its commit. */
typedef struct {
    br_buf name, operations;
} prepared_transaction;

typedef struct {
    const br_manifest *manifest;
    br_replay_purpose purpose;
    bool wals_elsewhere;
    br_unflushed *out;
    uint64_t wal_number;
    uint64_t sequence;         /* For the next write. */
    uint64_t expected;         /* What the next batch starts at if none is missing; 0 before the first. */
    uint64_t previous;         /* What the last batch with writes started at. */
    uint64_t torn_wal;         /* The WAL before this batch, if it went on after its last whole record. */
    uint64_t last_written_wal; /* The WAL of the last batch with writes. */
    uint64_t kept_bytes;
    uint64_t memory; /* Of the writes since the last spill. */
    BR_LIST(prepared_transaction) transactions;
} replay;

static br_status spill(br_unflushed *out, br_error *err) {
    if (!out->spill_file) {
        const char *directory = getenv("TMPDIR");
        out->spill_file = malloc(sizeof *out->spill_file);
        if (!out->spill_file) return br_fail_memory(err);
        BR_TRY(br_spill_open(out->spill_file, directory && *directory ? directory : "/tmp", err));
    }
    struct statvfs disk;
    if (fstatvfs(out->spill_file->fd, &disk) == 0 &&
        (uint64_t)disk.f_bavail * disk.f_frsize < LEAST_FREE_SPACE)
        return br_fail(err, BR_IO, "%s is nearly full; set TMPDIR to a directory with room for the pairs",
                       out->spill_file->directory.text);
    return br_memtables_spill(out->memtables, out->memtable_count, out->spill_file, err);
}

/* A backup that takes more memory is better than none, so a disk that fails only ends the spilling. */
static br_status make_room(replay *self, size_t cost, br_error *err) {
    br_unflushed *out = self->out;
    if (self->memory && self->memory + cost > MEMORY_LIMIT && out->spill_error.status == BR_OK) {
        br_error cause;
        br_status status = spill(out, &cause);
        if (status != BR_OK && status != BR_IO) return (*err = cause).status;
        if (status == BR_IO) out->spill_error = cause;
        self->memory = 0;
    }
    self->memory += cost;
    return BR_OK;
}

static br_status keep_write(replay *self, const br_operation *write, br_error *err) {
    uint64_t sequence = self->sequence++;
    /* Flushed writes are skipped by WAL number, never by sequence, so that no merge is applied twice. */
    const br_family_state *family = br_manifest_family(self->manifest, write->family);
    if (!family || family->dropped || self->wal_number < family->log_number) return BR_OK;
    if (self->wals_elsewhere && self->out->scan_error.status == BR_OK && sequence <= family->flushed_sequence)
        return br_fail(err, BR_CORRUPT,
                       "it has writes from before the last flush, so it is another database's log. Check "
                       "{option:wal_dir}");

    size_t index = (size_t)(family - self->manifest->families.items);
    br_entry entry = {write->key, write->value, br_tag(sequence, write->type)};
    BR_TRY(br_write_count_add(&self->out->counts[index], entry, err));
    /* The estimate of a family's entries needs its range deletions. */
    if (self->purpose == BR_ONLY_CHECK_WRITES && write->type != BR_ENTRY_RANGE_DELETE) return BR_OK;
    self->kept_bytes += sizeof entry + entry.key.size + entry.value.size;
    if (self->purpose == BR_KEEP_FEW_WRITES && self->kept_bytes > FEW_WRITES_BYTES)
        return br_fail(err, BR_IN_USE, "it has many writes that are not flushed yet");
    BR_TRY(make_room(self, br_memtable_cost(entry), err));
    return br_memtable_add(&self->out->memtables[index], entry, err);
}

static br_status save_prepared(replay *self, br_slice name, br_slice operations, br_error *err) {
    if (!BR_PUSH(&self->transactions, (prepared_transaction){0})) return br_fail_memory(err);
    prepared_transaction *transaction = &self->transactions.items[self->transactions.count - 1];
    br_buf_append(&transaction->name, name);
    br_buf_append(&transaction->operations, operations);
    BR_TRY(br_buf_check(&transaction->name, err));
    return br_buf_check(&transaction->operations, err);
}

static void remove_prepared(replay *self, prepared_transaction *transaction) {
    br_buf_free(&transaction->name);
    br_buf_free(&transaction->operations);
    *transaction = self->transactions.items[--self->transactions.count];
}

/* Commits or rolls back a transaction. If no WAL holds its prepare, it has already been flushed. */
static br_status resolve_prepared(replay *self, br_slice name, bool commit, br_error *err) {
    for (size_t i = 0; i < self->transactions.count; i++) {
        prepared_transaction *transaction = &self->transactions.items[i];
        if (br_compare(br_buf_slice(&transaction->name), name) != 0) continue;
        for (br_decoder in = br_decode(br_buf_slice(&transaction->operations)); commit && in.left;) {
            br_operation operation;
            BR_TRY(br_take_operation(&in, &operation, err));
            if (operation.kind == BR_OPERATION_WRITE) BR_TRY(keep_write(self, &operation, err));
        }
        remove_prepared(self, transaction);
        break;
    }
    return BR_OK;
}

/* These transactions write to tables before they commit, and only librocksdb can tell which committed. */
static void refuse_early_writes(replay *self) {
    br_error_set(&self->out->scan_error, BR_UNSUPPORTED,
                 "it uses write-prepared or write-unprepared transactions, which a scan cannot follow");
    self->purpose = BR_ONLY_CHECK_WRITES;
}

static br_status apply_operations(replay *self, br_decoder in, uint32_t stated_writes, br_error *err) {
    const uint8_t *preparing = NULL;
    uint64_t writes = 0;
    while (in.left) {
        const uint8_t *start = in.at;
        br_operation operation;
        BR_TRY(br_take_operation(&in, &operation, err));
        if (operation.kind == BR_OPERATION_BEGIN_EARLY_WRITES) {
            refuse_early_writes(self);
            preparing = in.at;
        } else if (operation.kind == BR_OPERATION_WRITE) {
            writes++;
            if (!preparing) BR_TRY(keep_write(self, &operation, err));
        } else if (operation.kind == BR_OPERATION_BEGIN_PREPARE) {
            preparing = in.at;
        } else if (operation.kind == BR_OPERATION_END_PREPARE) {
            if (!preparing) return br_fail(err, BR_CORRUPT, "a transaction is prepared without a beginning");
            BR_TRY(
                save_prepared(self, operation.key, (br_slice){preparing, (size_t)(start - preparing)}, err));
            preparing = NULL;
        } else if (operation.kind != BR_OPERATION_NOTHING) {
            BR_TRY(resolve_prepared(self, operation.key, operation.kind == BR_OPERATION_COMMIT, err));
        }
    }
    if (writes == stated_writes && !preparing) return BR_OK;
    return br_fail(err, BR_CORRUPT, "a write batch does not hold the %" PRIu32 " writes it states",
                   stated_writes);
}

/* Returns the lowest sequence number in [first, end) that no ingested table accounts for, or 0. Both
 * ingestion and the writes that the backup will lack use up numbers without a WAL record. */
static uint64_t find_missing(const replay *self, uint64_t first, uint64_t end) {
    for (uint64_t sequence = first; sequence < end; sequence++)
        if (!BR_SEARCH(&self->manifest->ingested_sequences, &sequence, br_compare_numbers)) return sequence;
    return 0;
}

static br_status apply_batch(replay *self, br_slice batch, br_error *err) {
    br_decoder in = br_decode(batch);
    uint64_t first = self->sequence = br_take64(&in);
    uint32_t stated_writes = br_take32(&in);
    if (in.failed || first >> 56) return br_fail(err, BR_CORRUPT, "a write batch is malformed");
    uint64_t expected = self->expected ? self->expected : self->manifest->last_sequence + 1;
    /* Crash recovery drops a torn record and carries on from there. Otherwise, writes are lost. */
    if (self->torn_wal && find_missing(self, expected, first))
        return br_fail(err, BR_CORRUPT, "writes are missing before it, since %s is cut short",
                       br_name_file(BR_WAL_FILE, self->torn_wal).text);
    self->torn_wal = 0;

    BR_TRY(apply_operations(self, in, stated_writes, err));
    if (self->sequence == first) return BR_OK;
    if (self->out->scan_error.status != BR_OK) {
        self->out->last_sequence = BR_MAX(self->out->last_sequence, first);
        self->expected = self->sequence;
        return BR_OK;
    }
    if (first <= self->previous && self->expected)
        return br_fail(err, BR_CORRUPT,
                       "its sequence numbers run backwards, so it may be another database's log");
    /* Sequences overlap only in write-prepared mode, where a whole batch takes one number. */
    if (first < self->expected) refuse_early_writes(self);
    if (!self->out->missing_sequence) self->out->missing_sequence = find_missing(self, expected, first);
    self->previous = first;
    self->last_written_wal = self->wal_number;
    self->expected = self->sequence;
    self->out->last_sequence = BR_MAX(self->out->last_sequence, self->sequence - 1);
    return BR_OK;
}

static br_status replay_log(replay *self, br_held_wal *wal, br_log *log, br_error *err) {
    self->wal_number = log->number;
    for (bool found = true; found;) {
        br_slice batch;
        BR_TRY(br_log_next(log, &batch, &found, err));
        if (found) BR_TRY(apply_batch(self, batch, err));
        wal->has_batches |= found;
    }
    if (log->torn) self->out->torn = true;
    /* Zeros at the end may have been records too. */
    if (log->torn || (!log->recycled && log->offset < log->file->size)) self->torn_wal = log->number;
    log->file->size = log->offset;
    return BR_OK;
}

/* No later batch shows what is missing at the end of the logs, but the tables that were flushed since do. */
static void check_end(replay *self) {
    const br_manifest *manifest = self->manifest;
    if (self->torn_wal &&
        find_missing(self, self->expected ? self->expected : 1, manifest->last_sequence + 1))
        self->out->cut_wal = self->torn_wal;
    if (!self->expected || self->out->missing_sequence || self->out->scan_error.status != BR_OK) return;
    uint64_t flushed = 0, oldest_log = UINT64_MAX;
    for (size_t i = 0; i < manifest->families.count; i++) {
        const br_family_state *family = &manifest->families.items[i];
        flushed = BR_MAX(flushed, family->flushed_sequence);
        if (!family->dropped) oldest_log = BR_MIN(oldest_log, family->log_number);
    }
    if (self->last_written_wal >= BR_MAX(oldest_log, manifest->min_log_to_keep))
        self->out->missing_sequence = find_missing(self, self->expected, flushed + 1);
}

br_status br_replay_wals(br_snapshot *snapshot, br_replay_purpose purpose, br_unflushed *out, br_error *err) {
    const br_manifest *manifest = &snapshot->manifest;
    out->memtables = calloc(manifest->families.count, sizeof *out->memtables);
    out->counts = calloc(manifest->families.count, sizeof *out->counts);
    if (!out->memtables || !out->counts) return br_fail_memory(err);
    out->memtable_count = manifest->families.count;
    out->last_sequence = manifest->last_sequence;

    replay self = {
        .manifest = manifest, .purpose = purpose, .wals_elsewhere = snapshot->wals_elsewhere, .out = out};
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < snapshot->wals.count; i++) {
        br_held_wal *wal = &snapshot->wals.items[i];
        br_log log = {.file = wal->file, .number = wal->number, .recycled = snapshot->recycles_wals};
        status = replay_log(&self, wal, &log, err);
        br_log_free(&log);
        if (status == BR_OK) continue;
        snapshot->damaged_wal = wal->number;
        br_error_prefix(err, "%s", br_name_file(BR_WAL_FILE, wal->number).text);
    }
    check_end(&self);
    out->undecided = self.transactions.count;
    while (self.transactions.count) remove_prepared(&self, self.transactions.items);
    free(self.transactions.items);
    if (purpose == BR_ONLY_CHECK_WRITES)
        br_error_set(&out->scan_error, BR_ARGUMENT,
                     "it was opened only to copy its files, so it cannot be scanned");
    return status == BR_OK ? br_memtables_sort(out->memtables, out->memtable_count, err) : status;
}

void br_unflushed_free(br_unflushed *unflushed) {
    for (size_t i = 0; i < unflushed->memtable_count; i++) {
        br_memtable_free(&unflushed->memtables[i]);
        br_write_count_free(&unflushed->counts[i]);
    }
    if (unflushed->spill_file) br_spill_close(unflushed->spill_file);
    free(unflushed->spill_file);
    free(unflushed->counts);
    free(unflushed->memtables);
    *unflushed = (br_unflushed){0};
}
