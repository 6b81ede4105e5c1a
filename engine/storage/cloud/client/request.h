/* One request to an object store, and the one place where requests are tried again. */
#pragma once

#include "storage/cloud/client/credentials.h"

/* A range of an object to read. A try that breaks off is resumed where it ended. */
typedef struct {
    uint64_t offset;
    size_t size, received; /* Less is received only at the object's end. */
    uint8_t *out;
    uint64_t object_size;
    char version[128]; /* The ETag: set by the first reply if empty, and demanded of all others. */
} br_range_read;

/* A driver fills the members up to `range`. Close the request whatever the outcome. */
struct br_request {
    const char *method;
    const char *path, *query; /* Escaped. The query may be NULL, and has its names in order. */
    br_parameters headers;    /* With lowercase names. */
    br_slice body;
    const char *expected_root; /* If set, a success whose body has another root is tried again. */
    const char *or_field;      /* A document that has this field may have any root. */
    bool ends_upload;          /* A conflict is then BR_CONFLICT, and not tried again. */
    long also_success;         /* A status beside 2xx. */
    br_range_read *range;
    br_arena strings;

    br_http_reply reply;
    br_document document;
};

/* What one try sends. It starts with the request's headers. */
struct br_attempt {
    const char *url;
    br_parameters headers, credentials;
    time_t time; /* By the storage's clock. */
    br_arena strings;
};

/* Adds to the query. A NULL value adds nothing. */
void br_request_query(br_request *request, const char *name, const char *value);
/* Sets the body, with an MD5 for the service to check. Buckets under Object Lock demand one. */
void br_request_checked_body(br_request *request, br_slice body);

/* Signs and sends until it succeeds, is refused for good, or has failed for the cloud's `retry_time`. */
BR_MUST_USE br_status br_request_send(br_cloud *cloud, br_request *request, br_error *err);
void br_request_close(br_request *request);
/* Sends and closes, for a caller that does not need the reply. */
BR_MUST_USE br_status br_request_finish(br_cloud *cloud, br_request *request, br_error *err);
/* Like br_request_finish, with `body` as the body, which it then frees. */
BR_MUST_USE br_status br_request_finish_with(br_cloud *cloud, br_request *request, br_buf *body,
                                             br_error *err);

/* Authorizes the attempt with the credentials' bearer token, if they have one. */
void br_attempt_add_bearer_token(br_attempt *attempt);
void br_attempt_free(br_attempt *attempt);
