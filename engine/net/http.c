#include "net/http.h"

#include "base/os/clock.h"

#include <ctype.h>

#define DEFAULT_BODY_LIMIT (64 * BR_MIB)
#define TRANSFER_BUFFER ((long)(256 * BR_KIB))

typedef struct {
    br_curl *curl;
    const br_http_request *request;
    br_http_reply *reply;
    struct curl_slist *headers;
    curl_off_t moved; /* Bytes sent and received; `moved_at` is when that last grew. */
    double moved_at;
    br_error error; /* A callback's failure, which libcurl would report only as a write error. */
} exchange;

static br_status keep_header(exchange *self, br_slice line, br_error *err) {
    br_http_reply *reply = self->reply;
    if (br_starts_with(line, "HTTP/"))
        br_parameters_free(&reply->headers); /* Drops the headers of a proxy's reply or a 100 Continue. */
    while (line.size && isspace(line.data[line.size - 1])) line.size--;
    char *name = (char *)br_arena_text(&reply->headers.strings, line), *value = strchr(name, ':');
    BR_TRY(br_arena_check(&reply->headers.strings, err));
    if (!value) return BR_OK;
    *value++ = '\0';
    for (char *at = name; *at; at++) *at = (char)tolower((unsigned char)*at);
    return br_parameters_add(&reply->headers, name, value + strspn(value, " \t"), err);
}

static br_status keep_body(exchange *self, br_slice bytes, br_error *err) {
    br_sink *sink = self->request->sink;
    curl_easy_getinfo(self->curl->easy, CURLINFO_RESPONSE_CODE, &self->reply->status);
    if (sink && self->reply->status / 100 == 2) return sink->write(sink, bytes, err);
    size_t limit = self->request->body_limit ? self->request->body_limit : DEFAULT_BODY_LIMIT;
    if (bytes.size > limit - self->reply->body.size)
        return br_fail(err, BR_UNSUPPORTED, "the reply is over the limit of %zu bytes", limit);
    br_buf_append(&self->reply->body, bytes);
    return br_buf_check(&self->reply->body, err);
}

static size_t on_header(char *data, size_t one, size_t size, void *context) {
    exchange *self = context;
    self->error.status = keep_header(self, (br_slice){(uint8_t *)data, one * size}, &self->error);
    return self->error.status == BR_OK ? size : 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *context) {
    exchange *self = context;
    self->error.status = keep_body(self, (br_slice){(uint8_t *)data, one * size}, &self->error);
    return self->error.status == BR_OK ? size : 0;
}

/* libcurl's own low-speed limit averages over six seconds, and so fires that much too late. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_receive, (void)to_send;
    exchange *self = context;
    double now = br_monotonic(), limit = self->request->stall_timeout;
    if (received + sent != self->moved) {
        self->moved = received + sent;
        self->moved_at = now;
    } else if (self->error.status == BR_OK && now - self->moved_at > limit) {
        br_error_set(&self->error, BR_UNAVAILABLE, "nothing moved for %g s", limit);
    }
    return self->error.status != BR_OK;
}

static br_status add_headers(exchange *self, br_error *err) {
    const br_parameters *headers = self->request->headers;
    for (size_t i = 0; headers && i < headers->list.count; i++)
        BR_TRY(br_curl_add_header(&self->headers, headers->list.items[i].name, headers->list.items[i].value,
                                  err));
    /* Empty headers keep libcurl from adding its own. */
    BR_TRY(br_curl_add_header(&self->headers, "Expect", "", err));
    return br_curl_add_header(&self->headers, "Content-Type", "", err);
}

static bool set_options(exchange *self) {
    const br_http_request *request = self->request;
    CURL *easy = self->curl->easy;
    const char *method = request->method ? request->method : "GET";
    bool has_body = request->body.size || method[0] == 'P';
    const void *body = request->body.size ? (const void *)request->body.data : "";
    return !(
        curl_easy_setopt(easy, CURLOPT_URL, request->url) ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
        curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
        curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L) ||
        curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0)) ||
        (has_body && (curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body) ||
                      curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size))) ||
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers) ||
        curl_easy_setopt(easy, CURLOPT_PROXY, request->proxy) ||
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                         request->timeout > 0 ? (long)(request->timeout * 1000) + 1 : 0) ||
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, TRANSFER_BUFFER) ||
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, TRANSFER_BUFFER) ||
        curl_easy_setopt(easy, CURLOPT_NOPROGRESS, (long)(request->stall_timeout <= 0)) ||
        curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress) ||
        curl_easy_setopt(easy, CURLOPT_XFERINFODATA, self) ||
        curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) ||
        curl_easy_setopt(easy, CURLOPT_HEADERDATA, self) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, self));
}

static br_status perform(exchange *self, br_error *err) {
    br_http_reply *reply = self->reply;
    BR_TRY(br_curl_prepare(self->curl, &self->request->tls, err));
    BR_TRY(add_headers(self, err));
    if (!set_options(self)) return br_fail_memory(err);
    if (br_curl_perform(self->curl, NULL, NULL, err) != BR_OK) {
        if (self->error.status != BR_OK) *err = self->error;
        return br_error_status(err);
    }
    curl_easy_getinfo(self->curl->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    if (!br_buf_reserve(&reply->body, 1)) return br_fail_memory(err);
    reply->body.data[reply->body.size] = '\0';
    return BR_OK;
}

br_status br_http_send(br_curl *curl, const br_http_request *request, br_http_reply *reply, br_error *err) {
    br_http_reply_free(reply);
    br_curl own = {0};
    exchange self = {
        .curl = curl ? curl : &own, .request = request, .reply = reply, .moved_at = br_monotonic()};
    br_status status = perform(&self, err);
    curl_slist_free_all(self.headers);
    br_curl_close(&own);
    return status;
}

void br_http_reply_free(br_http_reply *reply) {
    br_parameters_free(&reply->headers);
    br_buf_free(&reply->body);
    reply->status = 0;
}
