#include "base/os/process.h"

#include "base/os/clock.h"
#include "base/os/fs.h"
#include "base/threads/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_LIMIT (16 * BR_MIB)
enum { STREAMS = 3, POLL_MILLISECONDS = 10, SECONDS_TO_TERMINATE = 2 };

typedef struct {
    pid_t pid;
    int child_ends[STREAMS];
    struct pollfd
        parent_ends[STREAMS]; /* Entry 0 is unused, so that both arrays are indexed by descriptor. */
    BR_LIST(const char *) environment;
} child;

static bool is_changed(const char *variable, const char **changes) {
    size_t size = strcspn(variable, "=");
    for (; *changes; changes++)
        if (strcspn(*changes, "=") == size && memcmp(*changes, variable, size) == 0) return true;
    return false;
}

static bool gather_environment(child *self, const char **changes) {
    for (char **own = environ; *own; own++)
        if (!is_changed(*own, changes) && !BR_PUSH(&self->environment, *own)) return false;
    for (; *changes; changes++)
        if (strchr(*changes, '=') && !BR_PUSH(&self->environment, *changes)) return false;
    return BR_PUSH(&self->environment, NULL);
}

/* The input is a file in memory, so that a program which never reads it cannot block us. */
static bool open_streams(child *self, br_slice input) {
    int fd = self->child_ends[STDIN_FILENO] = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || !br_write_all(fd, input) || lseek(fd, 0, SEEK_SET) != 0) return false;
    for (int stream = STDOUT_FILENO; stream < STREAMS; stream++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) return false;
        self->parent_ends[stream] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        self->child_ends[stream] = ends[1];
        if (fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0) return false;
    }
    return true;
}

/* Gives 0 or an errno value, as posix_spawn does. */
static int spawn(child *self, const br_program *program) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int problem = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    for (int stream = 0; stream < STREAMS && !problem; stream++)
        problem = posix_spawn_file_actions_adddup2(&actions, self->child_ends[stream], stream);
    /* A daemon that the program starts must not inherit a file that the policy opened. */
    if (!problem) problem = posix_spawn_file_actions_addclosefrom_np(&actions, STREAMS);
    if (!problem && program->directory)
        problem = posix_spawn_file_actions_addchdir_np(&actions, program->directory);
    if (!problem)
        problem = posix_spawnp(&self->pid, program->arguments[0], &actions, &attributes,
                               (char **)program->arguments, (char **)self->environment.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static br_status start(child *self, const br_program *program, br_error *err) {
    BR_TRY(br_loop_check(err));
    if (!gather_environment(self, program->variables)) return br_fail_memory(err);
    if (!open_streams(self, program->input)) return br_fail_errno(err, "open its streams");
    errno = spawn(self, program);
    if (errno && program->directory) return br_fail_errno(err, "cannot start it in %s", program->directory);
    return errno ? br_fail_errno(err, "cannot start it") : BR_OK;
}

/* Reads what the pipe holds now, without waiting for more. */
static br_status drain(int *fd, br_buf *into, br_error *err) {
    while (*fd >= 0) {
        if (!br_buf_reserve(into, 64 * BR_KIB)) return br_fail_memory(err);
        ssize_t size = read(*fd, into->data + into->size, 64 * BR_KIB);
        if (size < 0)
            return errno == EAGAIN || errno == EINTR ? BR_OK : br_fail_errno(err, "read its output");
        if (size == 0) br_close_descriptor(fd);
        into->size += (size_t)size;
        if (into->size > OUTPUT_LIMIT) return br_fail(err, BR_UNSUPPORTED, "it printed more than 16 MiB");
    }
    return BR_OK;
}

/* The child is left unreaped, so that its process group id cannot be reused before stop_group signals it. */
static bool has_ended(const child *self) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)self->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* Waits for the program and not for its pipes, which a daemon that it started may hold for ever. */
static br_status collect_output(child *self, double timeout, br_program_end *end, br_error *err) {
    for (double deadline = br_monotonic() + timeout;;) {
        bool ended = has_ended(self);
        BR_TRY(drain(&self->parent_ends[STDOUT_FILENO].fd, &end->output, err));
        BR_TRY(drain(&self->parent_ends[STDERR_FILENO].fd, &end->errors, err));
        if (ended) return BR_OK;
        BR_TRY(br_loop_check(err));
        if (br_monotonic() > deadline) return br_fail(err, BR_TIMEOUT, "timed out after %g s", timeout);
        poll(self->parent_ends, STREAMS, POLL_MILLISECONDS);
    }
}

static void stop_group(const child *self) {
    kill(-self->pid, SIGTERM);
    for (double deadline = br_monotonic() + SECONDS_TO_TERMINATE;
         !has_ended(self) && br_monotonic() < deadline;)
        poll(NULL, 0, POLL_MILLISECONDS);
    kill(-self->pid, SIGKILL);
}

static br_status finish(child *self, double timeout, br_program_end *end, br_error *err) {
    br_status status = collect_output(self, timeout, end, err);
    if (status != BR_OK) stop_group(self);
    int how;
    while (waitpid(self->pid, &how, 0) < 0)
        if (errno != EINTR) return status != BR_OK ? status : br_fail_errno(err, "wait for it");
    end->signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
    end->code = end->signal ? 128 + end->signal : WEXITSTATUS(how);
    return status;
}

br_status br_program_run(const br_program *program, br_program_end *end, br_error *err) {
    child self = {.child_ends = {-1, -1, -1}, .parent_ends = {{.fd = -1}, {.fd = -1}, {.fd = -1}}};
    br_status status = start(&self, program, err);
    for (int stream = 0; stream < STREAMS; stream++) br_close_descriptor(&self.child_ends[stream]);
    if (status == BR_OK) status = finish(&self, program->timeout, end, err);
    for (int stream = 0; stream < STREAMS; stream++) br_close_descriptor(&self.parent_ends[stream].fd);
    free(self.environment.items);
    return status;
}

void br_program_end_free(br_program_end *end) {
    br_buf_free(&end->output);
    br_buf_free(&end->errors);
}
