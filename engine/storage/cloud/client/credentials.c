#include "storage/cloud/client/credentials.h"

#include "base/os/clock.h"
#include "base/secret.h"
#include "base/threads/async.h"
#include "storage/cloud/client/service_error.h"

#include <fcntl.h>
#include <math.h>
#include <strings.h>

/* Metadata services hand out new credentials five minutes before the old ones end. */
enum { RENEW_EARLY_SECONDS = 240, RENEW_AGAIN_SECONDS = 10 };
enum { METADATA_SECONDS = 3, SERVICE_SECONDS = 30 };
/* How long to wait for a metadata service to start. A new pod's takes longer; Azure's updates take 70 s. */
enum { STARTING_SECONDS = 10, POD_STARTING_SECONDS = 30, UPDATING_SECONDS = 70 };
#define FILE_LIMIT BR_MIB

static br_status renew(br_cloud *cloud, br_error *err) {
    br_credentials creds = {0};
    double now = br_monotonic();
    br_status status = cloud->ops->find_credentials(cloud, &creds, err);
    if (status == BR_OK) {
        br_parameters_free(&cloud->credentials);
        cloud->credentials = creds.values;
        creds.values = (br_parameters){0};
        cloud->credentials_expire_at = creds.seconds > 0 ? now + creds.seconds : INFINITY;
        cloud->credentials_renew_at =
            cloud->credentials_expire_at - BR_MIN(creds.seconds / 2, RENEW_EARLY_SECONDS);
        cloud->had_credentials = true;
    } else if (br_monotonic() < cloud->credentials_expire_at) {
        cloud->credentials_renew_at =
            BR_MIN(br_monotonic() + RENEW_AGAIN_SECONDS, cloud->credentials_expire_at);
        status = BR_OK; /* The old credentials are still valid. */
    }
    br_credentials_free(&creds);
    return status;
}

br_status br_cloud_credentials(br_cloud *cloud, br_parameters *out, br_error *err) {
    BR_TRY(br_mutex_lock(&cloud->credentials_mutex, err));
    br_status status = br_monotonic() < cloud->credentials_renew_at ? BR_OK : renew(cloud, err);
    if (status == BR_OK) status = br_parameters_add_all(out, &cloud->credentials, err);
    pthread_mutex_unlock(&cloud->credentials_mutex);
    return status;
}

br_status br_cloud_expire_credentials(br_cloud *cloud, br_error *err) {
    BR_TRY(br_mutex_lock(&cloud->credentials_mutex, err));
    cloud->credentials_renew_at = cloud->credentials_expire_at = 0;
    pthread_mutex_unlock(&cloud->credentials_mutex);
    return BR_OK;
}

br_status br_credentials_add_secret(br_credentials *creds, const char *name, const char *value,
                                    br_error *err) {
    if (!value) return BR_OK;
    BR_TRY(br_secret_remember(br_slice_of(value), err));
    return br_parameters_add(&creds->values, name, value, err);
}

void br_credentials_free(br_credentials *creds) {
    br_parameters_free(&creds->values);
    br_arena_free(&creds->scratch);
}

static br_status keep_text(br_credentials *creds, br_slice text, const char **out, br_error *err) {
    if (br_starts_with(text, "\xff\xfe") || br_starts_with(text, "\xfe\xff"))
        return br_fail(err, BR_ARGUMENT, "it is UTF-16; save it as UTF-8");
    size_t start = br_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    while (start < text.size && text.data[start] <= ' ') start++;
    while (start < text.size && text.data[text.size - 1] <= ' ') text.size--;
    *out = br_arena_text(&creds->scratch, (br_slice){text.data + start, text.size - start});
    return br_arena_check(&creds->scratch, err);
}

br_status br_credentials_read_file(br_credentials *creds, const char *path, const char **out, br_error *err) {
    *out = "";
    if (strcmp(path, "/dev/null") == 0) return BR_OK;
    br_file *file;
    br_buf bytes = {0};
    br_status status = br_file_open_at(AT_FDCWD, path, &file, err);
    if (status == BR_OK) {
        status = file->size > FILE_LIMIT ? br_fail(err, BR_ARGUMENT, "it is far too large")
                                         : br_file_read(file, 0, file->size, &bytes, err);
        if (status == BR_OK) status = keep_text(creds, br_buf_slice(&bytes), out, err);
        if (status != BR_OK) br_error_prefix(err, "read %s", path);
    }
    br_file_close(file);
    br_buf_free(&bytes);
    /* BR_NOT_FOUND would pass for a missing object. */
    if (status != BR_OK && status != BR_NOMEM) status = err->status = BR_DENIED;
    return status;
}

static br_status read_error_reply(const br_http_reply *reply, br_error *err) {
    br_document body = {0};
    br_remedy unused;
    br_status status = br_document_parse(&body, br_buf_slice(&reply->body), err);
    if (status == BR_OK && br_service_error(reply, &body, &unused, err) != BR_UNAVAILABLE)
        err->status = BR_DENIED;
    br_document_free(&body);
    return br_error_status(err);
}

