/* The yardstick for specs: writes and reads databases through librocksdb alone, sharing no code with brlua.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "fail.h"

static const char usage[] = "usage: rocks run   DIR [OPTIONS] [--default OPTIONS] [--ttl SECONDS | "
                            "--transactions [--write-prepared]]\n"
                            "       rocks dump  DIR [OPTIONS]\n"
                            "       rocks busy  DIR [OPTIONS] [--seconds LIMIT]\n"
                            "       rocks check DIR [OPTIONS]";

int main(int argc, char **argv) {
    if (argc < 3) fail("%s", usage);
    database_settings settings = {.directory = argv[2], .options = "", .mode = OPEN_PLAIN};
    uint64_t seconds = 600;
    for (int i = 3; i < argc; i++) {
        bool has_value = i + 1 < argc;
        if (strcmp(argv[i], "--transactions") == 0) {
            settings.mode = OPEN_TRANSACTIONS;
        } else if (strcmp(argv[i], "--write-prepared") == 0) {
            settings.write_prepared = true;
        } else if (strcmp(argv[i], "--ttl") == 0 && has_value) {
            settings.mode = OPEN_TTL;
            settings.ttl_seconds = (int)must_parse_number(argv[++i]);
        } else if (strcmp(argv[i], "--default") == 0 && has_value) {
            settings.default_options = argv[++i];
        } else if (strcmp(argv[i], "--seconds") == 0 && has_value) {
            seconds = must_parse_number(argv[++i]);
        } else if (i == 3 && argv[i][0] != '-') {
            settings.options = argv[i];
        } else {
            fail("%s", usage);
        }
    }

    if (strcmp(argv[1], "run") == 0)
        run_command(settings);
    else if (strcmp(argv[1], "dump") == 0)
        dump_command(settings);
    else if (strcmp(argv[1], "busy") == 0)
        busy_command(settings, seconds);
    else if (strcmp(argv[1], "check") == 0)
        check_command(settings);
    else
        fail("%s", usage);
    if (fflush(stdout) != 0) fail("write standard output: %s", strerror(errno));
    return 0;
}
