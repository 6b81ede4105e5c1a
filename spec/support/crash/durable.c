#include "durable.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Keeps an inode's number from being used again: by a link, or for a directory by a descriptor. */
static void pin(int directory, const char *name, const struct stat *info) {
    char link[PATH_MAX];
    snprintf(link, sizeof link, "%s/%lu.pin", getenv("CRASH_DURABLE"), info->st_ino);
    if (linkat(directory, name, AT_FDCWD, link, AT_SYMLINK_FOLLOW) == 0 || !S_ISDIR(info->st_mode)) return;
    if (openat(directory, name, O_PATH | O_CLOEXEC) < 0) abort();
}

static void record_entries(const char *path, FILE *record) {
    DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        struct stat info;
        if (fstatat(dirfd(directory), entry->d_name, &info, 0) != 0) continue;
        pin(dirfd(directory), entry->d_name, &info);
        fprintf(record, "%c %lu %s\n", S_ISDIR(info.st_mode) ? 'd' : 'f', info.st_ino, entry->d_name);
    }
    if (directory) closedir(directory);
}

static void record_bytes(const char *path, FILE *record) {
    FILE *file = fopen(path, "re");
    char bytes[BUFSIZ];
    for (size_t size; file && (size = fread(bytes, 1, sizeof bytes, file)) > 0;)
        fwrite(bytes, 1, size, record);
    if (!file || fclose(file) != 0) abort();
}

static int record(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)kind;
    (void)place;
    char name[PATH_MAX], unfinished[PATH_MAX];
    snprintf(name, sizeof name, "%s/%lu", getenv("CRASH_DURABLE"), info->st_ino);
    snprintf(unfinished, sizeof unfinished, "%s/unfinished", getenv("CRASH_DURABLE"));
    FILE *file = fopen(unfinished, "we");
    if (!file) abort();
    pin(AT_FDCWD, path, info);
    (S_ISDIR(info->st_mode) ? record_entries : record_bytes)(path, file);
    if (fclose(file) != 0 || rename(unfinished, name) != 0) abort();
    return 0;
}

void durable_start(const char *root) {
    if (getenv("CRASH_DURABLE") && nftw(root, record, 16, FTW_PHYS) != 0) abort();
}

void durable_sync(int fd) {
    char path[64];
    struct stat info;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (getenv("CRASH_DURABLE") && fstat(fd, &info) == 0) record(path, &info, 0, NULL);
}
