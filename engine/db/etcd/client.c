#include "db/etcd/client.h"

#include "base/secret.h"
#include "base/text.h"
#include "base/threads/backoff.h"
#include "db/etcd/relayed_errors.h"

#include <stdio.h>

enum { DEFAULT_RETRY_SECONDS = 30, MOST_LOGINS = 5 };
#define DEFAULT_PORT ":2379"
#define DEFAULT_REPLY_LIMIT BR_MIB

static br_status add_member(br_etcd *etcd, br_slice address, bool tls, br_buf *url, br_error *err) {
    if (br_starts_with(address, "https://")) tls = true;
    const uint8_t *slash = memrchr(address.data, '/', address.size);
    if (slash && (br_starts_with(address, "https://") || br_starts_with(address, "http://")))
        address = (br_slice){slash + 1, address.size - (size_t)(slash + 1 - address.data)};
    bool has_port = memchr(address.data, ':', address.size) && address.data[address.size - 1] != ']';
    char plain[300], full[sizeof plain + 8];
    snprintf(plain, sizeof plain, "%.*s%s", (int)address.size, address.data, has_port ? "" : DEFAULT_PORT);
    snprintf(full, sizeof full, "%s%s", tls ? "https://" : "", plain);
    br_grpc_origin origin;
    BR_TRY(br_grpc_find_origin(etcd->grpc, full, &origin, err));
    br_buf_append(url, br_slice_of(etcd->members.list.count ? "," : "etcd://"));
    br_buf_append(url, br_slice_of(plain));
    return br_names_add(&etcd->members, br_slice_of(origin.text), err);
}

static br_status add_members(br_etcd *etcd, const char *list, bool tls, br_error *err) {
    br_buf url = {0};
    br_status status = BR_OK;
    for (size_t size; status == BR_OK && *(list += strspn(list, ", ")); list += size) {
        size = strcspn(list, ", ");
        br_slice address = {(const uint8_t *)list, size - (list[size - 1] == '/')};
        status = add_member(etcd, address, tls, &url, err);
    }
    if (status == BR_OK) status = br_buf_check(&url, err);
    etcd->url = br_arena_text(&etcd->strings, br_buf_slice(&url));
    br_buf_free(&url);
    if (status != BR_OK || etcd->members.list.count) return status;
    return br_fail(err, BR_ARGUMENT, "name the members, as in etcd://host:2379, or set ETCDCTL_ENDPOINTS");
}

static br_status check_parameters(const br_url *url, const br_parameters *parameters, br_error *err) {
    static const char *const known[] = {
        "ca",         "cert",      "key",           "tls",      "user",  "password",
        "endpoints",  "retry-for", BR_RETRY_FOR_MS, "backupts", "stale", "quota",
        "files-only", "file-mode", "allow-damaged", NULL};
    if (strcmp(url->path.text, "/") != 0)
        return br_fail(err, BR_ARGUMENT, "an etcd:// URL has no path; choose keys with {option:prefix}");
    for (const char *const *name = (const char *[]){"tls", "stale", NULL}; *name; name++) {
        const char *value = br_parameter(parameters, *name);
        if (value && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
            return br_fail(err, BR_ARGUMENT, "in an etcd:// URL, %s is true or false", *name);
    }
    const char *unknown = br_unknown_parameter(parameters, known);
    if (!unknown) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "an etcd:// URL has no parameter %s",
                   br_quote(br_slice_of(unknown)).text);
}

static br_status store_login(br_etcd *etcd, const br_parameters *parameters, br_error *err) {
    const char *user = br_parameter(parameters, "user"), *password = br_parameter(parameters, "password");
    if (!user && !password) return BR_OK;
    if (!user) return br_fail(err, BR_ARGUMENT, "a password for etcd needs {option:user}");
    if (!password)
        return br_fail(
            err, BR_ARGUMENT,
            "the etcd user %s needs a password: give {option:password_file}, or set ETCDCTL_PASSWORD", user);
    etcd->user = br_arena_text(&etcd->strings, br_slice_of(user));
    etcd->password = br_arena_text(&etcd->strings, br_slice_of(password));
    return BR_OK;
}

static br_status add_metadata(br_etcd *etcd, const br_etcd_call *call, br_parameters *out, br_error *err) {
    /* Without this, a member that has no leader takes seconds to say so. */
    if (!call->without_leader) BR_TRY(br_parameters_add(out, "hasleader", "true", err));
    /* etcd refuses a login request that carries an expired token. */
    if (call->reply_type == &etcd__login_reply__descriptor) return BR_OK;
    pthread_mutex_lock(&etcd->mutex);
    br_status status = etcd->token ? br_parameters_add(out, "token", etcd->token, err) : BR_OK;
    pthread_mutex_unlock(&etcd->mutex);
    return status;
}

