/* OpenMP parallel regions: a thread is in the region while it runs its part, and not while it waits
 * at the end. GCC's runtime has no tool interface, so its entry points are wrapped; LLVM's and
 * Intel's call us through OMPT. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "common/map.h"
#include "tracer/loaded.h"
#include "tracer/regions.h"
#include "tracer/symbols.h"

enum { BUCKETS = 1024 };

/* A parallel construct in the code. The table is only ever added to. */
struct site {
    struct site *next;
    const void *address;
    const char *entry_name; /* of libgomp's function that starts it, or NULL */
    void *entry;
    _Atomic(const struct region *) region;
};

static _Atomic(struct site *) buckets[BUCKETS];

/* LLVM's runtime also runs GCC's code, and then reports a region that we have wrapped already. */
static THREAD_LOCAL bool starting_wrapped_region;

/* NULL for lack of memory. */
static struct site *find_site(const void *address, const char *entry_name)
{
    _Atomic(struct site *) *bucket = &buckets[hash_mix(0, (uintptr_t)address) % BUCKETS];
    for (struct site *site = *bucket; site; site = site->next)
        if (site->address == address && site->entry_name == entry_name)
            return site;
    const int saved = errno;
    struct site *site = calloc(1, sizeof *site);
    if (site) {
        site->address = address;
        site->entry_name = entry_name;
        if (entry_name && (site->entry = loaded_next_for(address, entry_name)))
            loaded_keep(site->entry, 0);
        while (!atomic_compare_exchange_weak(bucket, &site->next, site))
            continue;
    }
    errno = saved;
    return site;
}

static bool is_wanted(void)
{
    const struct board *board = process_board();
    return !board || board->settings.trace_openmp;
}

/* NULL if the calling thread's new team is not to be recorded. */
static const struct region *region_to_start(struct site *site)
{
    if (!site || !is_wanted() || !thread_ready(THREAD_OWN))
        return NULL;
    if (!site->region) {
        const int saved = errno;
        char name[RECORD_NAME_MAX + 1];
        symbols_describe(site->address, name, sizeof name);
        site->region = region_named(NAME_OPENMP, name);
        errno = saved;
    }
    return site->region;
}

static bool enter(const struct region *region)
{
    return thread_ready(THREAD_OPENMP_WORKER) && region_enter(region);
}

static void leave(const struct region *region)
{
    if (this_thread.state == THREAD_READY)
        region_leave(region);
}

typedef void outlined(void *data);

struct team {
    void *reductions; /* GOMP_parallel_reductions reads them from the start of its data */
    outlined *body;
    void *data;
    const struct region *region;
};

static void run_member(void *argument)
{
    const struct team *team = argument;
    starting_wrapped_region = false;
    const bool entered = enter(team->region);
    team->body(team->data);
    if (entered)
        leave(team->region);
}

/* Gives libgomp's own function, and where the region is recorded puts us between it and the body.
 */
static void *prepare_team(struct team *team, const char *entry_name, outlined **body, void **data)
{
    struct site *site = find_site((void *)*body, entry_name);
    void *entry = site ? site->entry : loaded_next_for((void *)*body, entry_name);
    team->region = region_to_start(site);
    if (team->region) {
        team->body = *body;
        team->data = *data;
        *body = run_member;
        *data = team;
        starting_wrapped_region = true;
    }
    return entry;
}

