/* Exports every traced call under both of its names, for whichever MPI the process turns out to
 * use.
 *
 * All MPI arguments are integers or pointers, which 64-bit Linux passes as whole words, so each
 * export is one jump through a slot. The first call fills the slots. Calls are recorded on their
 * way into PMPI_X, where the Fortran bindings and the user's own PMPI tool arrive too. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tracer/backend.h"
#include "tracer/loaded.h"

typedef uintptr_t word;
typedef int function(word first, ...);

enum entrance { BY_MPI, BY_PMPI, ENTRANCES };

static _Atomic(void *) slots[CALL_COUNT][ENTRANCES];

static const struct {
    const char *symbol, *backend, *name;
} interfaces[] = {
    {"ompi_mpi_comm_world", "mpi-openmpi.so", "Open MPI"},
    {"MPIR_Dup_fn", "mpi-mpich.so", "MPICH"},
};

static void *open_backend(const char *name)
{
    char path[PATH_MAX];
    Dl_info self;
    const char *slash = dladdr(slots, &self) ? strrchr(self.dli_fname, '/') : NULL;
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - self.dli_fname) : 0,
             slash ? self.dli_fname : "", name);
    void *backend = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return backend ? dlsym(backend, "uncover_private_backend") : NULL;
}

static backend_function *find_backend(void)
{
    void *anchor = loaded_next("PMPI_Comm_test_inter");
    for (size_t i = 0; anchor && i < COUNT_OF(interfaces); i++) {
        /* Another MPI may be loaded too, as under a layer that translates between interfaces. */
        if (!loaded_together(anchor, loaded_next_for(anchor, interfaces[i].symbol)))
            continue;
        /* The back end links to no MPI, and must see this one even if it was opened privately. */
        loaded_keep(anchor, RTLD_GLOBAL);
        void *backend = open_backend(interfaces[i].backend);
        if (!backend) {
            struct error error;
            error_format(&error, "%s", dlerror());
            if (process_join(true))
                process_warn("MPI calls are not traced: this installation has no usable support "
                             "for %s (%s)",
                             interfaces[i].name, error.text);
        }
        return (backend_function *)backend;
    }
    if (process_join(true))
        process_warn("MPI calls are not traced: the program's MPI library has the binary interface "
                     "of neither Open MPI nor MPICH");
    return NULL;
}

static void *find_call(int call, enum entrance entrance, const void *near)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", entrance == BY_PMPI ? "P" : "", calls[call].name);
    return loaded_next_for(near, name);
}

static void fill_slots(void)
{
    static void *library[CALL_COUNT];
    void *near = loaded_next("PMPI_Init");
    backend_function *backend = near && process_board() ? find_backend() : NULL;
    if (!backend)
        return;
    for (int call = 0; call < CALL_COUNT; call++)
        library[call] = find_call(call, BY_PMPI, near);
    void *const *wrappers = backend(library);
    for (int call = 0; call < CALL_COUNT; call++) {
        if (!library[call] || !wrappers[call])
            continue;
        void *next = find_call(call, BY_MPI, near);
        const bool is_tool = next && next != library[call] && !loaded_together(next, library[call]);
        slots[call][BY_MPI] = is_tool ? next : wrappers[call];
        slots[call][BY_PMPI] = wrappers[call];
    }
}

/* Reached only by a program that looked the name up and has no MPI. Any MPI's codes are positive.
 */
static int missing(word first, ...)
{
    (void)first;
    return 1;
}

static function *resolve(int call, enum entrance entrance)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int saved = errno;
    void *next = find_call(call, entrance, NULL);
    if (next) {
        pthread_once(&once, fill_slots);
        loaded_keep(next, 0);
        if (!slots[call][entrance])
            slots[call][entrance] = next;
    }
    errno = saved;
    return next ? (function *)slots[call][entrance] : missing;
}

#define WORD(name) word name
#define ENTRY(symbol, call, entrance, parameters)                                                  \
    __attribute__((cold, noinline)) static int first_##symbol(EACH(WORD, parameters))              \
    {                                                                                              \
        return resolve(call, entrance)(EACH_ITEMS parameters);                                     \
    }                                                                                              \
    EXPORT int symbol(EACH(WORD, parameters));                                                     \
    int symbol(EACH(WORD, parameters))                                                             \
    {                                                                                              \
        function *target = (function *)slots[call][entrance];                                      \
        return target ? target(EACH_ITEMS parameters) : first_##symbol(EACH_ITEMS parameters);     \
    }

#define STUB_BARE(name, parameters, ...)                                                           \
    ENTRY(MPI_##name, CALL_##name, BY_MPI, parameters)                                             \
    ENTRY(PMPI_##name, CALL_##name, BY_PMPI, parameters)
#define STUB_AFTER STUB_BARE
#define STUB_AROUND STUB_BARE
#define STUB_OWN STUB_BARE
#define STUB_UNTRACED(...)
#define CALL(number, name, type, value, state, how, ...) STUB_##how(name, __VA_ARGS__, )
#include "stream/calls.def"
