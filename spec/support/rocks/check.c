#include <inttypes.h>

#include "commands.h"
#include "fail.h"
#include "ledger.h"

void check_command(database_settings settings) {
    settings.mode = OPEN_READ_ONLY;
    database *db = database_open(settings);
    ledger books;
    ledger_load(&books, db);
    database_close(db);
    must_print("%" PRIu64 "\n", books.counter);
}
