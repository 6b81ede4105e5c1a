#include "db/tikv/client/cluster.h"

#include "base/text.h"
#include "net/http.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { DEFAULT_RETRY_MS = 600000, LAST_KEYSPACE = 0xfffffe, STORES_ASKED = 5 };
static const double opening_retry_seconds = 10, config_seconds = 3;

const char *br_api_name(Backup__ApiVersion api) {
    return protobuf_c_enum_descriptor_get_value(&backup__api_version__descriptor, (int)api)
               ? backup__api_version__descriptor.values[api].name
               : "unknown";
}

br_status br_api_parameter(const br_parameters *parameters, const char *name, Backup__ApiVersion *out,
                           br_error *err) {
    const char *text = br_parameter(parameters, name);
    if (!text) return BR_OK;
    for (*out = BACKUP__API_VERSION__V1; *out <= BACKUP__API_VERSION__V2; ++*out)
        if (strcasecmp(text, br_api_name(*out)) == 0) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "%s must be v1, v1ttl or v2", name);
}

br_status br_number_parameter(const br_parameters *parameters, const char *name, uint64_t least,
                              uint64_t most, uint64_t *out, br_error *err) {
    const char *text = br_parameter(parameters, name);
    if (!text) return BR_OK;
    if (br_parse_decimal(text, out) && *out >= least && *out <= most) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "%s must be a whole number from %" PRIu64 " to %" PRIu64, name, least,
                   most);
}

static br_status parse_config(const br_http_reply *reply, Backup__ApiVersion *out, br_error *err) {
    json_object *config = reply->status == 200 ? br_json_parse_object((const char *)reply->body.data) : NULL;
    if (!config) return br_fail(err, BR_UNAVAILABLE, "the answer is HTTP %ld, and no JSON", reply->status);
    const json_object *storage = json_object_object_get(config, "storage");
    int version = json_object_get_int(json_object_object_get(storage, "api-version"));
    bool has_ttl = json_object_get_boolean(json_object_object_get(storage, "enable-ttl"));
    json_object_put(config);
    if (version > 2) return br_fail(err, BR_UNSUPPORTED, "API version %d is newer than brlua", version);
    *out = version == 2 ? BACKUP__API_VERSION__V2
           : has_ttl    ? BACKUP__API_VERSION__V1TTL
                        : BACKUP__API_VERSION__V1;
    return BR_OK;
}

/* Only the port is taken from the status address, whose host is often 0.0.0.0. */
static br_status read_store_api(const br_cluster *cluster, const Pd__Store *store, Backup__ApiVersion *out,
                                br_error *err) {
    const char *host_end = strrchr(store->address, ':'), *port = strrchr(store->status_address, ':');
    if (!host_end || !port)
        return br_fail(err, BR_UNAVAILABLE, "store %" PRIu64 " has no status port", store->id);
    br_address address;
    snprintf(address.text, sizeof address.text, "%.*s%s", (int)(host_end - store->address), store->address,
             port);
    br_grpc_origin origin;
    BR_TRY(br_grpc_find_origin(cluster->grpc, address.text, &origin, err));
    char url[sizeof origin.text + sizeof "/config"];
    snprintf(url, sizeof url, "%s/config", origin.text);
    br_http_request request = {
        .url = url, .tls = *br_grpc_tls(cluster->grpc), .proxy = "", .timeout = config_seconds};
    br_http_reply reply = {0};
    br_status status = br_http_send(NULL, &request, &reply, err);
    if (status == BR_OK) status = parse_config(&reply, out, err);
    br_http_reply_free(&reply);
    return status == BR_OK ? BR_OK : br_wrap(err, "%s", url);
}

/* No gRPC call reveals the API version, so the stores' status ports are asked. The user's word counts only if
 * none answers. */
static br_status find_api(br_cluster *cluster, const br_parameters *parameters, br_error *err) {
    const Pd__Stores *list = cluster->stores.message;
    bool is_stated = br_parameter(parameters, "api-version");
    Backup__ApiVersion found = cluster->api;
    br_status status = BR_UNAVAILABLE;
    for (size_t i = 0; status == BR_UNAVAILABLE && i < BR_MIN(list->n_stores, (size_t)STORES_ASKED); i++)
        status = read_store_api(cluster, list->stores[i], &found, err);
    if (status == BR_UNAVAILABLE && is_stated) return BR_OK;
    if (status == BR_UNAVAILABLE)
        return br_wrap(err,
                       "no store tells the cluster's API version, so state it with {option:api_version}");
    BR_TRY(status);
    if (is_stated && found != cluster->api)
        return br_fail(err, BR_ARGUMENT, "the cluster's API version is %s, not %s", br_api_name(found),
                       br_api_name(cluster->api));
    cluster->api = found;
    cluster->is_api_confirmed = true;
    return BR_OK;
}

static char *version_of(const Pd__Store *store) {
    return store->version + (*store->version == 'v');
}

static unsigned long release_of(const Pd__Store *store) {
    char *at = version_of(store);
    unsigned long parts[3];
    for (size_t i = 0; i < BR_COUNT(parts); i++, at += *at == '.') parts[i] = strtoul(at, &at, 10);
    return BR_TIKV_RELEASE(parts[0], parts[1], parts[2]);
}

