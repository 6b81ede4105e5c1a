#include "backup/seal.h"

#include "backup/names.h"
#include "base/text.h"

#include <stdio.h>

#define MAC_MARK "  hmac-sha256 key "

enum { HEX_LENGTH = 2 * sizeof(br_digest) };

static br_status seal_of(br_slice stored, const br_key *key, br_seal *out, br_error *err) {
    br_digest digest;
    br_key_id id;
    BR_TRY(br_key_digest(key, "seal", stored, &digest, err));
    BR_TRY(br_key_id_of(key, &id, err));
    br_hex(br_digest_slice(&digest), out->text);
    snprintf(out->text + HEX_LENGTH, sizeof out->text - HEX_LENGTH, "%s%s\n",
             key->size ? MAC_MARK : "  " BR_META_NAME, id.text);
    return BR_OK;
}

static br_status encrypt_in_place(br_buf *meta, const br_key *key, br_error *err) {
    br_iv iv;
    BR_TRY(br_iv_new(&iv, err));
    if (!br_buf_reserve(meta, sizeof iv)) return br_fail_memory(err);
    BR_TRY(br_ctr_apply(key, &iv, 0, br_buf_slice(meta), meta->data, err));
    memmove(meta->data + sizeof iv, meta->data, meta->size);
    memcpy(meta->data, &iv, sizeof iv);
    meta->size += sizeof iv;
    return BR_OK;
}

br_status br_seal_meta(br_buf *meta, const br_key *key, br_seal *seal, br_error *err) {
    if (key->size) BR_TRY(encrypt_in_place(meta, key, err));
    return seal_of(br_buf_slice(meta), key, seal, err);
}

/* How the seals in a directory compare with `backupmeta`. There may be several, left by failed tries. */
typedef struct {
    br_seal keyed, plain; /* The expected seals, with the given key and with none. */
    bool keyed_matches, plain_matches;
    bool under_this_key; /* A seal has this key's id or its MAC, so a mismatch means damage. */
    br_key_id other_key;
    const char *name; /* Of any seal that was found. */
} seal_matches;

static void compare_seal(seal_matches *found, const br_key *key, const br_buf *seal) {
    const char *text = (const char *)seal->data, *right = found->keyed.text;
    found->plain_matches |= br_equals(br_buf_slice(seal), found->plain.text);
    found->keyed_matches |= br_equals(br_buf_slice(seal), right);
    br_key_id id = {0};
    if (seal->size != HEX_LENGTH + strlen(MAC_MARK) + sizeof id.text ||
        !br_starts_with(br_slice_of(text + HEX_LENGTH), MAC_MARK))
        return;
    memcpy(id.text, text + HEX_LENGTH + strlen(MAC_MARK), sizeof id.text - 1);
    if (key->size &&
        (memcmp(text, right, HEX_LENGTH) == 0 || strcmp(text + HEX_LENGTH, right + HEX_LENGTH) == 0))
        found->under_this_key = true;
    else if (strspn(id.text, "0123456789abcdef") == sizeof id.text - 1)
        found->other_key = id;
}

static br_status read_seals(br_storage *storage, const br_listing *listing, const br_key *key,
                            seal_matches *found, br_error *err) {
    br_buf seal = {0};
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < listing->list.count; i++) {
        const br_object *object = &listing->list.items[i];
        br_id owner;
        if (!br_starts_with(br_slice_of(object->name), BR_SEAL_PREFIX) ||
            !br_object_owner(object->name, &owner))
            continue;
        found->name = object->name;
        if (object->size >= sizeof(br_seal)) continue;
        status = br_storage_get(storage, object->name, &seal, err);
        if (status == BR_OK) compare_seal(found, key, &seal);
    }
    br_buf_free(&seal);
    return status;
}

static br_status explain_mismatch(const seal_matches *found, const br_key *key, br_error *err) {
    br_key_id given;
    BR_TRY(br_key_id_of(key, &given, err));
    if (found->under_this_key)
        return br_fail(err, BR_CORRUPT, "it does not match the MAC in %s", found->name);
    if (found->plain_matches)
        return br_fail(
            err, BR_DENIED,
            "a key was given, but the backup is not encrypted; leave out the {option:crypter} flags, or "
            "pass {option:allow_unauthenticated}");
    if (!*found->other_key.text)
        return br_fail(err, BR_CORRUPT, "it does not match its seal, %s", found->name);
    if (key->size == 0)
        return br_fail(err, BR_DENIED,
                       "the backup is encrypted, under the key with id %s; give that key with "
                       "{option:crypter.method} and {option:crypter.key_file}",
                       found->other_key.text);
    return br_fail(err, BR_DENIED,
                   "wrong key: the backup is encrypted under the key with id %s, and this one is %s",
                   found->other_key.text, given.text);
}

static br_status decrypt(br_slice stored, br_unsealed *out, br_error *err) {
    size_t skipped = out->key.size ? sizeof(br_iv) : 0;
    if (stored.size <= skipped) return br_fail(err, BR_CORRUPT, "it is cut short");
    br_buf_append(&out->meta, (br_slice){stored.data + skipped, stored.size - skipped});
    BR_TRY(br_buf_check(&out->meta, err));
    if (out->key.size == 0) return BR_OK;
    br_iv iv = br_iv_of((br_slice){stored.data, skipped});
    return br_ctr_apply(&out->key, &iv, 0, br_buf_slice(&out->meta), out->meta.data, err);
}

br_status br_unseal_meta(br_storage *storage, const br_listing *listing, br_slice stored,
                         const br_access *access, br_unsealed *out, br_error *err) {
    *out = (br_unsealed){.key = access->key};
    if (stored.size == 0) return br_fail(err, BR_CORRUPT, "it is empty");
    seal_matches found = {0};
    BR_TRY(seal_of(stored, &access->key, &found.keyed, err));
    found.plain = found.keyed;
    if (access->key.size) BR_TRY(seal_of(stored, &(br_key){0}, &found.plain, err));
    BR_TRY(read_seals(storage, listing, &access->key, &found, err));
    if (found.keyed_matches)
        out->seal = found.keyed;
    else if (found.plain_matches && access->allow_unauthenticated)
        *out = (br_unsealed){.seal = found.plain};
    else if (found.name)
        return explain_mismatch(&found, &access->key, err);
    else if (access->key.size && !access->allow_unauthenticated)
        return br_fail(err, BR_DENIED,
                       "the backup has no MAC, so a change to it could go unnoticed. BR writes none; if this "
                       "backup is BR's, or you trust it, pass {option:allow_unauthenticated}");
    return decrypt(stored, out, err);
}
