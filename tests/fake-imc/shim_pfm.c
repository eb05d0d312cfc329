/* Overrides libpfm's detection of the CPU. Its tables and encodings stay its own. */
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fake-imc/shim.h"

enum { NAME_BYTES = 1024 };

static const char *controllers(void)
{
    const char *prefix = getenv("FAKE_IMC_PFM");
    return prefix ? prefix : "none";
}

EXPORT pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output)
{
    const pfm_err_t result = NEXT(pfm_get_pmu_info)(pmu, output);
    if (result == PFM_SUCCESS && output->type == PFM_PMU_TYPE_UNCORE)
        output->is_present = starts_with(output->name, controllers()) ||
                             (!strcmp(output->name, "rapl") && getenv("FAKE_IMC_RAPL"));
    return result;
}

/* libpfm looks for a name without "pmu::" on detected PMUs only. */
static const char *qualify(const char *name, char buffer[NAME_BYTES])
{
    if (!name || strncasecmp(name, "UNC_M_", strlen("UNC_M_")) != 0)
        return name;
    snprintf(buffer, NAME_BYTES, "%s0::%s", controllers(), name);
    return buffer;
}

EXPORT int pfm_find_event(const char *str)
{
    char buffer[NAME_BYTES];
    return NEXT(pfm_find_event)(qualify(str, buffer));
}

EXPORT pfm_err_t pfm_get_os_event_encoding(const char *str, int dfl_plm, pfm_os_t os, void *args)
{
    char buffer[NAME_BYTES];
    return NEXT(pfm_get_os_event_encoding)(qualify(str, buffer), dfl_plm, os, args);
}
