#include "base/secret.h"

#include "base/arena.h"
#include "base/list.h"

#include <pthread.h>

/* They stay until the process ends. */
static BR_LIST(br_slice) secrets;
static br_arena secret_bytes;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static size_t longest_secret_at(br_slice text) {
    size_t longest = 0;
    for (size_t i = 0; i < secrets.count; i++)
        if (br_shared_prefix(text, secrets.items[i]) == secrets.items[i].size)
            longest = BR_MAX(longest, secrets.items[i].size);
    return longest;
}

br_status br_secret_remember(br_slice secret, br_error *err) {
    pthread_mutex_lock(&mutex);
    bool known = longest_secret_at(secret) == secret.size ||
                 (BR_PUSH(&secrets, br_arena_copy(&secret_bytes, secret)) && !secret_bytes.failed);
    pthread_mutex_unlock(&mutex);
    return known ? BR_OK : br_fail_memory(err);
}

void br_append_masked(br_buf *out, br_slice text) {
    pthread_mutex_lock(&mutex);
    /* Secrets that overlap become one mask. */
    for (size_t at = 0, hidden_until = 0; at < text.size; at++) {
        size_t size = longest_secret_at((br_slice){text.data + at, text.size - at});
        if (size && at >= hidden_until) br_buf_append(out, br_slice_of(BR_SECRET_MASK));
        hidden_until = BR_MAX(hidden_until, at + size);
        if (at >= hidden_until) br_buf_put(out, text.data[at]);
    }
    pthread_mutex_unlock(&mutex);
}