static br_status check_cluster(br_etcd *etcd, const Etcd__Reply *reply, br_error *err) {
    if (!reply->header) return br_fail(err, BR_CORRUPT, "a reply of %s has no header", etcd->url);
    uint_fast64_t known = 0, id = reply->header->cluster_id;
    if (!id || atomic_compare_exchange_strong(&etcd->cluster_id, &known, id) || known == id) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "the members of %s belong to different clusters", etcd->url);
}

/* A silent member is given up early enough to leave time for the others. */
static double idle_timeout(const br_etcd *etcd) {
    return etcd->retry_for / 3;
}

static br_status try_member(br_etcd *etcd, const br_etcd_call *call, br_grpc_reply *reply, br_error *err) {
    char method[64];
    snprintf(method, sizeof method, "etcdserverpb.%s", call->method);
    br_parameters metadata = {0};
    br_grpc_request request = {.address = etcd->members.list.items[call->member],
                               .method = method,
                               .message = call->message,
                               .reply_type = call->reply_type,
                               .metadata = &metadata,
                               .timeout = call->stream ? 0 : 4 * etcd->retry_for,
                               .idle_timeout = idle_timeout(etcd),
                               .reply_limit = call->reply_limit ? call->reply_limit : DEFAULT_REPLY_LIMIT};
    br_status status = add_metadata(etcd, call, &metadata, err);
    if (status == BR_OK)
        status = call->stream ? call->stream(call->stream_context, &request, reply, err)
                              : br_grpc_call(etcd->grpc, &request, reply, err);
    br_parameters_free(&metadata);
    if (status != BR_OK) return br_etcd_recover_code(reply, err);
    return call->stream ? BR_OK : check_cluster(etcd, reply->message, err);
}

static bool is_transient(br_status status, const br_grpc_reply *reply) {
    if (reply->code == BR_GRPC_CUT_OFF) return false;
    if (reply->code == BR_GRPC_RESOURCE_EXHAUSTED) return br_etcd_error_contains(reply, "too many requests");
    /* brlua only asks for revisions that the cluster has, so "future revision" means that the member lags. */
    return status == BR_UNAVAILABLE || br_etcd_error_contains(reply, "future revision") ||
           br_etcd_error_contains(reply, "not supported for learner");
}

/* What a series of failed tries has shown. */
typedef struct {
    size_t count;
    bool any_answer, no_leader;
} failures;

static br_status give_up(const br_etcd *etcd, failures seen, br_error *err) {
    err->status = BR_UNAVAILABLE;
    if (seen.no_leader)
        return br_fail(err, BR_UNAVAILABLE,
                       "%s has had no leader for %g s, so it has no quorum; bring back most of its members "
                       "(backup {option:stale} can read from a survivor)",
                       etcd->url, etcd->retry_for);
    if (etcd->cluster_id || seen.any_answer)
        return br_wrap(err, "%s has failed for %g s", etcd->url, etcd->retry_for);
    bool is_plain = !br_starts_with(br_slice_of(etcd->members.list.items[0]), "https:");
    return br_wrap(err, "no member of %s answers (check the address%s)", etcd->url,
                   is_plain ? ", and give {option:ca} if it expects TLS"
                            : ", that it expects TLS, and {option:cert}");
}

static br_status try_members(br_etcd *etcd, br_etcd_call *call, br_grpc_reply *reply, br_error *err) {
    size_t members = etcd->members.list.count;
    double started = br_monotonic();
    br_backoff backoff = {.limit = etcd->retry_for, .first_pause = 0.1, .longest_pause = 0.5};
    for (failures seen = {0};;) {
        size_t member = call->member = etcd->current;
        br_status status = try_member(etcd, call, reply, err);
        if (status == BR_OK || call->once || !is_transient(status, reply)) return status;
        atomic_compare_exchange_strong(&etcd->current, &member, (call->member + 1) % members);
        call->may_have_applied = true;
        seen.any_answer |= reply->code > 0;
        if (reply->code > 0) seen.no_leader = br_etcd_error_contains(reply, "no leader");
        if (++seen.count % members) continue;
        double spent = br_monotonic() - started;
        /* Members that have never answered, and turn us away at once, are most likely a wrong address. */
        bool is_unreachable = !etcd->cluster_id && !seen.any_answer && spent < idle_timeout(etcd);
        if (is_unreachable || !br_backoff_may_retry(&backoff, started)) return give_up(etcd, seen, err);
        BR_TRY(br_backoff_pause(&backoff, 0, err));
    }
}

static br_status store_token(br_etcd *etcd, const char *token, br_error *err) {
    BR_TRY(br_secret_remember(br_slice_of(token), err));
    char *copy = strdup(token);
    if (!copy) return br_fail_memory(err);
    pthread_mutex_lock(&etcd->mutex);
    free(etcd->token);
    etcd->token = copy;
    pthread_mutex_unlock(&etcd->mutex);
    return BR_OK;
}

