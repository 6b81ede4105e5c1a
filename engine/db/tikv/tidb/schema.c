#include "db/tikv/tidb/schema.h"

#include "base/text.h"
#include "db/tikv/tidb/definition.h"
#include "db/tikv/tidb/row.h"
#include "format/br/tikv_encoding.h"

#include <inttypes.h>

enum { HASH_ENTRY = 'h', POLICY_IN_JSON = 0, SETTING_NAME = 1, SETTING_VALUE = 2 };

typedef struct {
    int64_t table;
    br_counter_kind kind;
    int64_t value;
} counter;

typedef struct {
    int64_t database;
    const char *json;
} stored_table;

typedef struct {
    br_view *view;
    br_tidb_schema *schema;
    BR_LIST(counter) counters;
    BR_LIST(stored_table) tables;
    br_arena scratch;
    br_buf hash, field; /* Of the record at hand, each followed by a NUL. */
} reader;

/* Whether `text` is `label` and then a number. */
static bool parse_number(const char *text, const char *label, int64_t *out) {
    if (strncmp(text, label, strlen(label)) != 0) return false;
    char *end;
    *out = strtoll(text + strlen(label), &end, 10);
    return end != text + strlen(label) && !*end;
}

static const char *text_of(const br_buf *buf) {
    return (const char *)buf->data;
}

static br_status add_database(reader *self, br_pair record, br_error *err) {
    br_tidb_schema *schema = self->schema;
    const char *json = br_arena_text(&self->scratch, record.value);
    BR_TRY(br_arena_check(&self->scratch, err));
    br_definition definition;
    BR_TRY(br_definition_parse(json, &definition, err));
    br_status status = BR_OK;
    if (definition.is_public && !br_database_is_transient(&definition)) {
        br_slice key =
            br_arena_copy(&schema->strings, record.key); /* With its NUL, the copy is also the next key. */
        br_tidb_database database = {.id = definition.id,
                                     .name = br_arena_text(&schema->strings, br_slice_of(definition.name)),
                                     .marker = {key, {key.data, key.size + 1}}};
        database.is_system = br_database_prepare(
            &definition, !br_cluster_has_release(self->view->cluster, 0, BR_TIKV_RELEASE(8, 0, 0)));
        status = br_definition_print(&definition, &schema->strings, &database.json, err);
        if (status == BR_OK && !BR_PUSH(&schema->databases, database)) status = br_fail_memory(err);
    }
    br_definition_free(&definition);
    return status;
}

static br_status add_policy(reader *self, br_slice value, br_error *err) {
    br_decoder in = br_decode(value);
    if (br_take8(&in) != POLICY_IN_JSON || in.failed)
        return br_fail(err, BR_UNSUPPORTED, "a placement policy is in a form that brlua does not know");
    br_slice json = br_arena_copy(&self->schema->strings, br_take(&in, in.left));
    return BR_PUSH(&self->schema->policies, json) ? BR_OK : br_fail_memory(err);
}

static br_status add_counter(reader *self, br_slice value, br_error *err) {
    static const char *const labels[BR_COUNTER_KINDS] = {[BR_ROW_ID] = "TID:",
                                                         [BR_AUTO_INCREMENT] = "IID:",
                                                         [BR_AUTO_RANDOM] = "TARID:",
                                                         [BR_SEQUENCE] = "SID:"};
    for (counter found = {0}; found.kind < BR_COUNTER_KINDS; found.kind++) {
        if (!parse_number(text_of(&self->field), labels[found.kind], &found.table)) continue;
        const char *text = br_arena_text(&self->scratch, value);
        BR_TRY(br_arena_check(&self->scratch, err));
        if (!parse_number(text, "", &found.value))
            return br_fail(err, BR_CORRUPT, "TiDB's counter %s is %s, which is no number",
                           text_of(&self->field), br_quote(value).text);
        if (!BR_PUSH(&self->counters, found)) return br_fail_memory(err);
    }
    return BR_OK;
}