static void find_version(br_cluster *cluster) {
    const Pd__Stores *list = cluster->stores.message;
    const Pd__Store *oldest = NULL;
    for (size_t i = 0; i < list->n_stores; i++)
        if (!oldest || release_of(list->stores[i]) < release_of(oldest)) oldest = list->stores[i];
    if (!oldest) return;
    const char *version = version_of(oldest);
    size_t size = strspn(version, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.+-");
    snprintf(cluster->version, sizeof cluster->version, "%.*s", (int)size, version);
}

bool br_cluster_has_release(br_cluster *cluster, unsigned long from, unsigned long to) {
    bool found = false;
    pthread_mutex_lock(&cluster->mutex);
    const Pd__Stores *list = cluster->stores.message;
    for (size_t i = 0; i < list->n_stores; i++)
        found |= release_of(list->stores[i]) >= from && release_of(list->stores[i]) < to;
    pthread_mutex_unlock(&cluster->mutex);
    return found;
}

/* A URL could carry any parameter past the checks in Lua, and a misspelt one would be ignored. */
static br_status check_url(const br_url *url, const br_parameters *parameters, br_error *err) {
    static const char *const known[] = {
        "ca",           "cert",
        "key",          "api-version",
        "keyspace",     "checksum",
        "cf",           "kind",
        "concurrency",  "backupts",
        "lastbackupts", "timeago-ms",
        "gcttl",        "dst-api-version",
        "drop-ttl",     "ingest",
        "region-size",  BR_RETRY_FOR_MS,
        NULL,
    };
    if (!*url->host || strcmp(url->path.text, "/") != 0)
        return br_fail(err, BR_ARGUMENT, "name the cluster by its PD, as in tikv://HOST:PORT,HOST:PORT");
    const char *unknown = br_unknown_parameter(parameters, known);
    if (!unknown) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "a tikv:// URL takes no %s", br_quote(br_slice_of(unknown)).text);
}

br_status br_cluster_open(const br_url *url, const br_parameters *parameters, br_cluster **out,
                          br_error *err) {
    br_cluster *cluster = *out = malloc(sizeof *cluster);
    if (!cluster) return br_fail_memory(err);
    *cluster = (br_cluster){.mutex = PTHREAD_MUTEX_INITIALIZER};
    uint64_t milliseconds = DEFAULT_RETRY_MS, keyspace = 0;
    BR_TRY(check_url(url, parameters, err));
    BR_TRY(br_number_parameter(parameters, BR_RETRY_FOR_MS, 1, INT64_MAX, &milliseconds, err));
    BR_TRY(br_number_parameter(parameters, "keyspace", 0, LAST_KEYSPACE, &keyspace, err));
    BR_TRY(br_api_parameter(parameters, "api-version", &cluster->api, err));
    cluster->retry_for = (double)milliseconds / 1000;
    uint32_t prefix = htobe32((uint32_t)BR_RAW_MODE << 24 | (uint32_t)keyspace);
    memcpy(cluster->raw_prefix, &prefix, sizeof prefix);

    BR_TRY(br_grpc_open(parameters, &cluster->grpc, err));
    BR_TRY(br_pd_open(cluster->grpc, url->host, &cluster->pd, err));
    BR_TRY(
        br_pd_stores(cluster->pd, BR_MIN(opening_retry_seconds, cluster->retry_for), &cluster->stores, err));
    find_version(cluster);
    BR_TRY(find_api(cluster, parameters, err));
    if (keyspace && cluster->api != BACKUP__API_VERSION__V2)
        return br_fail(err, BR_ARGUMENT, "keyspaces need API V2, and the cluster's API version is %s",
                       br_api_name(cluster->api));
    return BR_OK;
}

void br_cluster_close(br_cluster *cluster) {
    if (!cluster) return;
    br_grpc_reply_free(&cluster->stores);
    free(cluster->pd);
    br_grpc_close(cluster->grpc);
    free(cluster);
}

static bool find_cached_store(br_cluster *cluster, uint64_t id, br_address *out) {
    bool found = false;
    pthread_mutex_lock(&cluster->mutex);
    const Pd__Stores *list = cluster->stores.message;
    for (size_t i = 0; !found && i < list->n_stores; i++)
        if ((found = list->stores[i]->id == id))
            snprintf(out->text, sizeof out->text, "%s", list->stores[i]->address);
    pthread_mutex_unlock(&cluster->mutex);
    return found;
}

br_status br_cluster_find_store(br_cluster *cluster, uint64_t id, bool refresh, br_address *out,
                                br_error *err) {
    if (!refresh && find_cached_store(cluster, id, out)) return BR_OK;
    br_grpc_reply stores = {0};
    br_status status = br_pd_stores(cluster->pd, cluster->retry_for, &stores, err);
    if (status == BR_OK) {
        pthread_mutex_lock(&cluster->mutex);
        br_grpc_reply outdated = cluster->stores;
        cluster->stores = stores;
        stores = outdated;
        pthread_mutex_unlock(&cluster->mutex);
    }
    br_grpc_reply_free(&stores);
    BR_TRY(status);
    return find_cached_store(cluster, id, out) ? BR_OK : br_fail(err, BR_UNAVAILABLE, "PD does not know it");
}

br_slice br_cluster_raw_prefix(const br_cluster *cluster, Backup__ApiVersion api) {
    return (br_slice){cluster->raw_prefix, api == BACKUP__API_VERSION__V2 ? sizeof cluster->raw_prefix : 0};
}
