#include "db/tikv/crew.h"

#include "base/bytes.h"

#include <pthread.h>

enum { MOST_THREADS = 64 };

static void *serve(void *argument) {
    br_tasks *tasks = argument;
    br_loop_heed(&tasks->failed);
    br_error err;
    for (size_t index; br_tasks_take(tasks, &index);)
        if (tasks->task(tasks->context, index, &err) != BR_OK) br_tasks_fail(tasks, &err);
    return NULL;
}

br_status br_crew_run(br_task task, void *context, size_t count, size_t threads, br_error *err) {
    br_tasks tasks = {.task = task, .context = context, .count = count, .first_error = err};
    pthread_t members[MOST_THREADS];
    size_t wanted = BR_MIN(BR_MIN(count, threads), BR_COUNT(members)), started = 0;
    br_error refusal;
    while (started < wanted && br_thread_start(&members[started], serve, &tasks, &refusal) == BR_OK)
        started++;
    if (wanted && !started) {
        *err = refusal;
        return br_error_status(err);
    }
    while (started) pthread_join(members[--started], NULL);
    return br_tasks_outcome(&tasks);
}
