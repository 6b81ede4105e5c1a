/* Credentials that are found late, and found again before they expire. Safe from any thread. */
#pragma once

#include "net/http.h"
#include "storage/cloud/document.h"

#include <pthread.h>

typedef struct br_cloud br_cloud;

/* What a driver's search finds. The names are those of its URL parameters, or BR_BEARER_TOKEN. */
typedef struct {
    br_parameters values;
    double seconds; /* For how long they hold; 0 is for good. */
    br_arena scratch;
    bool answered; /* The last service that was asked is there. */
} br_grant;

#define BR_BEARER_TOKEN "bearer-token"

typedef struct {
    pthread_mutex_t mutex;
    br_parameters values;
    double renew_at, expires_at;
} br_credentials;

/* Adds the present ones to `out`. */
BR_MUST_USE br_status br_credentials_get(br_credentials *self, br_cloud *cloud, br_parameters *out,
                                         br_error *err);
/* After a service has called them stale. */
BR_MUST_USE br_status br_credentials_expire(br_credentials *self, br_error *err);

/* The rest is for drivers. */

/* Adds a value, which may be NULL, and keeps it out of all messages. */
BR_MUST_USE br_status br_grant_secret(br_grant *grant, const char *name, const char *value, br_error *err);
void br_grant_free(br_grant *grant);
/* Reads a small file that a person may have written: without a byte-order mark or space around it. */
BR_MUST_USE br_status br_grant_read_file(br_grant *grant, const char *path, const char **out, br_error *err);
/* Makes one request of a service that hands out credentials, and keeps the reply's body in the scratch. */
BR_MUST_USE br_status br_grant_ask(br_grant *grant, br_cloud *cloud, br_http_request request,
                                   const char **body, br_error *err);
/* The same for an OAuth service, taking its token. `form` is posted unless it is NULL. */
BR_MUST_USE br_status br_grant_ask_for_token(br_grant *grant, br_cloud *cloud, br_http_request request,
                                             const char *form, br_error *err);
/* A request to this machine's metadata service, which goes through no proxy and is not waited for long. */
br_http_request br_metadata_request(const char *url, const br_parameters *headers);
/* Sorts a failure of that service, the last place to look: unless it is busy or has served before, there is
 * none, and the error says `advice`. */
BR_MUST_USE br_status br_metadata_failure(const br_grant *grant, const br_cloud *cloud, const char *advice,
                                          br_error *err);
/* Takes an OAuth token from that service. */
BR_MUST_USE br_status br_grant_from_metadata(br_grant *grant, br_cloud *cloud, const char *url,
                                             br_named_value header, const char *advice, br_error *err);

/* A variable of the environment; NULL if it is unset or empty. */
const char *br_variable(const char *name);
bool br_variable_is_true(const char *name);

static inline const char *br_either(const char *first, const char *second) {
    return first ? first : second;
}
