/* BR runs each job's statement on the restored base, and only then loads the changed keys. A statement that
 * builds keys from rows, such as ADD INDEX, would thus see rows that the cluster had deleted or changed
 * before it ran, and no later change removes what it builds from them. A statement that tests rows could fail
 * on them. A statement that rewrites rows would hide the changed rows, to which BR 8.1 gives an older
 * timestamp. The table of such a statement is therefore "reloaded": jobs of our own empty it before the
 * others run, and the backup takes all of it. */
#include "db/tikv/tidb/history.h"

#include "db/tikv/tidb/jobs.h"

typedef struct {
    const br_tidb_schema *schema;
    br_tidb_schema base; /* With its tables in the order of their ids. */
    int64_t base_version;
    br_tidb_jobs jobs;
    bool *is_whole;   /* For each table of `schema`. */
    bool *is_emptied; /* For each table of `base`. */
    br_tidb_history *out;
    bool out_of_memory;
} planner;

static int compare_tables(const void *a, const void *b) {
    return BR_ORDER(((const br_tidb_table *)a)->id, ((const br_tidb_table *)b)->id);
}

static const br_tidb_table *find_in_base(const planner *self, int64_t id) {
    return BR_SEARCH(&self->base.tables, &(br_tidb_table){.id = id}, compare_tables);
}

/* The index of a table in `schema`, or the count of tables. */
static size_t find_in_schema(const planner *self, int64_t id) {
    size_t at = 0;
    while (at < self->schema->tables.count && self->schema->tables.items[at].id != id) at++;
    return at;
}

static bool base_has(const planner *self, br_range range) {
    return br_ranges_cover(self->base.ranges.items, self->base.ranges.count, range);
}

static bool has_new_range(const planner *self, const br_tidb_table *table) {
    for (size_t i = 0; i < table->range_count; i++)
        if (!base_has(self, self->schema->table_ranges.items[table->first_range + i])) return true;
    return false;
}

/* An exchange is among these also because BR replays it only if both tables are in one database. */
static bool always_reads_rows(int64_t type) {
    return type == BR_JOB_ADD_INDEX || type == BR_JOB_ADD_PRIMARY_KEY || type == BR_JOB_ADD_FOREIGN_KEY ||
           type == BR_JOB_ADD_CHECK || type == BR_JOB_ALTER_CHECK || type == BR_JOB_EXCHANGE_PARTITION ||
           type == BR_JOB_REORGANIZE_PARTITION || type == BR_JOB_ADD_PARTITIONING ||
           type == BR_JOB_REMOVE_PARTITIONING;
}

static bool refuses_null(const json_object *column) {
    enum { NOT_NULL_FLAG = 1 };
    return json_object_get_int64(json_object_object_get(json_object_object_get(column, "type"), "Flag")) &
           NOT_NULL_FLAG;
}

/* A column that was still being made at the base does not count, since the job will fill it again. */
static bool has_same_values(const json_object *old_columns, const json_object *column) {
    enum { STATE_PUBLIC = 5 };
    for (size_t i = 0; i < br_json_length(old_columns); i++) {
        const json_object *old = json_object_array_get_idx(old_columns, i);
        if (json_object_equal(json_object_object_get(old, "id"), json_object_object_get(column, "id")))
            return json_object_get_int(json_object_object_get(old, "state")) == STATE_PUBLIC &&
                   (refuses_null(old) || !refuses_null(column));
    }
    return false;
}

/* To convert a column, TiDB gives it a new id and rewrites every row. To make it NOT NULL, it tests them. */
static bool changes_columns(planner *self, const br_tidb_job *job) {
    const br_tidb_table *before = find_in_base(self, job->table_before);
    if (!before) return false;
    json_object *old = br_json_parse_object(before->json);
    self->out_of_memory |= !old;
    const json_object *table =
        json_object_object_get(json_object_object_get(job->json, "binlog"), "TableInfo");
    const json_object *columns = json_object_object_get(table, "cols");
    bool changes = false;
    for (size_t i = 0; !changes && i < br_json_length(columns); i++)
        changes =
            !has_same_values(json_object_object_get(old, "cols"), json_object_array_get_idx(columns, i));
    json_object_put(old);
    return changes;
}

static void put_name(br_buf *sql, const char *name) {
    br_buf_put(sql, '`');
    for (; *name; name++) {
        if (*name == '`') br_buf_put(sql, '`');
        br_buf_put(sql, (uint8_t)*name);
    }
    br_buf_put(sql, '`');
}

/* BR chooses the jobs of a table by these ids and names, and runs them in the order of their versions. */
static void add_own_job(planner *self, const br_tidb_table *table, br_job_type type, int64_t version,
                        br_slice sql) {
    const br_tidb_database *database = &self->base.databases.items[table->database];
    bool *failed = &self->out_of_memory;
    json_object *job = br_json_push(self->out->jobs, json_object_new_object(), failed);
    br_json_set(job, "type", json_object_new_int((int)type), failed);
    br_json_set(job, "schema_id", json_object_new_int64(database->id), failed);
    br_json_set(job, "table_id", json_object_new_int64(table->id), failed);
    br_json_set(job, "schema_name", br_json_string(database->name), failed);
    br_json_set(job, "query", br_json_text(sql), failed);
    json_object *outcome = br_json_set(job, "binlog", json_object_new_object(), failed);
    br_json_set(outcome, "SchemaVersion", json_object_new_int64(version), failed);
    br_json_set(outcome, "TableInfo", br_json_parse_object(table->json), failed);
}

