/* Credentials that are looked up on first use, and renewed before they expire. Safe from any thread. */
#pragma once

#include "base/threads/backoff.h"
#include "storage/cloud/client/cloud.h"
#include "storage/cloud/client/document.h"

/* The result of a driver's lookup. The names are those of its URL parameters, or BR_BEARER_TOKEN. */
struct br_credentials {
    br_parameters values;
    double seconds; /* For how long they are valid; 0 is forever. */
    br_arena scratch;
    long reply_status; /* Of the last service that was asked; 0 if it sent no reply. */
};

#define BR_BEARER_TOKEN "bearer-token"

/* Adds the cloud's current credentials to `out`, and renews them first if that is due. */
BR_MUST_USE br_status br_cloud_credentials(br_cloud *cloud, br_parameters *out, br_error *err);
/* Forces a renewal, after a service has rejected the credentials as expired. */
BR_MUST_USE br_status br_cloud_expire_credentials(br_cloud *cloud, br_error *err);

/* The rest is for drivers. */

/* Adds a value, which may be NULL, and keeps it out of all messages. */
BR_MUST_USE br_status br_credentials_add_secret(br_credentials *creds, const char *name, const char *value,
                                                br_error *err);
void br_credentials_free(br_credentials *creds);
/* Reads a small file that a person may have written: without a byte-order mark or space around it. */
BR_MUST_USE br_status br_credentials_read_file(br_credentials *creds, const char *path, const char **out,
                                               br_error *err);
/* Makes one request of a service that hands out credentials, and keeps the reply's body in the scratch. */
BR_MUST_USE br_status br_credentials_fetch(br_credentials *creds, br_cloud *cloud, br_http_request request,
                                           const char **body, br_error *err);
/* Asks an OAuth service for a token, and adds it to `creds`. `form` is posted unless it is NULL. */
BR_MUST_USE br_status br_fetch_oauth_token(br_credentials *creds, br_cloud *cloud, br_http_request request,
                                           const char *form, br_error *err);
/* A request to this machine's metadata service, with no proxy and a short timeout. */
br_http_request br_metadata_request(const char *url, const br_parameters *headers);

typedef struct {
    const char *url;
    br_named_value header;
    const char *advice;       /* For a machine that has no credentials. */
    bool vanishes_in_updates; /* It answers 404 or 410 for a while, as Azure's does. */
} br_metadata_service;

/* Call it when the metadata service, the last place to look, has failed; `backoff` starts as all zero. Gives
 * BR_OK, after a pause, if the service may be starting: try again. Otherwise it explains the failure: unless
 * the service is busy or has given credentials before, the machine is taken to have no credentials. */
BR_MUST_USE br_status br_metadata_retry(const br_credentials *creds, const br_cloud *cloud,
                                        br_metadata_service service, br_backoff *backoff, br_error *err);
/* Takes an OAuth token from the metadata service. */
BR_MUST_USE br_status br_fetch_metadata_token(br_credentials *creds, br_cloud *cloud,
                                              br_metadata_service service, br_error *err);

/* A variable of the environment; NULL if it is unset or empty. */
const char *br_getenv(const char *name);
bool br_getenv_is_true(const char *name);

static inline const char *br_either(const char *first, const char *second) {
    return first ? first : second;
}
