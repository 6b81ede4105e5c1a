/* What all users of libcurl share. Safe from any thread; each handle, one thread at a time. */
#pragma once

#include "base/bytes.h"
#include "base/threads/loop.h"

#include <curl/curl.h>

/* Paths of PEM files; each may be NULL. No `ca` means the system's, and no `cert` no client certificate. */
typedef struct {
    const char *ca, *cert, *key;
} br_tls;

/* A handle with a connection cache of its own. All zero is closed. */
typedef struct {
    CURL *easy;
    CURLM *multi;
    CURLcode result; /* Of the last transfer, if libcurl ended it. */
    char detail[CURL_ERROR_SIZE];
} br_curl;

/* Opens a handle, or resets an open one and keeps its connections. Close it whatever the outcome. */
BR_MUST_USE br_status br_curl_prepare(br_curl *curl, const br_tls *tls, br_error *err);
/* Runs the transfer until it ends or br_loop_check fails. `watch` may be NULL; it is called many times a
 * second, and stops the transfer by failing. */
BR_MUST_USE br_status br_curl_perform(br_curl *curl, br_call watch, void *context, br_error *err);
/* Classifies a transfer's outcome: BR_DENIED for certificates and logins, BR_UNAVAILABLE where another try
 * may help. The text never holds the URL. */
BR_MUST_USE br_status br_curl_outcome(const br_curl *curl, CURLcode code, br_error *err);
void br_curl_close(br_curl *curl);

/* Adds to a list for CURLOPT_HTTPHEADER. An empty value suppresses libcurl's own header of that name. */
BR_MUST_USE br_status br_curl_add_header(struct curl_slist **headers, const char *name, const char *value,
                                         br_error *err);

/* For callers that run several handles in a CURLM of their own. br_curl_start comes before making one;
 * br_curl_advance moves its transfers, heeding br_loop_check; br_curl_wait waits briefly for them. */
BR_MUST_USE br_status br_curl_start(br_error *err);
BR_MUST_USE br_status br_curl_advance(CURLM *multi, br_error *err);
BR_MUST_USE br_status br_curl_wait(CURLM *multi, br_error *err);