static void empty_first(planner *self, const br_tidb_table *table) {
    br_buf sql = {0};
    br_buf_append(&sql, br_slice_of("TRUNCATE TABLE "));
    put_name(&sql, self->base.databases.items[table->database].name);
    br_buf_put(&sql, '.');
    put_name(&sql, table->name);
    self->out_of_memory |= sql.failed;
    /* TiDB would refuse to empty a table that a foreign key refers to. */
    add_own_job(self, table, BR_JOB_NONE, self->base_version - 1, br_slice_of("SET foreign_key_checks = 0"));
    add_own_job(self, table, BR_JOB_TRUNCATE_TABLE, self->base_version, br_buf_slice(&sql));
    br_buf_free(&sql);
}

/* Without `always`, a table that has gained no range is left alone: no keys were built for it. */
static void reload(planner *self, int64_t id, bool always) {
    const br_tidb_table *before = find_in_base(self, id);
    /* BR restores system tables under other names, so the statement would empty the target's own. */
    if (!before || self->base.databases.items[before->database].is_system) return;
    bool *is_emptied = &self->is_emptied[before - self->base.tables.items];
    if (*is_emptied) return;
    size_t at = find_in_schema(self, id);
    if (!always && at < self->schema->tables.count && !has_new_range(self, &self->schema->tables.items[at]))
        return;
    *is_emptied = self->is_whole[at] = true;
    empty_first(self, before);
}

/* The target has nothing to recover from, so BR is told to create what the job brought back. */
static void create_instead(planner *self, const br_tidb_job *job) {
    const br_tidb_schema *schema = self->schema;
    bool of_table = job->type == BR_JOB_RECOVER_TABLE;
    br_json_set(job->json, "type",
                json_object_new_int(of_table ? BR_JOB_CREATE_TABLE : BR_JOB_CREATE_DATABASE),
                &self->out_of_memory);
    /* BR ignores this member. It tells our own readers that the database's tables are whole. */
    if (!of_table) br_json_set(job->json, "recovered", json_object_new_boolean(true), &self->out_of_memory);
    for (size_t i = 0; i < schema->tables.count; i++) {
        const br_tidb_table *table = &schema->tables.items[i];
        const br_tidb_table *before = find_in_base(self, table->id);
        self->is_whole[i] |=
            of_table ? table->id == job->table_after
                     : schema->databases.items[table->database].id == job->database ||
                           (before && self->base.databases.items[before->database].id == job->database);
    }
}

static br_status plan_job(planner *self, const br_tidb_job *job, br_error *err) {
    if (job->type == BR_JOB_FLASHBACK_CLUSTER)
        return br_fail(
            err, BR_UNSUPPORTED,
            "FLASHBACK CLUSTER has run since lastbackupts, and cannot be replayed; take a full backup");
    if (job->type == BR_JOB_RECOVER_TABLE || job->type == BR_JOB_RECOVER_DATABASE) create_instead(self, job);
    bool may_read_rows = job->type == BR_JOB_MODIFY_COLUMN || job->type == BR_JOB_SEVERAL_CHANGES;
    if (may_read_rows || always_reads_rows(job->type)) {
        bool always = !may_read_rows || changes_columns(self, job);
        reload(self, job->table_before, always);
        reload(self, job->table_after, always);
    }
    return BR_OK;
}

/* A range that the base lacks may have keys that are older than the base, as an index that was half built. */
static br_status list_whole_ranges(planner *self, br_error *err) {
    const br_tidb_schema *schema = self->schema;
    for (size_t i = 0; i < schema->tables.count; i++) {
        const br_tidb_table *table = &schema->tables.items[i];
        bool is_whole = self->is_whole[i] || !find_in_base(self, table->id);
        for (size_t at = 0; at < table->range_count; at++) {
            br_range range = schema->table_ranges.items[table->first_range + at];
            if ((is_whole || !base_has(self, range)) && !BR_PUSH(&self->out->whole, range))
                return br_fail_memory(err);
        }
    }
    BR_SORT(&self->out->whole, br_compare_starts);
    return BR_OK;
}

static br_status plan(planner *self, br_view *view, uint64_t since, br_error *err) {
    br_view earlier;
    br_view_at(&earlier, view->cluster, since);
    int64_t version;
    BR_TRY(br_tidb_schema_read(&earlier, &self->base, err));
    BR_TRY(br_tidb_schema_version(&earlier, &self->base_version, err));
    BR_TRY(br_tidb_schema_version(view, &version, err));
    if (version != self->base_version)
        BR_TRY(br_tidb_jobs_read(view, self->schema, self->base_version, &self->jobs, err));
    BR_SORT(&self->base.tables, compare_tables);
    /* The spare element is for a table that is gone. */
    self->is_whole = calloc(self->schema->tables.count + 1, sizeof *self->is_whole);
    self->is_emptied = calloc(self->base.tables.count + 1, sizeof *self->is_emptied);
    self->out->jobs = json_object_new_array();
    if (!self->is_whole || !self->is_emptied || !self->out->jobs) return br_fail_memory(err);
    for (size_t i = 0; i < self->jobs.count; i++) BR_TRY(plan_job(self, &self->jobs.items[i], err));
    for (size_t i = 0; i < self->jobs.count; i++)
        br_json_push(self->out->jobs, json_object_get(self->jobs.items[i].json), &self->out_of_memory);
    return self->out_of_memory ? br_fail_memory(err) : list_whole_ranges(self, err);
}

br_status br_tidb_history_read(br_view *view, const br_tidb_schema *schema, uint64_t since,
                               br_tidb_history *out, br_error *err) {
    planner self = {.schema = schema, .out = out};
    br_status status = plan(&self, view, since, err);
    br_tidb_schema_free(&self.base);
    br_tidb_jobs_free(&self.jobs);
    free(self.is_whole);
    free(self.is_emptied);
    return status;
}

void br_tidb_history_free(br_tidb_history *history) {
    json_object_put(history->jobs);
    free(history->whole.items);
}
