/* A bucket of an object store. A driver knows its service's requests; uploads in parts, reading ahead,
 * retries and locks are the same for all. Safe from any thread. A key is an object's whole name in the
 * bucket. */
#pragma once

#include "net/http.h"
#include "storage/cloud/client/encoding.h"
#include "storage/storage.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct br_cloud br_cloud;
typedef struct br_credentials br_credentials; /* In credentials.h. */
typedef struct br_request br_request;         /* This and the next are in request.h. */
typedef struct br_attempt br_attempt;

/* A metadata field with the writer's nonce: after a lost reply, it shows whether an object is ours. */
#define BR_WRITER_FIELD "brluawriter"

typedef struct {
    const char *key;
    br_nonce writer;
    bool short_lived; /* No storage class applies to such an object. */
    char *upload_id;  /* Owned. From `begin`. */
    uint32_t crc32c;  /* Of the parts so far, for a driver that takes them one at a time. */
} br_new_object;

typedef struct {
    char text[128];
} br_part_tag;

typedef struct {
    unsigned number; /* From 1. */
    uint64_t offset;
    br_slice bytes;
    bool last;
    br_part_tag tag; /* From `put_part`, for `finish`. */
} br_part;

typedef struct {
    const char *prefix;
    br_depth depth;
    const char *token; /* NULL for the first page. */
} br_page;

/* A driver for one cloud service. Messages leave naming the object to the caller. Optional: may be NULL. */
typedef struct {
    const char *scheme;
    const char *const *parameters; /* Of its URLs, ending in NULL. */
    unsigned parts_at_once, keys_per_removal;

    /* Checks the settings, and adds those that come from the environment. It makes no request. */
    br_status (*configure)(br_cloud *self, br_error *err);
    br_status (*find_credentials)(br_cloud *self, br_credentials *out, br_error *err);
    /* Sets the URL, and adds the headers that authorize it. */
    void (*sign)(br_cloud *self, const br_request *request, br_attempt *attempt);
    /* Optional. Takes the bucket's real location from an error reply; true if it found one. */
    bool (*redirect)(br_cloud *self, const br_request *request);

    /* Prepares a request for an object's bytes if `method` is "GET", or for its metadata if it is "HEAD". */
    void (*prepare_read)(const br_cloud *self, br_request *request, const char *method, const char *key);
    const char
        *writer_field; /* Where the metadata has BR_WRITER_FIELD: a header, or a path in the document. */

    /* Sends `request`, reads the reply with br_read_page, and sets the token of the next page or NULL. */
    br_status (*list)(br_cloud *self, br_page *page, br_request *request, br_listing *out, br_error *err);
    br_status (*remove)(br_cloud *self, const char *const *keys, size_t count, br_error *err);

    /* Creates a whole object, unless the key is taken. */
    br_status (*put)(br_cloud *self, const br_new_object *object, br_slice bytes, br_error *err);
    /* The same in parts. All but `put_part` are optional; without `finish`, the last part commits. */
    br_status (*begin)(br_cloud *self, br_new_object *object, br_error *err);
    br_status (*put_part)(br_cloud *self, br_new_object *object, br_part *part, br_error *err);
    br_status (*finish)(br_cloud *self, const br_new_object *object, const br_part_tag *tags, size_t count,
                        br_error *err);
    br_status (*abort)(br_cloud *self, const br_new_object *object, br_error *err);
    /* Optional. Aborts the unfinished uploads that brlua began under the prefix. */
    br_status (*sweep)(br_cloud *self, const char *prefix, br_depth depth, br_error *err);

    /* Optional. The setting that gives new objects their class, and whether a class is an archive. */
    const char *class_setting;
    bool (*is_archive)(const char *storage_class);
    /* Optional. Reads an object's state from the headers of its metadata. */
    void (*read_state)(const br_parameters *headers, br_object_state *out);
    /* Needed if `read_state` can show a retention. */
    br_status (*retain)(br_cloud *self, const char *key, br_retention retention, br_error *err);

    /* Adds what a server that writes here needs, beside the settings or instead of them. */
    br_status (*describe)(br_cloud *self, bool with_credentials, br_parameters *out, br_error *err);
} br_cloud_ops;

