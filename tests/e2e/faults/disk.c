/* A faulty disk under `weir-data`, by way of LD_PRELOAD. It obeys the file `disk-orders` in the working directory:
 *
 *   kill N   Lets N calls pass, and kills the process at the next.
 *   sweep 0  Kills it at the first step that `disk-steps` does not list.
 *   full N, read-only N, denied N
 *            Lets N calls pass, and fails the rest as such a disk would.
 *
 * A step is a call and its path, with numbers blanked out and all of `scratch` as one file. The step that a kill comes
 * before is added to `disk-steps`. A write that is killed or finds the disk full gets half of its bytes out.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(call) ((__typeof__(&call))dlsym(RTLD_NEXT, #call))

enum { TAKES_ROOM = 1, NO_KILL = 2 };
enum { PASS = 0, KILL = -1 }; /* Any other verdict is an errno. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The second call in a row on one file is a step of its own, as it finds the file half written. */
static void name_step(char *step, const char *call, const char *path) {
    static __thread char last[PATH_MAX];
    char *end = step + sprintf(step, "%s ", call);
    for (; *path; path++)
        if (!isdigit(*path) || end[-1] != '#') *end++ = isdigit(*path) ? '#' : *path;
    *end = 0;
    char *scratch = strstr(step, "/scratch/");
    if (scratch) end = stpcpy(scratch, "/scratch");
    int is_repeat = !strcmp(step, last);
    strcpy(last, step);
    strcpy(end, is_repeat ? " again\n" : "\n");
}

/* Lists the step, and says whether it is new. */
static int list_step(const char *step) {
    char line[PATH_MAX];
    int is_new = 1;
    FILE *steps = fopen("disk-steps", "a+");
    while (fgets(line, sizeof line, steps)) is_new &= strcmp(line, step) != 0;
    if (is_new) fputs(step, steps);
    fclose(steps);
    return is_new;
}

static int obey(const char *order, long calls, const char *step, int traits) {
    static long passed;
    if (!(traits & NO_KILL) && !strcmp(order, "sweep")) return list_step(step) ? KILL : PASS;
    if (passed++ < calls) return PASS;
    if (!(traits & NO_KILL) && !strcmp(order, "kill")) return list_step(step), KILL;
    if (!strcmp(order, "full") && traits & TAKES_ROOM) return ENOSPC;
    if (!strcmp(order, "read-only")) return EROFS;
    return strcmp(order, "denied") ? PASS : EACCES;
}

/* For the file `name` in the folder `fd`, or for `fd` itself. A verdict of KILL keeps the lock, to stop all others. */
static int judge(const char *call, int fd, const char *name, int traits) {
    char link[32], folder[PATH_MAX / 4] = "", path[PATH_MAX / 2], step[PATH_MAX], order[16];
    long calls;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fd != AT_FDCWD && readlink(link, folder, sizeof folder - 1) < 0) return PASS;
    snprintf(path, sizeof path, "%s%s%s", folder, *name ? "/" : "", name);
    const char *inside = strstr(path, "/weir-data");
    FILE *orders = inside ? fopen("disk-orders", "r") : NULL;
    if (!orders) return PASS;
    int is_whole = fscanf(orders, "%15s %ld", order, &calls) == 2;
    fclose(orders);
    if (!is_whole) return PASS;

    name_step(step, call, inside + 1);
    pthread_mutex_lock(&lock);
    int verdict = obey(order, calls, step, traits);
    if (verdict != KILL) pthread_mutex_unlock(&lock);
    return verdict;
}

static int strike(int verdict) {
    if (verdict == KILL) raise(SIGKILL);
    errno = verdict;
    return -1;
}

#define GUARD(call, fd, name, traits, ...)        \
    int verdict = judge(#call, fd, name, traits); \
    return verdict == PASS ? REAL(call)(__VA_ARGS__) : strike(verdict)

#define GUARD_WRITE(call, ...)                                                                \
    int verdict = judge(#call, fd, "", TAKES_ROOM);                                           \
    if (verdict == KILL || verdict == ENOSPC) REAL(call)(fd, bytes, size / 2, ##__VA_ARGS__); \
    return verdict == PASS ? REAL(call)(fd, bytes, size, ##__VA_ARGS__) : strike(verdict)

/* A kill before a file is opened is one after the step before, so opening only fails. */
#define GUARD_OPEN(call)                                                                           \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;        \
    va_end(rest);                                                                                  \
    if ((flags & O_ACCMODE) == O_RDONLY) return REAL(call)(path, flags, mode);                     \
    GUARD(call, AT_FDCWD, path, NO_KILL | (access(path, F_OK) ? TAKES_ROOM : 0), path, flags, mode)

ssize_t write(int fd, const void *bytes, size_t size) { GUARD_WRITE(write); }
ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t at) { GUARD_WRITE(pwrite64, at); }
int open(const char *path, int flags, ...) { GUARD_OPEN(open); }
int open64(const char *path, int flags, ...) { GUARD_OPEN(open64); }
int fsync(int fd) { GUARD(fsync, fd, "", 0, fd); }
int fdatasync(int fd) { GUARD(fdatasync, fd, "", 0, fd); }
int ftruncate64(int fd, off64_t size) { GUARD(ftruncate64, fd, "", 0, fd, size); }
int rename(const char *from, const char *to) { GUARD(rename, AT_FDCWD, to, 0, from, to); }
int symlink(const char *target, const char *path) { GUARD(symlink, AT_FDCWD, path, TAKES_ROOM, target, path); }
int unlink(const char *path) { GUARD(unlink, AT_FDCWD, path, 0, path); }
int unlinkat(int fd, const char *path, int flags) { GUARD(unlinkat, fd, path, 0, fd, path, flags); }

int linkat(int in, const char *from, int fd, const char *to, int flags) {
    GUARD(linkat, fd, to, TAKES_ROOM, in, from, fd, to, flags);
}

int mkdir(const char *path, mode_t mode) {
    if (!access(path, F_OK)) return REAL(mkdir)(path, mode);
    GUARD(mkdir, AT_FDCWD, path, TAKES_ROOM, path, mode);
}
