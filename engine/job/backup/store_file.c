#include "job/backup/store_file.h"

/* A live database may truncate a file that it no longer needs, and that is no damage. */
static br_status check_still_whole(br_file *file, br_error *err) {
    uint8_t last;
    return file->size ? file->ops->read(file, file->size - 1, 1, &last, err) : BR_OK;
}

/* Passes a file through the source's check to its end, or to its first damage. What the check makes of the
 * content goes to `finding`, and only a failure to read or write is returned. */
static br_status check(const br_file_store *store, const char *name, br_file_stream stream, br_error *finding,
                       br_error *err) {
    finding->status = BR_OK;
    br_status status = store->listed.ops->check(store->backup->source, name, &stream, err);
    if (!stream.failed && (status == BR_CORRUPT || status == BR_UNSUPPORTED)) {
        *finding = *err;
        status = status == BR_CORRUPT ? check_still_whole(stream.file, err) : BR_OK;
    }
    if (status == BR_OK && finding->status != BR_CORRUPT) status = br_file_stream_finish(&stream, err);
    br_file_stream_free(&stream);
    return status;
}

br_status br_begin_own_file(const br_file_store *store, const char *name, br_shared_file *file,
                            br_object_writer *out, br_error *err) {
    br_writer *writer = &store->backup->writer;
    *file = (br_shared_file){
        .name = br_name("%s_file_%s", writer->id.text, name), .object.name = file->name.text, .sent = true};
    return br_object_begin(out, writer->storage, &writer->key, &file->object, err);
}

/* Leaves no object if `finding` is BR_CORRUPT. */
static br_status send_if_sound(const br_file_store *store, br_stored_file *one, bool shared,
                               br_error *finding, br_error *err) {
    br_backup *backup = store->backup;
    br_object_writer out;
    BR_TRY(shared ? br_shared_file_begin(&store->shared, &backup->writer.id, one->file->name, &one->stored,
                                         &out, err)
                  : br_begin_own_file(store, one->file->name, &one->stored, &out, err));
    out.upload->expected_size = one->file->file->size;
    br_file_stream stream = {
        .file = one->file->file, .sink = &out.sink, .progress = &backup->result->progress};
    br_status status = check(store, one->file->name, stream, finding, err);
    bool damaged = status == BR_OK && finding->status == BR_CORRUPT;
    status = br_object_end(&out, damaged ? BR_CORRUPT : status, err);
    if (damaged) return BR_OK;
    return status == BR_OK && shared ? br_shared_file_describe(&store->shared, &one->stored, err) : status;
}

static br_status send_damaged(const br_file_store *store, br_stored_file *one, br_error *err) {
    br_object_writer out;
    BR_TRY(br_begin_own_file(store, one->file->name, &one->stored, &out, err));
    out.upload->expected_size = one->file->file->size;
    return br_object_end(&out, br_file_send(one->file->file, &out.sink, NULL, err), err);
}

/* Reads back the shared object in `one->stored`, to see whether it can stand in for the source's file. */
static br_status try_copy(const br_file_store *store, const br_stored_file *one, bool *usable,
                          br_error *err) {
    const br_source_file *file = one->file;
    br_checked_file copy;
    br_error finding = {0};
    br_status status = br_shared_file_open(&store->shared, &one->stored, &copy, err);
    if (status == BR_OK)
        status = check(store, file->name, (br_file_stream){.file = &copy.base}, &finding, err);
    if (status == BR_OK) status = br_checked_file_finish(&copy, err);
    *usable = status == BR_OK && finding.status != BR_CORRUPT;
    /* An object that was found by its name alone may be another database's, and fail the check for that. */
    if (status == BR_CORRUPT || (status == BR_OK && !*usable && file->identity))
        status = br_shared_file_mark_damaged(&store->shared, &one->stored, err);
    if (*usable && !file->identity)
        status = store->listed.ops->was_same(file->name, file->file, &copy.base, usable, err);
    br_checked_file_close(&copy);
    return status == BR_NOT_FOUND ? BR_OK : status;
}

