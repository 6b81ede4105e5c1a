#include "repo/shared_files.h"

#include "base/coding.h"
#include "base/os/file_stream.h"
#include "base/text.h"
#include "repo/record.h"
#include "storage/replacements.h"

typedef struct {
    char text[2 * sizeof(br_digest) + 1];
} hex_digest;

br_status br_shared_files_open(br_shared_files *files, br_repository *repository, br_error *err) {
    *files = (br_shared_files){.repository = repository};
    return br_storage_list(repository->shared, BR_SHALLOW, &files->listing, err);
}

/* Frees `bytes`. */
static br_status digest_of(const br_key *key, const char *purpose, br_buf *bytes, hex_digest *out,
                           br_error *err) {
    br_digest digest;
    br_status status = br_buf_check(bytes, err);
    if (status == BR_OK) status = br_key_digest(key, purpose, br_buf_slice(bytes), &digest, err);
    if (status == BR_OK) br_hex(br_digest_slice(&digest), out->text);
    br_buf_free(bytes);
    return status;
}

static br_status hash_contents(br_file *file, br_digest *out, br_error *err) {
    br_file_stream stream = {.file = file};
    br_sha256 sha = {0};
    br_status status = BR_OK;
    for (br_slice bytes; status == BR_OK && br_file_stream_left(&stream);) {
        status = br_file_stream_take_some(&stream, br_file_stream_left(&stream), &bytes, err);
        if (status == BR_OK) br_sha256_add(&sha, bytes);
    }
    if (status == BR_OK) status = br_sha256_finish(&sha, out, err);
    br_sha256_free(&sha);
    br_file_stream_free(&stream);
    return status;
}

static br_status tag_of(const br_key *key, br_slice identity, br_file *file, uint64_t size, hex_digest *out,
                        br_error *err) {
    br_digest contents;
    if (identity.size == 0) BR_TRY(hash_contents(file, &contents, err));
    br_buf bytes = {0};
    br_buf_put(&bytes, identity.size ? 'i' : 'c');
    br_put64(&bytes, size);
    br_buf_append(&bytes, identity.size ? identity : br_digest_slice(&contents));
    BR_TRY(digest_of(key, "shared name", &bytes, out, err));
    out->text[BR_TAG_LENGTH] = '\0';
    return BR_OK;
}

/* A backup trusts the hash in a descriptor that it reuses, so only the key's holder may write one. */
static br_status mac_of(const br_key *key, const br_hashed_object *object, hex_digest *out, br_error *err) {
    br_buf bytes = {0};
    br_put64(&bytes, object->size);
    br_buf_append(&bytes, br_digest_slice(&object->sha256));
    br_buf_append(&bytes, br_iv_slice(&object->iv));
    br_buf_append(&bytes, br_slice_of(object->name));
    return digest_of(key, "descriptor", &bytes, out, err);
}

br_status br_shared_file_descriptor(const br_key *key, const br_hashed_object *object, json_object **out,
                                    br_error *err) {
    br_key_id key_id;
    hex_digest mac;
    BR_TRY(br_key_id_of(key, &key_id, err));
    BR_TRY(mac_of(key, object, &mac, err));
    json_object *descriptor = json_object_new_object();
    bool failed = false;
    br_json_set(descriptor, "identity",
                br_json_string(br_name("%.*s", (int)BR_TAG_LENGTH, object->name).text), &failed);
    br_json_set(descriptor, "key_id", br_json_string(key_id.text), &failed);
    br_json_set_object(descriptor, object, &failed);
    br_json_set(descriptor, "mac", br_json_string(mac.text), &failed);
    *out = br_json_unless(failed, descriptor);
    return *out ? BR_OK : br_fail_memory(err);
}

br_status br_shared_file_describe(const br_shared_files *files, const br_shared_file *file, br_error *err) {
    br_repository *repository = files->repository;
    json_object *descriptor;
    BR_TRY(br_shared_file_descriptor(&repository->access.key, &file->object, &descriptor, err));
    br_status status = br_record_put(
        repository->shared, br_name("%s." BR_DESCRIPTOR_SUFFIX, file->object.name).text, descriptor, err);
    json_object_put(descriptor);
    return status;
}

