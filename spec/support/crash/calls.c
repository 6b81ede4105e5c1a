/* Preloaded into brlua, this numbers the calls that touch a tree of files, and spoils one. crash.lua sets:
 *   CRASH_ROOT     the tree
 *   CRASH_AT       the call to spoil, from 1
 *   CRASH_HOW      error: it fails; full: from it on, nothing more fits; short: it writes half; kill: it is
 *                  never made
 *   CRASH_LOG      a file that receives a line for each call
 *   CRASH_DURABLE  see durable.h */
#include "durable.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { LOOKS, CHANGES, GROWS } effect;
typedef enum { GO_ON, FAIL, WRITE_HALF } verdict;

static const char *root, *how = "";
static long spoiled_call;
static atomic_long *calls; /* Shared with the process that a restore starts. */
static pid_t first_process;
static FILE *log_file;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool inside; /* The calls of this library do not count. */

__attribute__((constructor)) static void arm(void) {
    const char *tree = getenv("CRASH_ROOT"), *at = getenv("CRASH_AT"), *log = getenv("CRASH_LOG");
    const char *fault = getenv("CRASH_HOW");
    how = fault ? fault : "";
    spoiled_call = at ? strtol(at, NULL, 10) : 0;
    log_file = log ? fopen(log, "we") : NULL;
    calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    first_process = getpid();
    /* The lock on the log tells when the last of the processes has gone. */
    if (!tree || !log_file || calls == MAP_FAILED || flock(fileno(log_file), LOCK_EX) != 0) abort();
    durable_start(tree);
    root = tree;
}

static bool is_in_tree(int directory, const char *name, char path[static 2 * PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
    ssize_t size = *name == '/' ? 0 : readlink(link, path, PATH_MAX);
    if (size < 0) return false;
    snprintf(path + size, PATH_MAX, "%s%s", size && *name ? "/" : "", name);
    return strncmp(path, root, strlen(root)) == 0 && strchr("/", path[strlen(root)]);
}

static verdict judge(const char *call, effect kind, int directory, const char *name) {
    char path[2 * PATH_MAX];
    int before = errno;
    bool counts = root && !inside && is_in_tree(directory, name, path);
    errno = before;
    if (!counts) return GO_ON;
    pthread_mutex_lock(&mutex);
    long number = ++*calls;
    fprintf(log_file, "%s\t%s\t%s\n", call, (const char *[]){"looks", "changes", "grows"}[kind],
            path + strlen(root));
    fflush(log_file);
    if (number == spoiled_call && strcmp(how, "kill") == 0) {
        kill(first_process, SIGKILL);
        raise(SIGKILL);
    }
    pthread_mutex_unlock(&mutex);
    if (spoiled_call == 0 || number < spoiled_call) return GO_ON;
    bool full = strcmp(how, "full") == 0;
    if (full ? kind != GROWS : number > spoiled_call) return GO_ON;
    if (strcmp(how, "short") == 0) return WRITE_HALF;
    errno = full ? ENOSPC : EIO;
    return FAIL;
}

/* Declares `next`, the function that this one stands in front of. */
#define FIND_NEXT(function)                                                                                  \
    static __typeof__(function) *next;                                                                       \
    if (!next) *(void **)&next = dlsym(RTLD_NEXT, #function)

#define SPOIL(function, parameters, arguments, kind, directory, name)                                        \
    int function parameters {                                                                                \
        FIND_NEXT(function);                                                                                 \
        return judge(#function, kind, directory, name) == FAIL ? -1 : next arguments;                        \
    }

SPOIL(mkdir, (const char *path, mode_t mode), (path, mode), GROWS, AT_FDCWD, path)
SPOIL(rmdir, (const char *path), (path), CHANGES, AT_FDCWD, path)
SPOIL(remove, (const char *path), (path), CHANGES, AT_FDCWD, path)
SPOIL(unlink, (const char *path), (path), CHANGES, AT_FDCWD, path)
SPOIL(unlinkat, (int at, const char *name, int flags), (at, name, flags), CHANGES, at, name)
SPOIL(rename, (const char *from, const char *to), (from, to), CHANGES, AT_FDCWD, to)
SPOIL(renameat2, (int a, const char *from, int b, const char *to, unsigned flags), (a, from, b, to, flags),
      CHANGES, b, to)
SPOIL(link, (const char *from, const char *to), (from, to), GROWS, AT_FDCWD, to)
SPOIL(linkat, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags), GROWS, b,
      to)
SPOIL(ftruncate, (int fd, off_t size), (fd, size), CHANGES, fd, "")
SPOIL(sync_file_range, (int fd, off64_t at, off64_t size, unsigned flags), (fd, at, size, flags), GROWS, fd,
      "")
SPOIL(flock, (int fd, int operation), (fd, operation), LOOKS, fd, "")
SPOIL(stat, (const char *path, struct stat *info), (path, info), LOOKS, AT_FDCWD, path)
SPOIL(fstat, (int fd, struct stat *info), (fd, info), LOOKS, fd, "")

static int open_in(int directory, const char *name, int flags, va_list rest) {
    FIND_NEXT(openat);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    if (judge("open", flags & O_CREAT ? GROWS : LOOKS, directory, name) == FAIL) return -1;
    return next(directory, name, flags, mode);
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = open_in(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

int openat(int directory, const char *name, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = open_in(directory, name, flags, rest);
    va_end(rest);
    return fd;
}

FTS *fts_open(char *const *paths, int options, int (*compare)(const FTSENT **, const FTSENT **)) {
    FIND_NEXT(fts_open);
    return judge("list", LOOKS, AT_FDCWD, paths[0]) == FAIL ? NULL : next(paths, options, compare);
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset) {
    FIND_NEXT(pread);
    return judge("read", LOOKS, fd, "") == FAIL ? -1 : next(fd, bytes, size, offset);
}

ssize_t write(int fd, const void *bytes, size_t size) {
    FIND_NEXT(write);
    verdict decided = judge("write", GROWS, fd, "");
    return decided == FAIL ? -1 : next(fd, bytes, decided == WRITE_HALF ? (size + 1) / 2 : size);
}

/* A close that fails has still closed. */
int close(int fd) {
    FIND_NEXT(close);
    bool writes = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
    bool fails = writes && judge("close", GROWS, fd, "") == FAIL;
    int cause = errno, closed = next(fd);
    if (fails) errno = cause;
    return fails ? -1 : closed;
}

/* The real disk is not asked: durable.h plays its part. */
int fsync(int fd) {
    if (judge("sync", GROWS, fd, "") == FAIL) return -1;
    pthread_mutex_lock(&mutex);
    inside = true;
    durable_sync(fd);
    inside = false;
    pthread_mutex_unlock(&mutex);
    return 0;
}

int fdatasync(int fd) {
    return fsync(fd);
}