extern const br_cloud_ops br_s3_driver, br_gcs_driver, br_azure_driver;

struct br_cloud {
    const br_cloud_ops *ops;
    br_parameters settings; /* From the URL, then the options, then the environment. Fixed once open. */
    const char *bucket;
    const char *origin, *base_path; /* Of the endpoint, as "https://host:1" and "/path" or "". May be NULL. */
    double retry_time, first_retry_time, stall_timeout, lock_lease;

    pthread_mutex_t credentials_mutex; /* Guards the next three. It is held while credentials are renewed. */
    br_parameters credentials;
    double credentials_renew_at, credentials_expire_at;

    atomic_bool had_credentials, has_answered;
    atomic_bool refuses_conditions; /* It has answered NotImplemented to a conditional write. */
    atomic_bool is_down;            /* A request has given up, and none has been answered since. */
    atomic_uint references, parts_in_flight;
    atomic_bool clock_known; /* `clock_offset` comes from the storage's own Date header. */
    _Atomic double clock_offset;
    /* While `fenced`, no write or removal is sent once br_uptime has reached `fence`. */
    atomic_bool fenced;
    _Atomic double fence;

    pthread_mutex_t mutex; /* Guards what follows. */
    BR_LIST(br_curl *) idle_connections;
    char region[64];
};

/* Release it whatever the outcome. */
BR_MUST_USE br_status br_cloud_open(const br_cloud_ops *ops, const char *bucket, const char *url,
                                    const br_parameters *options, br_cloud **out, br_error *err);
br_cloud *br_cloud_retain(br_cloud *cloud);
void br_cloud_release(br_cloud *cloud); /* Accepts NULL. */

static inline const char *br_setting(const br_cloud *cloud, const char *name) {
    return br_parameter(&cloud->settings, name);
}

/* For `configure`: sets a setting, unless it is set already or `value` is NULL. */
BR_MUST_USE br_status br_cloud_default(br_cloud *cloud, const char *name, const char *value, br_error *err);
BR_MUST_USE br_status br_cloud_defaults(br_cloud *cloud, const br_named_value *defaults, size_t count,
                                        br_error *err);
/* For `configure`: sets `origin` and `base_path`. */
BR_MUST_USE br_status br_cloud_set_endpoint(br_cloud *cloud, const char *endpoint, br_error *err);
/* For `begin`: copies the upload's `id` from the reply into `object`. A NULL or empty `id` is an error. */
BR_MUST_USE br_status br_keep_upload_id(br_new_object *object, const char *id, br_error *err);
/* Whether a setting holds a credential, or says where to find one. */
bool br_is_credential_setting(const char *name);

/* Sends one HTTP request, without retries, on a pooled connection. */
BR_MUST_USE br_status br_cloud_http(br_cloud *cloud, br_http_request request, br_http_reply *reply,
                                    br_error *err);
/* The seconds for which a request may go on failing before it gives up. */
double br_cloud_retry_limit(const br_cloud *cloud);

/* The storage's clock, as its replies have shown it; until then, this machine's. */
time_t br_cloud_time(const br_cloud *cloud);
/* Sets br_cloud_time from the Date of the storage's reply. `sent_at` is the request's br_uptime. */
void br_cloud_learn_time(br_cloud *cloud, const br_http_reply *reply, double sent_at);
/* Sets br_cloud_time from another service's reply, unless the storage has already set it. */
void br_cloud_guess_time(br_cloud *cloud, const br_http_reply *reply);
/* Like br_monotonic, but it also runs while the machine is suspended. */
double br_uptime(void);
