/* The symbol tables of a program's files, which may have been damaged or replaced. */
#include <stdlib.h>
#include <string.h>

#include "tracer/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t offset;
    const char *name = symbols_find(data, size, 1, &offset);
    if (name && strlen(name) >= size)
        abort();
    return 0;
}