/* Damage has changed the tag of a file that is known by its contents. */
static br_status find_copy_by_name(const br_file_store *store, br_stored_file *one, bool *usable,
                                   br_error *err) {
    size_t place = 0;
    for (bool found = true; found && !*usable;) {
        BR_TRY(br_shared_file_find_named(&store->shared, one->file->name, one->file->sound_size, &place,
                                         &one->stored, &found, err));
        if (found) BR_TRY(try_copy(store, one, usable, err));
    }
    return BR_OK;
}

static br_status conclude(br_stored_file *one, br_file_verdict verdict, const br_error *finding,
                          br_error *err) {
    one->verdict = verdict;
    one->cause = strdup(finding->text);
    return one->cause ? BR_OK : br_fail_memory(err);
}

/* Together with the count, this covers a table that is not copied again. */
static br_status check_unscanned(const br_file_store *store, br_stored_file *one, br_error *err) {
    br_status status = store->listed.ops->check_unscanned(one->file->name, one->file->file, err);
    one->suspect = status == BR_CORRUPT;
    return one->suspect || status == BR_UNSUPPORTED ? BR_OK : status;
}

/* The earlier tag of a file that has not been touched since; or NULL. */
static const char *known_tag(const json_object *known, const br_source_file *file) {
    const json_object *record = json_object_object_get(known, file->name);
    const char *stamp = br_json_get_string(record, "stamp"), *tag = br_json_get_string(record, "tag");
    bool is_untouched = stamp && file->stamp && strcmp(stamp, file->stamp) == 0;
    return is_untouched && tag && strlen(tag) == BR_TAG_LENGTH ? tag : NULL;
}

/* A file that must be sent is hashed, so that no object is named for bytes that this run has not seen. */
static br_status find_shared(const br_file_store *store, br_stored_file *one, bool *found, br_error *err) {
    const br_source_file *file = one->file;
    const char *tag = one->suspect ? NULL : known_tag(store->known, file);
    if (tag)
        BR_TRY(br_shared_file_find_tagged(&store->shared, tag, file->sound_size, &one->stored, found, err));
    one->has_known_tag = tag && *found;
    if (one->has_known_tag) return BR_OK;
    return br_shared_file_find(&store->shared, file->identity, file->file, file->sound_size, &one->stored,
                               found, err);
}

static br_status store_once(const br_file_store *store, br_stored_file *one, br_error *err) {
    const br_source_file *file = one->file;
    if (!br_is_file_name(file->name)) return br_fail(err, BR_UNSUPPORTED, "its name cannot be stored");
    bool shared = file->immutable && store->shared.repository, found = false, replaced = false;
    if (shared && !one->postponed) BR_TRY(find_shared(store, one, &found, err));
    one->postponed = one->may_postpone && shared && !found;
    one->may_postpone = false;
    if (one->postponed) return BR_OK;
    if (found && store->will_count && !one->suspect) BR_TRY(check_unscanned(store, one, err));
    br_error finding = {0};
    if (!found)
        BR_TRY(send_if_sound(store, one, shared, &finding, err));
    else if (one->suspect)
        BR_TRY(check(store, file->name, (br_file_stream){.file = file->file}, &finding, err));
    if (found) store->backup->result->progress.weight_done += file->file->size;
    if (finding.status == BR_OK) return BR_OK;
    if (finding.status == BR_UNSUPPORTED) return conclude(one, BR_FILE_UNCHECKED, &finding, err);

    if (found && file->identity) BR_TRY(try_copy(store, one, &replaced, err));
    if (shared && !file->identity) BR_TRY(find_copy_by_name(store, one, &replaced, err));
    if (replaced) return conclude(one, BR_FILE_REPLACED, &finding, err);
    if (!store->backup->options.allow_damaged)
        return br_fail(err, BR_CORRUPT, "%s. " BR_DAMAGED_FILE_ADVICE, finding.text);
    BR_TRY(send_damaged(store, one, err));
    return conclude(one, BR_FILE_DAMAGED, &finding, err);
}

br_status br_store_file(const br_file_store *store, br_stored_file *one, br_error *err) {
    br_status status;
    unsigned tries = 0;
    do status = store_once(store, one, err);
    while (br_should_write_again(status, &tries));
    return status;
}