/* Decodes a record's key into `hash` and `field`. False if the record is not an entry of a hash. */
static bool split_key(reader *self, br_slice key) {
    br_decoder in = br_decode(key);
    self->hash.size = self->field.size = 0;
    br_take(&in, strlen(BR_TIDB_RECORDS));
    br_take_memcomparable(&in, &self->hash);
    bool is_entry = br_take_big64(&in) == HASH_ENTRY;
    br_take_memcomparable(&in, &self->field);
    br_buf_put(&self->hash, 0);
    br_buf_put(&self->field, 0);
    return is_entry && !in.failed;
}

static br_status take_record(void *context, br_pair record, br_error *err) {
    reader *self = context;
    if (!split_key(self, record.key)) return BR_OK;
    BR_TRY(br_buf_check(&self->hash, err));
    BR_TRY(br_buf_check(&self->field, err));
    const char *hash = text_of(&self->hash), *field = text_of(&self->field);
    int64_t database, id;
    if (strcmp(hash, "Policies") == 0) return add_policy(self, record.value, err);
    if (strcmp(hash, "DBs") == 0) return add_database(self, record, err);
    if (!parse_number(hash, "DB:", &database)) return BR_OK;
    if (!parse_number(field, "Table:", &id)) return add_counter(self, record.value, err);
    if (!BR_PUSH(&self->tables, (stored_table){database, br_arena_text(&self->scratch, record.value)}))
        return br_fail_memory(err);
    return br_arena_check(&self->scratch, err);
}

static int compare_databases(const void *a, const void *b) {
    return BR_ORDER(((const br_tidb_database *)a)->id, ((const br_tidb_database *)b)->id);
}

static int compare_counters(const void *left, const void *right) {
    const counter *a = left, *b = right;
    return a->table == b->table ? BR_ORDER(a->kind, b->kind) : BR_ORDER(a->table, b->table);
}

/* A table that has moved may keep a counter under its old database, so the largest of any counts. */
static int64_t find_counter(const reader *self, int64_t table, br_counter_kind kind) {
    const counter wanted = {table, kind, 0}, *all = self->counters.items;
    size_t count = self->counters.count;
    const counter *found = BR_SEARCH(&self->counters, &wanted, compare_counters);
    if (!found) return 0;
    while (found > all && compare_counters(found - 1, &wanted) == 0) found--;
    int64_t largest = found->value;
    for (; found < all + count && compare_counters(found, &wanted) == 0; found++)
        largest = BR_MAX(largest, found->value);
    return largest;
}

static br_status add_table(reader *self, br_tidb_database *database, br_definition *definition,
                           br_error *err) {
    br_tidb_schema *schema = self->schema;
    int64_t counters[BR_COUNTER_KINDS];
    for (br_counter_kind kind = 0; kind < BR_COUNTER_KINDS; kind++)
        counters[kind] = find_counter(self, definition->id, kind);
    BR_TRY(br_table_prepare(definition, counters, err));
    br_tidb_table table = {.id = definition->id,
                           .database = (size_t)(database - schema->databases.items),
                           .name = br_arena_text(&schema->strings, br_slice_of(definition->name)),
                           .first_range = schema->table_ranges.count};
    BR_TRY(br_definition_print(definition, &schema->strings, &table.json, err));
    BR_TRY(br_table_ranges(definition, &schema->strings, &schema->table_ranges, err));
    table.range_count = schema->table_ranges.count - table.first_range;
    database->has_tables = true;
    return BR_PUSH(&schema->tables, table) ? BR_OK : br_fail_memory(err);
}

static br_status add_tables(reader *self, br_error *err) {
    br_tidb_schema *schema = self->schema;
    BR_SORT(&schema->databases, compare_databases);
    BR_SORT(&self->counters, compare_counters);
    for (size_t i = 0; i < self->tables.count; i++) {
        br_tidb_database wanted = {.id = self->tables.items[i].database};
        br_tidb_database *database = BR_SEARCH(&schema->databases, &wanted, compare_databases);
        if (!database) continue;
        br_definition definition;
        BR_TRY(br_definition_parse(self->tables.items[i].json, &definition, err));
        br_status status = definition.is_public ? add_table(self, database, &definition, err) : BR_OK;
        br_definition_free(&definition);
        BR_TRY(status);
    }
    return BR_OK;
}

