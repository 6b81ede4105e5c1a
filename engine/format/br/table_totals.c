#include "format/br/table_totals.h"

#include "base/text.h"
#include "format/br/tikv_encoding.h"

struct br_table_total {
    br_totals recorded;
    br_quoted name;
};

struct br_table_id {
    int64_t id;
    size_t table;
};

static bool add_id(br_table_totals *totals, const json_object *owner) {
    return BR_PUSH(&totals->ids,
                   (struct br_table_id){json_object_get_int64(json_object_object_get(owner, "id")),
                                        totals->tables.count});
}

static bool add_table(br_table_totals *totals, const json_object *table, br_totals recorded) {
    const json_object *partitions =
        json_object_object_get(json_object_object_get(table, "partition"), "definitions");
    bool added = add_id(totals, table);
    for (size_t i = 0; added && i < br_json_length(partitions); i++)
        added = add_id(totals, json_object_array_get_idx(partitions, i));
    const char *name = br_json_get_string(json_object_object_get(table, "name"), "O");
    return added && BR_PUSH(&totals->tables,
                            (struct br_table_total){recorded, br_quote(br_slice_of(name ? name : ""))});
}

br_status br_table_totals_add(br_table_totals *totals, const Backup__Schema *schema, br_error *err) {
    totals->schema_count++;
    totals->table_count += schema->table.len > 0;
    if (schema->table.len == 0 || !(schema->total_kvs || schema->total_bytes || schema->crc64xor))
        return BR_OK;
    char *text = strndup((const char *)schema->table.data, schema->table.len);
    if (!text) return br_fail_memory(err);
    json_object *table;
    br_status status = br_json_parse(text, &table, err);
    bool added = !table || add_table(totals, table,
                                     (br_totals){schema->total_kvs, schema->total_bytes, schema->crc64xor});
    json_object_put(table);
    free(text);
    return added ? status : br_fail_memory(err);
}

static int compare_ids(const void *a, const void *b) {
    return BR_ORDER(((const struct br_table_id *)a)->id, ((const struct br_table_id *)b)->id);
}

static const struct br_table_id *table_of(const br_table_totals *totals, br_slice key) {
    br_decoder in = br_decode(key);
    if (key.size && key.data[0] == BR_TXN_MODE) br_take(&in, BR_KEYSPACE_PREFIX_SIZE);
    bool of_table = br_take8(&in) == 't';
    struct br_table_id wanted = {.id = (int64_t)(br_take_big64(&in) ^ UINT64_C(1) << 63)};
    if (!of_table || in.failed) return NULL;
    return BR_SEARCH(&totals->ids, &wanted, compare_ids);
}

br_status br_table_totals_check(const br_table_totals *totals, const br_data_file *files, size_t count,
                                br_error *err) {
    if (totals->tables.count == 0 || totals->files_span_tables) return BR_OK;
    BR_SORT(&totals->ids, compare_ids);
    br_totals *found = calloc(totals->tables.count, sizeof *found);
    if (!found) return br_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct br_table_id *owner = table_of(totals, files[i].range.from);
        if (owner) br_totals_add(&found[owner->table], files[i].totals);
    }
    size_t at = 0;
    while (at < totals->tables.count && br_totals_match(found[at], totals->tables.items[at].recorded)) at++;
    free(found);
    if (at == totals->tables.count) return BR_OK;
    return br_fail(err, BR_CORRUPT, "the files of table %s do not add up to its checksum",
                   totals->tables.items[at].name.text);
}

void br_table_totals_free(br_table_totals *totals) {
    free(totals->tables.items);
    free(totals->ids.items);
}