static br_status log_in(br_etcd *etcd, br_error *err) {
    Etcd__LoginRequest request = ETCD__LOGIN_REQUEST__INIT;
    request.user = (char *)etcd->user;
    request.password = (char *)etcd->password;
    br_etcd_call call = {.method = "Auth/Authenticate",
                         .message = &request.base,
                         .reply_type = &etcd__login_reply__descriptor};
    br_grpc_reply reply = {0};
    br_status status = try_members(etcd, &call, &reply, err);
    if (status == BR_OK)
        status = store_token(etcd, ((const Etcd__LoginReply *)reply.message)->token, err);
    else if (br_etcd_error_contains(&reply, "authentication is not enabled"))
        status = store_token(etcd, "", err);
    else if (br_etcd_error_contains(&reply, "authentication failed"))
        status = br_fail(err, BR_DENIED, "%s refuses the login of %s: wrong user name or password", etcd->url,
                         etcd->user);
    br_grpc_reply_free(&reply);
    return status;
}

static bool needs_login(const br_grpc_reply *reply) {
    return reply->code == BR_GRPC_UNAUTHENTICATED || br_etcd_error_contains(reply, "user name is empty") ||
           br_etcd_error_contains(reply, "revision of auth store is old") ||
           br_etcd_error_contains(reply, "revision in header is old");
}

br_status br_etcd_send(br_etcd *etcd, br_etcd_call *call, br_grpc_reply *reply, br_error *err) {
    for (unsigned logins = 0;; logins++) {
        br_status status = try_members(etcd, call, reply, err);
        if (status == BR_OK || !needs_login(reply) || logins == MOST_LOGINS) return status;
        if (!etcd->user)
            return br_fail(
                err, BR_DENIED,
                "%s needs a login: give {option:user} and {option:password_file}, or set ETCDCTL_USER",
                etcd->url);
        BR_TRY(log_in(etcd, err));
    }
}

/* If the read is refused, an empty transaction, which anyone may send, gets that member's revision. It is
 * current, because a member catches up with the leader before it checks permissions. */
static br_status request_revision(br_etcd *etcd, bool stale, br_grpc_reply *reply, br_error *err) {
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = br_slice_to_proto((br_slice){(const uint8_t *)"", 1});
    request.count_only = true;
    request.serializable = stale;
    br_etcd_call read = {.method = "KV/Range",
                         .message = &request.base,
                         .reply_type = &etcd__reply__descriptor,
                         .without_leader = stale};
    br_etcd_call empty = {.method = "KV/Txn", .reply_type = &etcd__reply__descriptor, .without_leader = true};
    for (size_t tries = 0; tries <= etcd->members.list.count; tries++) {
        br_status status = br_etcd_send(etcd, &read, reply, err);
        if (reply->code != BR_GRPC_PERMISSION_DENIED) return status;
        BR_TRY(br_etcd_send(etcd, &empty, reply, err));
        if (empty.member == read.member) return BR_OK;
    }
    return br_fail(err, BR_UNAVAILABLE, "the members of %s keep failing", etcd->url);
}

br_status br_etcd_revision(br_etcd *etcd, bool stale, int64_t *out, br_error *err) {
    br_grpc_reply reply = {0};
    br_status status = request_revision(etcd, stale, &reply, err);
    *out = status == BR_OK ? ((const Etcd__Reply *)reply.message)->header->revision : 0;
    br_grpc_reply_free(&reply);
    return status == BR_OK && *out <= 0 ? br_fail(err, BR_CORRUPT, "%s tells no revision", etcd->url)
                                        : status;
}

br_status br_etcd_open(br_etcd *etcd, const br_url *url, const br_parameters *parameters, br_error *err) {
    *etcd = (br_etcd){.mutex = PTHREAD_MUTEX_INITIALIZER};
    const char *tls = br_parameter(parameters, "tls");
    const char *members = *url->host ? url->host : br_parameter(parameters, "endpoints");
    /* A URL gives the limit in seconds, and overrides the option. */
    const char *seconds = br_parameter(parameters, "retry-for"),
               *ms = br_parameter(parameters, BR_RETRY_FOR_MS);
    etcd->retry_for = seconds ? strtod(seconds, NULL) : ms ? strtod(ms, NULL) / 1000 : DEFAULT_RETRY_SECONDS;
    if (!(etcd->retry_for > 0)) return br_fail(err, BR_ARGUMENT, "retry-for must be a number of seconds");
    BR_TRY(check_parameters(url, parameters, err));
    BR_TRY(store_login(etcd, parameters, err));
    BR_TRY(br_grpc_open(parameters, &etcd->grpc, err));
    BR_TRY(add_members(etcd, members ? members : "", tls && strcmp(tls, "false") != 0, err));
    BR_TRY(br_arena_check(&etcd->strings, err));
    return etcd->user ? log_in(etcd, err) : BR_OK;
}

void br_etcd_close(br_etcd *etcd) {
    br_grpc_close(etcd->grpc);
    br_names_free(&etcd->members);
    br_arena_free(&etcd->strings);
    free(etcd->token);
}