static br_status order_ranges(br_tidb_schema *schema, br_error *err) {
    br_ranges *all = &schema->ranges;
    bool added = BR_PUSH(all, BR_TIDB_POLICIES_MARKER);
    for (size_t i = 0; added && i < schema->databases.count; i++)
        added = schema->databases.items[i].has_tables || BR_PUSH(all, schema->databases.items[i].marker);
    schema->marker_count = all->count;
    for (size_t i = 0; added && i < schema->table_ranges.count; i++)
        added = BR_PUSH(all, schema->table_ranges.items[i]);
    if (!added) return br_fail_memory(err);
    BR_SORT(all, br_compare_starts);
    for (size_t i = 1; i < all->count; i++)
        if (br_ranges_overlap(all->items[i - 1], all->items[i]))
            return br_fail(err, BR_CORRUPT, "TiDB's schema gives the keys from %s to two tables or indexes",
                           br_quote(all->items[i].from).text);
    return BR_OK;
}

static br_status take_setting(void *context, br_pair row, br_error *err) {
    br_tidb_schema *schema = context;
    if (br_equals(br_tidb_text_column(row.value, SETTING_NAME), "new_collation_enabled")) {
        br_slice value = br_tidb_text_column(row.value, SETTING_VALUE);
        if (value.size && br_is_utf8(value)) schema->new_collations = br_arena_text(&schema->strings, value);
    }
    return br_arena_check(&schema->strings, err);
}

br_status br_tidb_each_system_row(br_view *view, const br_tidb_schema *schema, const char *name,
                                  br_pair_visitor visit, void *context, br_error *err) {
    for (size_t i = 0; i < schema->tables.count; i++) {
        const br_tidb_table *table = &schema->tables.items[i];
        if (strcmp(table->name, name) != 0 ||
            strcmp(schema->databases.items[table->database].name, "mysql") != 0)
            continue;
        /* A table's rows are its last range. */
        br_range rows = schema->table_ranges.items[table->first_range + table->range_count - 1];
        return br_view_each(view, rows, visit, context, err);
    }
    return BR_OK;
}

static br_status read_schema(reader *self, br_error *err) {
    br_range databases = {br_slice_of(BR_TIDB_RECORDS "DB"), br_slice_of(BR_TIDB_RECORDS "DC")};
    BR_TRY(br_view_each(self->view, databases, take_record, self, err));
    if (self->schema->databases.count == 0)
        return br_fail(err, BR_NOT_FOUND,
                       "the cluster holds no TiDB schema at timestamp %" PRIu64
                       "; plain TiKV data is backed up as raw or txn",
                       self->view->timestamp);
    BR_TRY(br_view_each(self->view, BR_TIDB_POLICIES_MARKER, take_record, self, err));
    BR_TRY(add_tables(self, err));
    BR_TRY(order_ranges(self->schema, err));
    BR_TRY(br_tidb_each_system_row(self->view, self->schema, "tidb", take_setting, self->schema, err));
    return br_arena_check(&self->schema->strings, err);
}

br_status br_tidb_schema_read(br_view *view, br_tidb_schema *out, br_error *err) {
    reader self = {.view = view, .schema = out};
    br_status status = read_schema(&self, err);
    free(self.counters.items);
    free(self.tables.items);
    br_arena_free(&self.scratch);
    br_buf_free(&self.hash);
    br_buf_free(&self.field);
    return status;
}

void br_tidb_schema_free(br_tidb_schema *schema) {
    free(schema->databases.items);
    free(schema->tables.items);
    free(schema->policies.items);
    free(schema->table_ranges.items);
    free(schema->ranges.items);
    br_arena_free(&schema->strings);
}
