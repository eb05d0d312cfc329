#include "merger/stage.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"

struct staged {
    struct staged *next;
    char *path, *temporary;
};

/* Global because a signal handler needs it. */
static struct staged *_Atomic newest;

static void remove_temporaries(void)
{
    for (const struct staged *file = newest; file; file = file->next)
        unlink(file->temporary);
}

static void on_signal(int number)
{
    remove_temporaries();
    signal(number, SIG_DFL);
    raise(number);
}

static void guard(void)
{
    static bool guarded;
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    if (guarded)
        return;
    guarded = true;
    atexit(remove_temporaries);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], on_signal) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

static sigset_t block_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static const char *create(const char *path, struct error *error)
{
    char *temporary = xprintf("%s.part-XXXXXX", path);
    const int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        error_format(error, "cannot write %s: %m", path);
        free(temporary);
        return NULL;
    }
    struct staged *file = xcalloc(1, sizeof *file);
    *file = (struct staged){newest, xstrdup(path), temporary};
    newest = file;
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    close(fd);
    return temporary;
}

/* A signal must not find a file that is not yet on the list. */
const char *stage_file(const char *path, struct error *error)
{
    guard();
    const sigset_t before = block_signals();
    const char *temporary = create(path, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return temporary;
}

int stage_text(const char *path, void (*print)(FILE *out, const void *context), const void *context,
               struct error *error)
{
    const char *temporary = stage_file(path, error);
    if (!temporary)
        return -1;
    FILE *out = fopen(temporary, "we");
    if (!out)
        return error_set(error, "cannot write %s: %m", path);
    print(out, context);
    const bool failed = ferror(out);
    return fclose(out) || failed ? error_set(error, "cannot write %s: %m", path) : 0;
}

static void forget_newest(void)
{
    struct staged *file = newest;
    newest = file->next;
    free(file->path);
    free(file->temporary);
    free(file);
}

int stage_commit(struct error *error)
{
    const sigset_t before = block_signals();
    int result = 0;
    while (newest && result == 0) {
        if (rename(newest->temporary, newest->path))
            result = error_set(error, "cannot write %s: %m", newest->path);
        else
            forget_newest();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

void stage_discard(void)
{
    remove_temporaries();
    while (newest)
        forget_newest();
}
