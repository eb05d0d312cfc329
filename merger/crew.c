#include "merger/crew.h"

#include <stdlib.h>

#include "common/alloc.h"

int crew_agree(const struct crew *crew, int result, struct error *error)
{
    if (crew->size == 1)
        return result;
    uint64_t *failed = xcalloc(crew->size, sizeof *failed);
    crew->gather(result != 0, failed);
    uint32_t first = 0;
    while (first < crew->size && !failed[first])
        first++;
    free(failed);
    if (first != crew->rank)
        error->text[0] = '\0';
    return first < crew->size ? -1 : 0;
}
