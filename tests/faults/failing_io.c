/* Preload this to make the n-th file operation under one directory fail, in whichever process.
 *
 * FAILING_IO_ROOT is the directory. FAILING_IO_PLAN is a file that holds a Plan, which the
 * processes share. Opening a directory is not counted, since removing a tree takes that.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

typedef struct {
    int64_t seen;    /* Operations so far. */
    int64_t failing; /* The one to fail, from 1. With 0, none. */
    int64_t stays;   /* Whether the disk is full from then on. */
    char what[488];  /* The operation that failed first. */
} Plan;

static Plan *plan;
static char root[PATH_MAX];

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

__attribute__((constructor)) static void map_plan(void) {
    int file = REAL(open)(getenv("FAILING_IO_PLAN"), O_RDWR);
    snprintf(root, sizeof root, "%s/", getenv("FAILING_IO_ROOT"));
    plan = mmap(NULL, sizeof(Plan), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (plan == MAP_FAILED) abort();
}

/* `name` is relative to the directory `at`. Without a name, `at` is the file itself. */
static int fails(const char *operation, int takes_room, int at, const char *name) {
    char link[64] = "/proc/self/cwd", base[PATH_MAX] = "", path[2 * PATH_MAX];
    if (!plan) return 0;
    if (at != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    if (name && name[0] == '/') name++;
    else if (readlink(link, base, sizeof base - 1) < 0) return 0;
    snprintf(path, sizeof path, "%s%s%s", base, name ? "/" : "", name ? name : "");
    if (strncmp(path, root, strlen(root)) != 0) return 0;

    int64_t number = __atomic_add_fetch(&plan->seen, 1, __ATOMIC_SEQ_CST);
    if (!plan->failing || number < plan->failing) return 0;
    if (number > plan->failing && !(plan->stays && takes_room)) return 0;
    if (number == plan->failing)
        snprintf(plan->what, sizeof plan->what, "%.20s %.400s", operation, path + strlen(root));
    errno = takes_room ? ENOSPC : EIO;
    return 1;
}

static int open_at(int at, const char *name, int flags, va_list rest) {
    struct stat found;
    int makes = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = makes ? va_arg(rest, mode_t) : 0;
    int exists = fstatat(at, name, &found, 0) == 0;
    if (!(exists && S_ISDIR(found.st_mode)) && fails("open", makes && !exists, at, name)) return -1;
    return REAL(openat64)(at, name, flags, mode);
}

#define OPEN(function, at, ...)                      \
    int function(__VA_ARGS__, int flags, ...) {      \
        va_list rest;                                \
        va_start(rest, flags);                       \
        int file = open_at(at, name, flags, rest);   \
        va_end(rest);                                \
        return file;                                 \
    }

OPEN(open, AT_FDCWD, const char *name)
OPEN(open64, AT_FDCWD, const char *name)
OPEN(openat, at, int at, const char *name)
OPEN(openat64, at, int at, const char *name)

#define WRAP(type, function, parameters, arguments, takes_room, at, name)                \
    type function parameters {                                                           \
        return fails(#function, takes_room, at, name) ? -1 : REAL(function) arguments;   \
    }

WRAP(ssize_t, write, (int f, const void *p, size_t n), (f, p, n), 1, f, NULL)
WRAP(ssize_t, writev, (int f, const struct iovec *p, int n), (f, p, n), 1, f, NULL)
WRAP(ssize_t, pwrite, (int f, const void *p, size_t n, off_t o), (f, p, n, o), 1, f, NULL)
WRAP(ssize_t, pwrite64, (int f, const void *p, size_t n, off64_t o), (f, p, n, o), 1, f, NULL)
WRAP(int, fsync, (int f), (f), 0, f, NULL)
WRAP(int, fdatasync, (int f), (f), 0, f, NULL)
WRAP(int, mkdir, (const char *a, mode_t m), (a, m), access(a, F_OK) != 0, AT_FDCWD, a)
WRAP(int, rename, (const char *a, const char *b), (a, b), 0, AT_FDCWD, b)
WRAP(int, renameat, (int f, const char *a, int g, const char *b), (f, a, g, b), 0, g, b)
WRAP(int, renameat2, (int f, const char *a, int g, const char *b, unsigned x), (f, a, g, b, x), 0, g, b)
WRAP(int, link, (const char *a, const char *b), (a, b), 1, AT_FDCWD, b)
WRAP(int, linkat, (int f, const char *a, int g, const char *b, int x), (f, a, g, b, x), 1, g, b)
