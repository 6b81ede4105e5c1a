#include "db/tikv/crew.h"

#include "base/bytes.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_THREADS = 64 };

typedef struct {
    br_task task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_bool failed;
    br_error *first_error;
} crew;

static void *serve(void *argument) {
    crew *self = argument;
    br_loop_heed(&self->failed);
    br_error err;
    for (size_t index; !self->failed && (index = self->next_index++) < self->count;)
        if (self->task(self->context, index, &err) != BR_OK && !atomic_exchange(&self->failed, true))
            *self->first_error = err;
    return NULL;
}

br_status br_crew_run(br_task task, void *context, size_t count, size_t threads, br_error *err) {
    crew self = {.task = task, .context = context, .count = count, .first_error = err};
    pthread_t members[MOST_THREADS];
    size_t wanted = BR_MIN(BR_MIN(count, threads), BR_COUNT(members)), started = 0;
    br_error refusal;
    while (started < wanted && br_thread_start(&members[started], serve, &self, &refusal) == BR_OK) started++;
    if (wanted && !started) {
        *err = refusal;
        return br_error_status(err);
    }
    while (started) pthread_join(members[--started], NULL);
    return self.failed ? br_error_status(err) : BR_OK;
}
