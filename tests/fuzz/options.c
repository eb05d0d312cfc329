/* The input is a command line with a word on each line. */
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "config/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(xcalloc(size + 1, 1), data, size), **argv = NULL;
    size_t argc = 0;
    for (char *rest = text; rest;)
        *APPEND(argv, argc) = strsep(&rest, "\n");
    *APPEND(argv, argc) = NULL;
    struct options options;
    struct error error;
    if (!options_parse(&options, (int)argc - 1, argv, &error) && options.command &&
        !options.command[0])
        abort();
    free(argv);
    free(text);
    return 0;
}