/* A descriptor that cannot be trusted is not an error: the file is sent again. */
static br_status read_descriptor(br_repository *repository, br_hashed_object *object, bool *sound,
                                 br_error *err) {
    json_object *descriptor;
    hex_digest mac;
    br_status status = br_record_get(
        repository->shared, br_name("%s." BR_DESCRIPTOR_SUFFIX, object->name).text, &descriptor, err);
    if (status == BR_OK) status = br_json_get_object(descriptor, object, err);
    if (status == BR_OK) status = mac_of(&repository->access.key, object, &mac, err);
    const char *recorded = br_json_get_string(descriptor, "mac");
    *sound = status == BR_OK && recorded && strcmp(recorded, mac.text) == 0;
    json_object_put(descriptor);
    return status == BR_CORRUPT || status == BR_NOT_FOUND || status == BR_ARCHIVED ? BR_OK : status;
}

static bool is_named_before(const void *object, const void *name) {
    return strcmp(((const br_object *)object)->name, name) < 0;
}

static br_status try_object(const br_shared_files *files, const br_object *listed, uint64_t size,
                            br_shared_file *out, bool *found, br_error *err) {
    const br_listing *listing = &files->listing;
    if (listed->size != size || !br_is_shared_name(listed->name) ||
        !br_listing_find(listing, br_name("%s." BR_DESCRIPTOR_SUFFIX, listed->name).text) ||
        br_listing_find(listing, br_name("%s." BR_DAMAGE_SUFFIX, listed->name).text))
        return BR_OK;
    br_object_state state = {.archived = listed->archived};
    br_storage *shared = files->repository->shared;
    if (listed->tiered) BR_TRY(shared->ops->inspect(shared, listed->name, &state, err));
    /* Releases that do not know replacements would read the damaged original. */
    bool replaced;
    BR_TRY(br_is_replaced(shared, listed->name, &replaced, err));
    if (state.archived || replaced) return BR_OK;
    out->name = br_name("%s", listed->name);
    BR_TRY(read_descriptor(files->repository, &out->object, found, err));
    *found = *found && out->object.size == size;
    return BR_OK;
}

br_status br_shared_file_find_tagged(const br_shared_files *files, const char *tag, uint64_t size,
                                     br_shared_file *out, bool *found, br_error *err) {
    const br_listing *listing = &files->listing;
    *out = (br_shared_file){.object = {.name = out->name.text, .shared = true}};
    *found = false;
    memcpy(out->tag, tag, sizeof out->tag);
    for (size_t i = BR_COUNT_PRECEDING(&listing->list, tag, is_named_before);
         !*found && i < listing->list.count && br_starts_with(br_slice_of(listing->list.items[i].name), tag);
         i++)
        BR_TRY(try_object(files, &listing->list.items[i], size, out, found, err));
    return BR_OK;
}

br_status br_shared_file_find(const br_shared_files *files, const char *identity, br_file *file,
                              uint64_t size, br_shared_file *out, bool *found, br_error *err) {
    hex_digest tag;
    BR_TRY(
        tag_of(&files->repository->access.key, br_slice_of(identity ? identity : ""), file, size, &tag, err));
    return br_shared_file_find_tagged(files, tag.text, size, out, found, err);
}

br_status br_shared_file_find_named(const br_shared_files *files, const char *name, uint64_t size,
                                    size_t *place, br_shared_file *out, bool *found, br_error *err) {
    *out = (br_shared_file){.object = {.name = out->name.text, .shared = true}};
    for (*found = false; !*found && *place < files->listing.list.count; ++*place) {
        const br_object *listed = &files->listing.list.items[*place];
        const char *dash = strrchr(listed->name, '-');
        if (dash && strcmp(dash + 1, name) == 0) BR_TRY(try_object(files, listed, size, out, found, err));
    }
    return BR_OK;
}

br_status br_shared_file_begin(const br_shared_files *files, const br_id *sender, const char *name,
                               br_shared_file *file, br_object_writer *out, br_error *err) {
    file->name = br_name("%s-%s-%s", file->tag, sender->text, name);
    file->sent = true;
    return br_object_begin(out, files->repository->shared, &files->repository->access.key, &file->object,
                           err);
}

br_status br_shared_file_open(const br_shared_files *files, const br_shared_file *file, br_checked_file *out,
                              br_error *err) {
    return br_checked_file_open(out, files->repository->shared, &files->repository->access.key, &file->object,
                                err);
}

br_status br_shared_file_mark_damaged(const br_shared_files *files, const br_shared_file *file,
                                      br_error *err) {
    br_status status =
        br_storage_put(files->repository->shared, br_name("%s." BR_DAMAGE_SUFFIX, file->name.text).text,
                       br_slice_of(br_name("%s is damaged\n", file->name.text).text), err);
    return status == BR_EXISTS ? BR_OK : status;
}
