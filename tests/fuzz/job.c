/* The input is a helper's job, or the formula of a PAPI preset. */
#include <stdlib.h>
#include <string.h>

#include "collector/job.h"
#include "collector/preset.h"
#include "common/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(xcalloc(size + 1, 1), data, size);
    double factors[PRESET_TERMS_MAX];
    struct job job;
    struct error error;
    const bool is_job = job_parse(&job, text, &error) == 0;
    if (preset_factors("DERIVED_POSTFIX", text, 4, factors) == 0 && is_job)
        abort();
    job_free(&job);
    free(text);
    return 0;
}
