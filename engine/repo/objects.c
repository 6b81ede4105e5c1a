#include "repo/objects.h"

#include "base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#define TWICE(pattern) pattern pattern
#define SIX(pattern) TWICE(pattern) TWICE(pattern) TWICE(pattern)
#define ID_PATTERN SIX("[0-9]") TWICE("[0-9]") "T" SIX("[0-9]") "Z-" SIX("[0-9a-f]")

br_status br_id_new(time_t now, br_id *out, br_error *err) {
    uint8_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random) return br_fail_errno(err, "get random bytes");
    struct tm utc;
    size_t size =
        strftime(out->text, sizeof out->text - 2 * sizeof random, "%Y%m%dT%H%M%SZ-", gmtime_r(&now, &utc));
    br_hex((br_slice){random, sizeof random}, out->text + size);
    return BR_OK;
}

br_object_name br_data_file_name(const br_id *id, uint64_t serial, const char *family) {
    /* BR picks the column family by the name, and knows only these two. */
    const char *kind = strcmp(family, "write") == 0 ? "write" : "default";
    br_object_name name;
    snprintf(name.text, sizeof name.text, "%s_%06" PRIu64 "_%s.sst", id->text, serial, kind);
    return name;
}

br_object_name br_seal_name(const br_id *id) {
    br_object_name name;
    snprintf(name.text, sizeof name.text, BR_SEAL_PREFIX "%s", id->text);
    return name;
}

bool br_object_owner(const char *name, br_id *owner) {
    if (fnmatch(BR_SEAL_PREFIX ID_PATTERN, name, 0) == 0)
        name += strlen(BR_SEAL_PREFIX);
    else if (fnmatch(ID_PATTERN "_" SIX("[0-9]") "*_*.sst", name, 0) != 0)
        return false;
    snprintf(owner->text, sizeof owner->text, "%.23s", name);
    return true;
}

br_status br_seal_of(br_slice meta, br_seal *out, br_error *err) {
    br_digest digest;
    BR_TRY(br_sha256_of(meta, &digest, err));
    br_hex(br_digest_slice(&digest), out->text);
    stpcpy(out->text + 2 * sizeof digest.bytes, "  " BR_META_NAME "\n");
    return BR_OK;
}