#define ITEMS(...) __VA_ARGS__
#define WRAP(name, parameters, ...)                                                                \
    EXPORT void name(outlined *body, void *data, unsigned threads, ITEMS parameters);              \
    void name(outlined *body, void *data, unsigned threads, ITEMS parameters)                      \
    {                                                                                              \
        struct team team;                                                                          \
        __typeof__(name) *entry = (__typeof__(name) *)prepare_team(&team, #name, &body, &data);    \
        entry(body, data, threads, __VA_ARGS__);                                                   \
    }
#define WRAP_CHUNKED_LOOP(schedule)                                                                \
    WRAP(GOMP_parallel_loop_##schedule,                                                            \
         (long start, long end, long step, long chunk, unsigned flags), start, end, step, chunk,   \
         flags)
#define WRAP_RUNTIME_LOOP(schedule)                                                                \
    WRAP(GOMP_parallel_loop_##schedule, (long start, long end, long step, unsigned flags), start,  \
         end, step, flags)

WRAP(GOMP_parallel, (unsigned flags), flags)
WRAP(GOMP_parallel_sections, (unsigned count, unsigned flags), count, flags)
WRAP_CHUNKED_LOOP(static)
WRAP_CHUNKED_LOOP(dynamic)
WRAP_CHUNKED_LOOP(guided)
WRAP_CHUNKED_LOOP(nonmonotonic_dynamic)
WRAP_CHUNKED_LOOP(nonmonotonic_guided)
WRAP_RUNTIME_LOOP(runtime)
WRAP_RUNTIME_LOOP(nonmonotonic_runtime)
WRAP_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

typedef unsigned reducing(outlined *body, void *data, unsigned threads, unsigned flags);
EXPORT reducing GOMP_parallel_reductions;

unsigned GOMP_parallel_reductions(outlined *body, void *data, unsigned threads, unsigned flags)
{
    struct team team = {.reductions = *(void **)data};
    reducing *entry = (reducing *)prepare_team(&team, __func__, &body, &data);
    return entry(body, data, threads, flags);
}

/* What we use of OMPT, as OpenMP 5 fixes it; GCC has no omp-tools.h. An ompt_data_t is a word that
 * is the tool's own, and here holds a site. */
enum { ON_PARALLEL_BEGIN = 3, ON_IMPLICIT_TASK = 7, ON_SYNC_REGION = 23 };
enum { SCOPE_BEGIN = 1, TASK_INITIAL = 1, BARRIER_IMPLICIT = 2, BARRIER_IMPLICIT_PARALLEL = 9 };

typedef void *ompt_lookup(const char *name);

struct ompt_tool {
    int (*initialize)(ompt_lookup *lookup, int device, void *data);
    void (*finalize)(void *data);
    uint64_t data;
};

static void on_parallel_begin(void *task, const void *frame, struct site **parallel,
                              unsigned threads, int flags, const void *code)
{
    (void)task, (void)frame, (void)threads, (void)flags;
    struct site *site = starting_wrapped_region || !code ? NULL : find_site(code, NULL);
    *parallel = region_to_start(site) ? site : NULL;
}

static void end_task(struct site **task)
{
    if (task && *task) {
        leave((*task)->region);
        *task = NULL;
    }
}

static void on_implicit_task(int scope, struct site **parallel, struct site **task,
                             unsigned threads, unsigned index, int flags)
{
    (void)threads, (void)index;
    if (flags & TASK_INITIAL)
        return;
    if (scope == SCOPE_BEGIN)
        *task = parallel && *parallel && enter((*parallel)->region) ? *parallel : NULL;
    else
        end_task(task);
}

/* A worker hears of its task's end only when it is next woken, so its part ends at the last
 * barrier. Before OpenMP 5.1 that one differs from a loop's by having no address but the region's
 * own. */
static void on_sync_region(int kind, int scope, struct site **parallel, struct site **task,
                           const void *code)
{
    (void)parallel;
    if (scope == SCOPE_BEGIN && task && *task &&
        (kind == BARRIER_IMPLICIT_PARALLEL ||
         (kind == BARRIER_IMPLICIT && (!code || code == (*task)->address))))
        end_task(task);
}

static int initialize(ompt_lookup *lookup, int device, void *data)
{
    typedef int setter(int event, void *callback);
    setter *set = (setter *)lookup("ompt_set_callback");
    (void)device, (void)data;
    if (!set)
        return 0;
    set(ON_PARALLEL_BEGIN, (void *)on_parallel_begin);
    set(ON_IMPLICIT_TASK, (void *)on_implicit_task);
    set(ON_SYNC_REGION, (void *)on_sync_region);
    return 1;
}

static void finalize(void *data)
{
    (void)data;
}

typedef struct ompt_tool *ompt_starter(unsigned version, const char *runtime);
EXPORT ompt_starter ompt_start_tool;

/* A runtime takes one tool, and the user's own comes first. */
struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime)
{
    static struct ompt_tool tool = {initialize, finalize, 0};
    ompt_starter *next = (ompt_starter *)dlsym(RTLD_NEXT, "ompt_start_tool");
    struct ompt_tool *other = next ? next(version, runtime) : NULL;
    const char *listed = getenv("OMP_TOOL_LIBRARIES");
    if (other || (listed && *listed) || !process_board() || !is_wanted())
        return other;
    return &tool;
}
