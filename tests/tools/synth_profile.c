#include "tests/tools/synth_profile.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "stream/profile_record.h"

enum { STRETCH_MS = 100, STACK_PERIOD_MS = 50, FIRST_RANK_ID = 1000, WORKER_ID = 90000, SHELL_ID };

/* The first numbers of definitions. A kernel has one function, location and stack of one number. */
enum { TEXT_PROGRAM = 1, TEXT_FILE, TEXT_WORKER, TEXT_SHELL, TEXT_MAIN };
enum { CODE_MAIN = 1, CODE_FIRST_KERNEL };

static void put_chunk(struct chunk_file *file, uint8_t kind, uint64_t base, const uint8_t *bytes,
                      const uint8_t *end)
{
    const struct chunk_header header = {
        .kind = kind, .length = (uint32_t)(end - bytes), .base = base};
    chunk_put(file, header, bytes);
}

static void define(struct chunk_file *file, struct profile_definition definition)
{
    uint8_t bytes[2 * PROFILE_HEAD_MAX];
    put_chunk(file, CHUNK_PROFILE_DEFINITIONS, 0, bytes,
              profile_definition_put(bytes, &definition));
}

static void define_text(struct chunk_file *file, uint64_t number, const char *text)
{
    define(file, (struct profile_definition){PROFILE_TEXT, number, .text = {strlen(text), text}});
}

static void define_code(struct chunk_file *file, uint64_t number, const char *name, uint64_t line)
{
    const uint64_t text = TEXT_MAIN + number - CODE_MAIN;
    const uint64_t caller = number == CODE_MAIN ? 0 : CODE_MAIN;

    define_text(file, text, name);
    define(file, (struct profile_definition){PROFILE_FUNCTION, number,
                                             .function = {text, TEXT_PROGRAM, TEXT_FILE, line, 0}});
    define(file, (struct profile_definition){PROFILE_LOCATION, number,
                                             .location = {number, TEXT_FILE, line, 0}});
    define(file, (struct profile_definition){PROFILE_STACK, number, .stack = {number, caller, 0}});
}

static void define_thread(struct chunk_file *file, uint64_t number, uint64_t id, uint64_t program)
{
    define(file, (struct profile_definition){PROFILE_THREAD, number,
                                             .thread = {.pid = id, .tid = id, .program = program}});
}

static void define_all(struct chunk_file *file, const struct synth_thread *ranks, size_t rank_count,
                       uint32_t functions)
{
    define_text(file, TEXT_PROGRAM, "/bin/stencil");
    define_text(file, TEXT_FILE, "/src/kernels.c");
    define_text(file, TEXT_WORKER, "worker");
    define_text(file, TEXT_SHELL, "sh");

    define_code(file, CODE_MAIN, "main", 10);
    for (uint32_t i = 0; i < functions; i++) {
        char *name = xprintf("kernel%u", i);
        define_code(file, CODE_FIRST_KERNEL + i, name, 100 + i);
        free(name);
    }

    for (size_t i = 0; i < rank_count; i++)
        define_thread(file, i + 1, FIRST_RANK_ID + ranks[i].process, TEXT_PROGRAM);
    define_thread(file, rank_count + 1, WORKER_ID, TEXT_WORKER);
    define_thread(file, rank_count + 2, SHELL_ID, TEXT_SHELL);
}

/* The shell is the thread after the busy ones. */
static uint8_t *put_millisecond(uint8_t *at, const struct synth_node *node, uint64_t ms,
                                size_t busy_threads, uint32_t functions)
{
    for (size_t i = 0; i < busy_threads; i++) {
        struct profile_sample sample = {.delay_ns = i == 0 && ms % STRETCH_MS ? NS_PER_MS : 0,
                                        .thread = i + 1,
                                        .cpu = i % MAX(node->sockets, 1),
                                        .code = CODE_FIRST_KERNEL + (ms + i) % functions};
        at = profile_sample_put(at, &sample);

        sample.delay_ns = 0;
        sample.kind = PROFILE_SAMPLE_STACK;
        if (ms % STACK_PERIOD_MS == 0)
            at = profile_sample_put(at, &sample);
    }

    const struct profile_sample of_shell = {.thread = busy_threads + 1, .code = CODE_MAIN};
    return ms == 1 ? profile_sample_put(at, &of_shell) : at;
}

static void put_stretches(struct chunk_file *file, const struct synth_node *node,
                          size_t busy_threads, uint32_t functions, uint64_t end_ms)
{
    uint8_t *bytes = xcalloc((2 * busy_threads + 1) * STRETCH_MS, PROFILE_HEAD_MAX);

    for (uint64_t first = 0; first < end_ms; first += STRETCH_MS) {
        const uint64_t last = MIN(first + STRETCH_MS, end_ms);
        const uint64_t base = synth_ticks(node, first * NS_PER_MS);
        const struct profile_stretch stretch = {.length_ticks =
                                                    synth_ticks(node, last * NS_PER_MS) - base,
                                                .length_ns = (last - first) * NS_PER_MS,
                                                .weight = 1};

        uint8_t *at = profile_stretch_put(bytes, &stretch);
        for (uint64_t ms = first; ms < last; ms++)
            at = put_millisecond(at, node, ms, busy_threads, functions);
        put_chunk(file, CHUNK_PROFILE_STRETCH, base, bytes, at);
    }
    free(bytes);
}

void synth_profile(const struct synth_node *node, const char *directory,
                   const struct synth_thread *ranks, size_t rank_count, uint32_t functions,
                   uint64_t end_ns)
{
    char *path = xprintf("%s/raw/n%u" PROFILE_SUFFIX, directory, node->number);
    struct chunk_file *file = xcalloc(1, sizeof *file);
    file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file->fd < 0)
        err(1, "%s", path);

    chunk_put_fact(file,
                   json_pack("{ss si si}", "fact", "profile", "address_period_ns", (int)NS_PER_MS,
                             "stack_period_ns", (int)(STACK_PERIOD_MS * NS_PER_MS)));
    for (size_t i = 0; i < rank_count; i++)
        chunk_put_fact(node->file, json_pack("{ss si si si}", "fact", "thread", "process",
                                             (int)ranks[i].process, "thread", 0, "tid",
                                             (int)(FIRST_RANK_ID + ranks[i].process)));

    define_all(file, ranks, rank_count, functions);
    put_stretches(file, node, rank_count + 1, functions, end_ns / NS_PER_MS);
    chunk_put_fact(file, json_pack("{ss}", "fact", "end"));

    chunk_flush(file);
    if (file->failure || close(file->fd))
        errx(1, "cannot write %s", path);
    free(file);
    free(path);
}
