#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "fail.h"
#include "ledger.h"

/* Enough for every kind of delete to have happened, and for several flushes. */
enum { WARM_UP_STEPS = 7000 };

static const char churning_options[] =
    "write_buffer_size=262144;max_write_buffer_number=4;max_total_wal_size=2097152;"
    "level0_file_num_compaction_trigger=2;target_file_size_base=32768;max_bytes_for_level_base=65536;"
    "level_compaction_dynamic_level_bytes=false;max_manifest_file_size=16384;";

/* Returns false once standard input has ended. */
static bool answer_questions(uint64_t counter) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int ready = poll(&input, 1, 0);
    if (ready < 0) fail("poll standard input: %s", strerror(errno));
    if (ready == 0) return true;
    char character;
    ssize_t size = read(STDIN_FILENO, &character, 1);
    if (size < 0) fail("read standard input: %s", strerror(errno));
    if (size == 1 && character == '\n') must_print("%" PRIu64 "\n", counter);
    return size == 1;
}

void busy_command(database_settings settings, uint64_t seconds) {
    time_t deadline = time(NULL) + (time_t)seconds;
    bool merging = strstr(settings.options, "UInt64AddOperator") != NULL;
    char *options = must_format("%s%s", churning_options, settings.options);
    settings.options = options;
    database *db = database_open(settings);

    ledger books;
    if (database_has_family(db, "accounts"))
        ledger_load(&books, db);
    else
        ledger_create(&books, db);
    for (int i = 0; i < WARM_UP_STEPS; i++) ledger_step(&books, db, merging);
    must_print("ready\n");

    while (answer_questions(books.counter)) {
        /* A spec that outlasted its writer would go on to prove nothing. */
        if (time(NULL) > deadline) fail("the busy writer was not stopped within %" PRIu64 " s", seconds);
        ledger_step(&books, db, merging);
    }
    database_close(db);
    free(options);
    must_print("%" PRIu64 "\n", books.counter);
}
