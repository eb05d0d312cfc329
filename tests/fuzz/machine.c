/* The input is a saved machine, for which a dry run is printed. hwloc's XML is hwloc's to parse. */
#include "launcher/plan.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || data[0] != '{')
        return 0;
    const struct options options = {.dry_run = true, .machine = memory_file(data, size)};
    struct settings settings;
    struct error error;
    if (settings_load(&settings, &options, &error))
        abort();
    settings.network = true;
    settings.balance = size % 2;
    settings.counters_per_helper = (uint32_t)(size % 5);
    struct plan *plan = plan_create(&settings, &error);
    FILE *out = fopen("/dev/null", "we");
    if (plan) {
        plan_print(plan, &settings, false, out);
        plan_print(plan, &settings, true, out);
    }
    fclose(out);
    plan_destroy(plan);
    settings_free(&settings);
    return 0;
}
