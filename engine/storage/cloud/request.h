/* One request to an object store, and the one place where requests are tried again. */
#pragma once

#include "net/http.h"
#include "storage/cloud/document.h"
#include "storage/cloud/wire.h"

typedef struct br_cloud br_cloud;

/* A range of an object to read. A try that breaks off is resumed where it ended. */
typedef struct {
    uint64_t offset;
    size_t size, received; /* Less is received only at the object's end. */
    uint8_t *out;
    uint64_t object_size;
    char version[128]; /* The ETag: set by the first reply if empty, and demanded of all others. */
} br_span;

/* A driver fills the first group. Close it whatever the outcome. */
typedef struct {
    const char *method;
    const char *path, *query; /* Escaped. The query may be NULL, and has its names in order. */
    br_parameters headers;    /* With lowercase names. */
    br_slice body;
    const char *expected_root; /* A success whose body is not such a document is tried again. */
    long also_success;         /* A status beside 2xx. */
    br_span *span;
    br_arena strings;

    br_http_reply reply;
    br_document document;
} br_request;

/* What one try sends. It starts with the request's headers. */
typedef struct {
    const char *url;
    br_parameters headers, credentials;
    time_t time; /* By the storage's clock. */
    br_arena strings;
} br_attempt;

/* A NULL value sets nothing. Want of memory shows in `strings`. */
void br_set_header(br_parameters *headers, const char *name, const char *value);
void br_sort_headers(br_parameters *headers);
/* Adds to the query. A NULL value adds nothing. */
void br_request_query(br_request *request, const char *name, const char *value);
/* Sets the body, with an MD5 for the service to check. Buckets under Object Lock demand one. */
void br_request_checked_body(br_request *request, br_slice body);

/* Signs and sends until it succeeds, is refused for good, or has failed for the cloud's `retry_time`. */
BR_MUST_USE br_status br_request_send(br_cloud *cloud, br_request *request, br_error *err);
void br_request_close(br_request *request);
/* Both, for a reply that has nothing more to say. */
BR_MUST_USE br_status br_request_finish(br_cloud *cloud, br_request *request, br_error *err);
/* The same with a body that was built for it, which it frees. */
BR_MUST_USE br_status br_request_finish_with(br_cloud *cloud, br_request *request, br_buf *body,
                                             br_error *err);

/* Authorizes it with the credentials' bearer token, if they have one. */
void br_attempt_bear_token(br_attempt *attempt);
void br_attempt_free(br_attempt *attempt);
