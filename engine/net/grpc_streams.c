/* The br_grpc_streams functions of grpc.h. */
#include "net/grpc.h"

#include "base/os/clock.h"
#include "net/grpc_exchange.h"

typedef struct {
    br_curl curl; /* Without a `multi` of its own. */
    br_grpc_exchange exchange;
    void *tag;
    bool is_running;
    br_error transfer; /* How it stopped running. */
} stream;

struct br_grpc_streams {
    br_grpc *client;
    CURLM *multi;
    BR_LIST(stream *) all;
};

br_status br_grpc_streams_open(br_grpc *client, br_grpc_streams **out, br_error *err) {
    *out = NULL;
    BR_TRY(br_curl_start(err));
    br_grpc_streams *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->client = client;
    self->multi = curl_multi_init();
    if (!self->multi || curl_multi_setopt(self->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING)) {
        br_grpc_streams_close(self);
        return br_fail_memory(err);
    }
    *out = self;
    return BR_OK;
}

static void stop(br_grpc_streams *self, stream *call) {
    if (call->is_running) curl_multi_remove_handle(self->multi, call->curl.easy);
    call->is_running = false;
}

static void discard(br_grpc_streams *self, size_t index) {
    stream *call = self->all.items[index];
    self->all.items[index] = self->all.items[--self->all.count];
    stop(self, call);
    br_curl_close(&call->curl);
    br_grpc_exchange_free(&call->exchange);
    free(call);
}

static br_status start_transfer(br_grpc_streams *self, stream *call, const br_grpc_request *request,
                                br_error *err) {
    call->exchange.curl = &call->curl;
    BR_TRY(br_grpc_find_origin(self->client, request->address, &call->exchange.origin, err));
    BR_TRY(br_curl_prepare(&call->curl, br_grpc_tls(self->client), err));
    BR_TRY(br_grpc_exchange_prepare(&call->exchange, request, err));
    if (curl_easy_setopt(call->curl.easy, CURLOPT_FORBID_REUSE, 1L) ||
        curl_easy_setopt(call->curl.easy, CURLOPT_PRIVATE, call) ||
        curl_multi_add_handle(self->multi, call->curl.easy))
        return br_fail_memory(err);
    call->is_running = true;
    return BR_OK;
}

br_status br_grpc_streams_start(br_grpc_streams *self, const br_grpc_request *request, void *tag,
                                br_error *err) {
    stream *call = calloc(1, sizeof *call);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers. */
    if (!call || !BR_PUSH(&self->all, call)) {
        free(call);
        return br_fail_memory(err);
    }
    call->tag = tag;
    br_status status = start_transfer(self, call, request, err);
    if (status != BR_OK) discard(self, self->all.count - 1);
    return status;
}

static br_status advance(br_grpc_streams *self, br_error *err) {
    BR_TRY(br_curl_advance(self->multi, err));
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(self->multi, &left));) {
        void *owner;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &owner);
        stream *call = owner;
        call->curl.result = done->data.result;
        call->transfer.status = br_curl_outcome(&call->curl, call->curl.result, &call->transfer);
        stop(self, call);
    }
    for (size_t i = 0; i < self->all.count; i++) {
        stream *call = self->all.items[i];
        if (call->is_running && br_grpc_exchange_check_time(&call->exchange, &call->transfer) != BR_OK)
            stop(self, call);
    }
    return BR_OK;
}

static br_grpc_event_kind next_event(stream *call, br_grpc_reply *reply, br_error *outcome) {
    br_slice message;
    if (br_grpc_frames_take(&call->exchange.frames, &message)) {
        br_buf_assign(&reply->buffer, message);
        reply->bytes = br_buf_slice(&reply->buffer);
        bool is_valid = br_buf_check(&reply->buffer, outcome) == BR_OK &&
                        br_grpc_exchange_decode(&call->exchange, reply, outcome) == BR_OK;
        return is_valid ? BR_GRPC_MESSAGE : BR_GRPC_ENDED;
    }
    if (call->is_running) return BR_GRPC_NOTHING;
    *outcome = call->transfer;
    outcome->status = br_grpc_exchange_finish(&call->exchange, outcome->status, reply, outcome);
    return BR_GRPC_ENDED;
}

static bool find_event(br_grpc_streams *self, br_grpc_event *event) {
    for (size_t i = 0; i < self->all.count; i++) {
        event->kind = next_event(self->all.items[i], &event->reply, &event->outcome);
        if (event->kind == BR_GRPC_NOTHING) continue;
        event->tag = self->all.items[i]->tag;
        if (event->kind == BR_GRPC_ENDED) discard(self, i);
        return true;
    }
    return false;
}

static br_upload_state state_of_uploads(br_grpc_streams *self) {
    br_upload_state all = BR_UPLOAD_NONE;
    for (size_t i = 0; i < self->all.count; i++) {
        stream *call = self->all.items[i];
        br_upload_state one = call->is_running ? br_grpc_exchange_upload(&call->exchange) : BR_UPLOAD_NONE;
        if (one > all) all = one;
    }
    return all;
}

/* Nothing is read while an event waits, which bounds memory and gives every stream its turn. */
br_status br_grpc_streams_next(br_grpc_streams *self, double seconds, br_grpc_event *event, br_error *err) {
    br_grpc_reply_clear(&event->reply);
    event->kind = BR_GRPC_NOTHING;
    event->tag = NULL;
    event->outcome.status = BR_OK;
    if (find_event(self, event)) return BR_OK;
    for (double end = br_monotonic() + seconds;;) {
        BR_TRY(advance(self, err));
        if (find_event(self, event) || br_monotonic() >= end) return BR_OK;
        br_grpc_pause_if_blocked(state_of_uploads(self));
        BR_TRY(br_curl_wait(self->multi, err));
    }
}

void br_grpc_streams_close(br_grpc_streams *self) {
    if (!self) return;
    while (self->all.count) discard(self, self->all.count - 1);
    if (self->multi) curl_multi_cleanup(self->multi);
    free(self->all.items);
    free(self);
}
