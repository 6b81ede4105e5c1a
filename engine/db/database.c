#include "db/database.h"

#include "db/rocksdb/source.h"
#include "db/rocksdb/target.h"

br_status br_database_parse_url(const char *text, br_url *out, br_error *err) {
    BR_TRY(br_url_parse(text, "rocksdb", out, err));
    if (strcmp(out->scheme, "rocksdb") == 0) return BR_OK;
    return br_fail(err, BR_UNSUPPORTED,
                   "%s:// is not a supported database; use rocksdb:///path or a bare path", out->scheme);
}

br_status br_source_open(const char *url, const br_source_options *options, br_source **out, br_error *err) {
    *out = NULL;
    br_url parsed;
    BR_TRY(br_database_parse_url(url, &parsed, err));
    br_rocksdb *database;
    BR_TRY(br_rocksdb_open(&parsed, options, BR_MAY_BE_LIVE, &database, err));
    *out = &database->base;
    return BR_OK;
}

br_status br_target_open(const char *url, const br_target_options *options, br_target **out, br_error *err) {
    *out = NULL;
    br_url parsed;
    BR_TRY(br_database_parse_url(url, &parsed, err));
    return br_rocksdb_target_open(&parsed, options, out, err);
}

void br_target_close(br_target *target) {
    if (target) target->ops->destroy(target);
}
