#include "job/backup/known_files.h"

/* A damaged file is left out, so that the next backup reads it and reports it again. */
static bool has_tag_of_content(const br_stored_file *one) {
    return one->file->stamp && (one->verdict == BR_FILE_SOUND || one->verdict == BR_FILE_UNCHECKED);
}

bool br_has_rewritten_file(const br_file_store *store, const br_stored_file *files) {
    for (const br_stored_file *one = files; one < files + store->listed.list.count; one++) {
        const char *tag = br_json_get_string(json_object_object_get(store->known, one->file->name), "tag");
        if (tag && has_tag_of_content(one) && strcmp(tag, one->stored.tag) != 0) return true;
    }
    return false;
}

static json_object *record_of(const br_file_store *store, const br_stored_file *one) {
    if (one->has_known_tag) return json_object_get(json_object_object_get(store->known, one->file->name));
    json_object *record = json_object_new_object();
    bool failed = false;
    br_json_set(record, "size", json_object_new_uint64(one->stored.object.size), &failed);
    br_json_set(record, "tag", br_json_string(one->stored.tag), &failed);
    br_json_set(record, "stamp", br_json_string(one->file->stamp), &failed);
    return br_json_unless(failed, record);
}

json_object *br_known_files_json(const br_file_store *store, const br_stored_file *files) {
    json_object *known = json_object_new_object();
    bool failed = false;
    for (const br_stored_file *one = files; one < files + store->listed.list.count; one++)
        if (has_tag_of_content(one)) br_json_set(known, one->file->name, record_of(store, one), &failed);
    return br_json_unless(failed, known);
}
