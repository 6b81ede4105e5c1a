/* The capability of a source that is a set of files, which can be copied instead of scanned. */
#pragma once

#include "base/os/file_stream.h"
#include "base/os/fs.h"
#include "base/range.h"
#include "db/losses.h"

#define BR_REPAIR_ADVICE                                                                                     \
    "If this happens again, check the disk, and repair the database or restore a good backup"
#define BR_FILE_MODE_ADVICE "A backup in file mode" /* How a refusal to scan starts its advice. */
#define BR_DAMAGED_FILE_ADVICE                                                                               \
    BR_REPAIR_ADVICE                                                                                         \
    "; a backup in file mode with {option:allow_damaged} stores it as it is, marked as damaged"

typedef struct {
    const char *name; /* In a restored directory, which is flat. */
    /* All of its `size` bytes, ready to be written out as they are. It lasts as long as the source. */
    br_file *file;
    /* Whether a later backup may meet the same file again, so that it is worth sharing. */
    bool immutable;
    /* Made of letters, digits and "-". Two files with the same identity have the same bytes, even in
     * different databases. NULL where only the content can tell. */
    const char *identity;
    const char *stamp;   /* Of an immutable file with no identity, from before it is read; or NULL. */
    uint64_t sound_size; /* The size that it should have. */
    bool suspect;        /* Listing it has already shown damage. */
} br_source_file;

/* What a source must know to be salvaged. It then reads past the damage in these files, instead of failing.
 */
typedef struct {
    br_names names;    /* A file that is missing opens as an empty one. */
    br_losses *losses; /* Gets the keys that the damage puts in doubt. */
} br_file_damage;

/* The files of a source as a backup stores them, to be read as a source again. */
typedef struct {
    const br_names *names;
    /* Called for each name at most once, and only while the source opens. The source closes the file. */
    br_status (*open)(void *context, const char *name, br_file **out, br_error *err);
    void *context;
    const br_file_damage *damage; /* NULL unless it is salvaged. It must outlive the source. */
} br_file_set;

/* All that decides the pairs of a key range. All zero is empty. */
typedef struct {
    br_names files; /* The immutable files that they are read from. */
    br_buf rest;    /* Differs whenever anything else does, such as the unflushed writes in the range. */
    bool unknown;   /* They also depend on something that cannot be described. */
} br_range_inputs;

struct br_source;
/* Safe from any thread. Messages leave naming the file to the caller. */
typedef struct {
    /* Checks a listed file, or a copy of it, as it streams past. BR_CORRUPT is damage, and BR_UNSUPPORTED
     * says why it cannot be checked. The stream may be left at any offset. */
    br_status (*check)(struct br_source *source, const char *name, br_file_stream *stream, br_error *err);
    /* Needed with `directory`: whether an entry of an open folder is the database's, not its application's.
     */
    bool (*owns)(struct br_source *source, int folder, const char *name);
    /* The last four are needed only if some files are immutable. */
    /* As `check`, but only for the parts of a file that reading all the keys would not check. */
    br_status (*check_unscanned)(const char *name, br_file *file, br_error *err);
    /* Whether `damaged`, which has no identity, had the bytes of `sound` before it was damaged. */
    br_status (*was_same)(const char *name, br_file *damaged, br_file *sound, bool *same, br_error *err);
    /* Opens the source again, with the same options, over other copies of its files. */
    br_status (*reopen)(struct br_source *source, const br_file_set *set, struct br_source **out,
                        br_error *err);
    /* Describes what decides the pairs of `range`. Fails as a read would, if the family is unreadable. */
    br_status (*range_inputs)(struct br_source *source, size_t family, br_range range, br_range_inputs *out,
                              br_error *err);
} br_source_file_ops;

/* All zero is empty. The caller frees it, whatever the outcome. */
typedef struct {
    /* Copy the mutable files first, since a live writer may truncate them soonest. The last file makes a
     * directory a database, so a restore writes it once the rest are durable. */
    BR_LIST(br_source_file) list;
    const br_source_file_ops *ops;
    const char *directory; /* The database's path, if it is on this machine. */
    /* Damage that the source was allowed to open with, such as a lost log, and the file to blame; or NULL. */
    const char *damage, *damaged_name;
    br_arena strings;
} br_source_files;

static inline void br_source_files_free(br_source_files *files) {
    free(files->list.items);
    br_arena_free(&files->strings);
    *files = (br_source_files){0};
}