br_status br_credentials_fetch(br_credentials *creds, br_cloud *cloud, br_http_request request,
                               const char **body, br_error *err) {
    *body = "";
    BR_TRY(br_arena_check(&creds->scratch, err));
    if (request.headers) BR_TRY(br_arena_check(&request.headers->strings, err));
    if (request.timeout == 0) request.timeout = SERVICE_SECONDS;
    request.body_limit = FILE_LIMIT;
    br_http_reply reply = {0};
    br_status status = br_cloud_http(cloud, request, &reply, err);
    br_cloud_guess_time(cloud, &reply);
    creds->reply_status = reply.status;
    if (status == BR_OK)
        status = reply.status == 200 ? keep_text(creds, br_buf_slice(&reply.body), body, err)
                                     : read_error_reply(&reply, err);
    br_http_reply_free(&reply);
    return status;
}

static br_status take_token(br_credentials *creds, const br_document *reply, br_error *err) {
    const char *token = br_document_get(reply, "access_token");
    uint64_t seconds;
    if (!token || !br_parse_decimal(br_document_get(reply, "expires_in"), &seconds))
        return br_fail(err, BR_DENIED, "the reply holds no token");
    creds->seconds = (double)BR_MAX(seconds, 1);
    return br_credentials_add_secret(creds, BR_BEARER_TOKEN, token, err);
}

br_status br_fetch_oauth_token(br_credentials *creds, br_cloud *cloud, br_http_request request,
                               const char *form, br_error *err) {
    br_parameters headers = {0};
    br_document reply = {0};
    if (form) {
        br_set_header(&headers, "content-type", "application/x-www-form-urlencoded");
        request.method = "POST";
        request.headers = &headers;
        request.body = br_slice_of(form);
    }
    const char *body;
    br_status status = br_credentials_fetch(creds, cloud, request, &body, err);
    if (status == BR_OK) status = br_document_parse(&reply, br_slice_of(body), err);
    if (status == BR_OK) status = take_token(creds, &reply, err);
    br_document_free(&reply);
    br_parameters_free(&headers);
    return status;
}

br_http_request br_metadata_request(const char *url, const br_parameters *headers) {
    return (br_http_request){.url = url, .headers = headers, .proxy = "", .timeout = METADATA_SECONDS};
}

/* 0 if the failure is no sign of a service that is starting. */
static double time_to_start(const br_credentials *creds, br_metadata_service service, br_status status) {
    if (service.vanishes_in_updates && creds->reply_status == 410) return UPDATING_SECONDS;
    bool is_absent = creds->reply_status ? service.vanishes_in_updates && creds->reply_status == 404
                                         : status == BR_UNAVAILABLE;
    return !is_absent ? 0 : br_getenv("KUBERNETES_SERVICE_HOST") ? POD_STARTING_SECONDS : STARTING_SECONDS;
}

br_status br_metadata_retry(const br_credentials *creds, const br_cloud *cloud, br_metadata_service service,
                            br_backoff *backoff, br_error *err) {
    if (err->status != BR_UNAVAILABLE && err->status != BR_DENIED && err->status != BR_ARGUMENT)
        return br_error_status(err);
    double limit = time_to_start(creds, service, err->status);
    if (cloud->had_credentials) {
        /* A renewal must not hold the requests up. Once the old credentials end, their retries take over. */
        if (limit > 0) err->status = BR_UNAVAILABLE;
        return br_wrap(err, "renew the credentials at the metadata service");
    }
    backoff->limit = BR_MIN(limit, cloud->retry_time);
    backoff->first_pause = 0.5;
    backoff->longest_pause = 4;
    if (limit > 0 && br_backoff_may_retry(backoff, br_monotonic())) return br_backoff_pause(backoff, 0, err);
    if (creds->reply_status && err->status == BR_UNAVAILABLE) return br_wrap(err, "ask the metadata service");
    br_error cause = *err;
    return br_fail(err, BR_DENIED, "%s (the metadata service has none: %s)", service.advice, cause.text);
}

br_status br_fetch_metadata_token(br_credentials *creds, br_cloud *cloud, br_metadata_service service,
                                  br_error *err) {
    br_parameters headers = {0};
    br_set_header(&headers, service.header.name, service.header.value);
    br_backoff backoff = {0};
    br_status status;
    do status = br_fetch_oauth_token(creds, cloud, br_metadata_request(service.url, &headers), NULL, err);
    while (status != BR_OK && (status = br_metadata_retry(creds, cloud, service, &backoff, err)) == BR_OK);
    br_parameters_free(&headers);
    return status;
}

const char *br_getenv(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool br_getenv_is_true(const char *name) {
    return strcasecmp(br_either(br_getenv(name), ""), "true") == 0;
}
