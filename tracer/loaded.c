#include "tracer/loaded.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

bool loaded_together(const void *address, const void *other)
{
    Dl_info first, second;
    return dladdr(address, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

void loaded_keep(const void *address, int mode)
{
    Dl_info library;
    if (dladdr(address, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | mode);
}

static void *find_in(const char *path, const char *name)
{
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *address = dlsym(library, name);
    dlclose(library);
    return address && !loaded_together(address, (void *)find_in) ? address : NULL;
}

struct search {
    size_t skip;
    char path[PATH_MAX];
};

/* Only copies the name: dlopen under this iteration's lock could deadlock with another thread. */
static int name_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    struct search *search = argument;
    (void)size;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

/* A failed search must not be what the application's next dlerror reports. */
static void *without_error(void *address)
{
    dlerror();
    return address;
}

void *loaded_next(const char *name)
{
    void *address = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !address; i++) {
        struct search search = {.skip = i};
        if (!dl_iterate_phdr(name_library, &search))
            break;
        address = find_in(search.path, name);
    }
    return without_error(address);
}

void *loaded_next_for(const void *caller, const char *name)
{
    Dl_info library;
    void *address = dlsym(RTLD_NEXT, name);
    if (!address && dladdr(caller, &library))
        address = find_in(library.dli_fname, name);
    return address ? without_error(address) : loaded_next(name);
}
