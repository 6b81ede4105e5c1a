#include "db/tikv/import/followers.h"

#include "base/text.h"
#include "db/tikv/client/message.h"
#include "etcd.pb-c.h"
#include "format/json.h"

/* Where br and TiCDC register them, in PD's etcd. */
#define LOG_BACKUPS "/tidb/br-stream/info/"
#define TICDC "/tidb/cdc/"
#define TICDC_OWN_COPIES TICDC "__backup__/"
#define FEED_PATH "/changefeed/info/"

/* Gives the follower's name, or nothing if the pair is not that of one. */
typedef br_slice (*namer)(const Etcd__Pair *pair);

static br_slice name_log_backup(const Etcd__Pair *pair) {
    size_t skipped = BR_MIN(pair->key.len, strlen(LOG_BACKUPS));
    return (br_slice){pair->key.data + skipped, pair->key.len - skipped};
}

/* A feed that is paused, or waits after an error, will go on. */
static bool has_ended(br_slice info) {
    char *text = info.size ? strndup((const char *)info.data, info.size) : NULL;
    json_object *feed = text ? br_json_parse_object(text) : NULL;
    const char *state = br_json_get_string(feed, "state");
    bool ended = state && (strcmp(state, "finished") == 0 || strcmp(state, "removed") == 0 ||
                           strcmp(state, "failed") == 0);
    json_object_put(feed);
    free(text);
    return ended;
}

static br_slice name_change_feed(const Etcd__Pair *pair) {
    br_slice key = br_slice_from_proto(pair->key);
    const uint8_t *path = key.size ? memmem(key.data, key.size, FEED_PATH, strlen(FEED_PATH)) : NULL;
    if (!path || br_starts_with(key, TICDC_OWN_COPIES) || has_ended(br_slice_from_proto(pair->value)))
        return (br_slice){0};
    const uint8_t *name = path + strlen(FEED_PATH);
    return (br_slice){name, (size_t)(key.data + key.size - name)};
}

static br_status check_none(br_cluster *cluster, const char *url, const char *prefix, namer name_of,
                            const char *kind, br_error *err) {
    br_grpc_reply reply = {0};
    br_status status = br_pd_read_prefix(cluster->pd, cluster->retry_for, prefix, &reply, err);
    if (status != BR_OK) br_error_prefix(err, "cannot tell whether %s has a %s", url, kind);
    const Etcd__RangeReply *found = reply.message;
    for (size_t i = 0; status == BR_OK && i < found->n_pairs; i++) {
        br_slice name = name_of(found->pairs[i]);
        if (name.size)
            status = br_fail(err, BR_IN_USE,
                             "%s has the %s %s, which would miss the restored keys; remove it, restore, and "
                             "then start it anew",
                             url, kind, br_quote(name).text);
    }
    br_grpc_reply_free(&reply);
    return status;
}

br_status br_check_no_followers(br_cluster *cluster, const char *url, br_error *err) {
    BR_TRY(check_none(cluster, url, LOG_BACKUPS, name_log_backup, "log backup", err));
    return check_none(cluster, url, TICDC, name_change_feed, "change feed", err);
}
