#include "merger/request.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/quantity.h"
#include "timeline/filters/select.h"

enum option_id {
    OPTION_OUTPUT = 'o',
    OPTION_HELP = 'h',
    OPTION_FORMAT = 256,
    OPTION_WITH,
    OPTION_OFFSET,
    OPTION_FROM,
    OPTION_TO,
    OPTION_RANKS,
    OPTION_NODES,
    OPTION_PERIOD,
    OPTION_CURVES,
    OPTION_CPU_GHZ,
    OPTION_NO_SAMPLES,
    OPTION_THREADS,
    OPTION_TOTALS,
    OPTION_VERSION
};

static const struct option options[] = {{"output", required_argument, NULL, OPTION_OUTPUT},
                                        {"format", required_argument, NULL, OPTION_FORMAT},
                                        {"with", required_argument, NULL, OPTION_WITH},
                                        {"offset", required_argument, NULL, OPTION_OFFSET},
                                        {"from", required_argument, NULL, OPTION_FROM},
                                        {"to", required_argument, NULL, OPTION_TO},
                                        {"ranks", required_argument, NULL, OPTION_RANKS},
                                        {"nodes", required_argument, NULL, OPTION_NODES},
                                        {"period", required_argument, NULL, OPTION_PERIOD},
                                        {"curves", required_argument, NULL, OPTION_CURVES},
                                        {"cpu-ghz", required_argument, NULL, OPTION_CPU_GHZ},
                                        {"no-samples", no_argument, NULL, OPTION_NO_SAMPLES},
                                        {"threads", required_argument, NULL, OPTION_THREADS},
                                        {"totals", no_argument, NULL, OPTION_TOTALS},
                                        {"help", no_argument, NULL, OPTION_HELP},
                                        {"version", no_argument, NULL, OPTION_VERSION},
                                        {0}};

void merge_request_print_usage(void)
{
    char *formats = format_list_names("or");
    printf(
        "Usage: uncover-merge [OPTION]... [RUN_DIR]...\n"
        "Merge a run, another tool's trace, or both into one trace. Several RUN_DIRs are the\n"
        "node-local parts of one run. Under srun or mpirun the ranks share the work.\n\n"
        "  -o, --output FILE    the trace (default: trace.prv in the first RUN_DIR); .prv.gz is "
        "compressed\n"
        "      --format FORMAT  %s (default: by FILE's ending, else prv)\n"
        "      --with TRACE     add a .prv, .prv.gz or .otf2 trace; without a RUN_DIR, convert it\n"
        "      --offset TIME    where TRACE's time 0 lies in the run, such as 1.5s or -20ms\n"
        "      --from TIME      leave out what comes before\n"
        "      --to TIME        leave out what comes after\n"
        "      --ranks LIST     keep only these ranks and their nodes, such as 0-3,128\n"
        "      --nodes LIST     keep only these nodes: names or patterns, such as n1,gpu*\n"
        "      --period TIME    join counter samples to this period, with exact totals\n"
        "      --curves PATH    add Mess latency and stress, from these bandwidth-latency curves\n"
        "      --cpu-ghz F      for curves in cycles: the frequency that they were measured at\n"
        "      --no-samples     leave out the profile's samples\n"
        "      --threads N      use N threads (default: the CPUs that it may run on)\n"
        "      --totals         print each socket's bandwidth, and write nothing\n"
        "  -h, --help           show this\n"
        "      --version        show the version\n",
        formats);
    free(formats);
}

static int parse_number(const char *text, double most, double *number, struct error *error)
{
    char *end;
    *number = strtod(text, &end);
    if (*end || !(*number > 0 && *number <= most))
        return error_set(error, "'%s' is not a number above 0 and up to %g", text, most);
    return 0;
}

static int parse_length(const char *text, uint64_t *ns, struct error *error)
{
    if (duration_parse(text, ns, NULL, error))
        return -1;
    return *ns ? 0 : error_set(error, "it must be above 0");
}

static int parse_offset(const char *text, struct timeline_input *input, struct error *error)
{
    const bool is_negative = text[0] == '-';
    if (is_negative || text[0] == '+')
        text++;

    uint64_t ns;
    if (duration_parse(text, &ns, NULL, error))
        return -1;

    input->has_offset = true;
    input->offset_ns = is_negative ? -(int64_t)ns : (int64_t)ns;
    return 0;
}

static int parse_format(const char *text, const struct format **format, struct error *error)
{
    *format = format_by_name(text);
    if (*format)
        return 0;

    char *names = format_list_names("and");
    error_format(error, "'%s' is none of %s", text, names);
    free(names);
    return -1;
}

static int parse_threads(const char *text, uint32_t *threads, struct error *error)
{
    double number;
    if (parse_number(text, 4096, &number, error))
        return -1;

    *threads = number < 1 ? 1 : (uint32_t)number;
    return 0;
}

static int parse_option(struct merge_request *request, enum option_id id, const char *value,
                        struct error *error)
{
    switch (id) {
    case OPTION_FORMAT:
        return parse_format(value, &request->format, error);
    case OPTION_OFFSET:
        return parse_offset(value, &request->input, error);
    case OPTION_FROM:
        return duration_parse(value, &request->input.from_ns, NULL, error);
    case OPTION_TO:
        return parse_length(value, &request->input.to_ns, error);
    case OPTION_PERIOD:
        return parse_length(value, &request->period_ns, error);
    case OPTION_CPU_GHZ:
        return parse_number(value, 100, &request->cpu_ghz, error);
    case OPTION_THREADS:
        return parse_threads(value, &request->threads, error);

    case OPTION_OUTPUT:
        request->output = value;
        break;
    case OPTION_WITH:
        if (request->input.foreign)
            return error_set(error, "only one trace can be added");
        request->input.foreign = value;
        break;
    case OPTION_RANKS:
        if (!select_is_rank_list(value))
            return error_set(error, "'%s' is not a list such as 0-3,128", value);
        request->ranks = value;
        break;
    case OPTION_NODES:
        request->nodes = value;
        break;
    case OPTION_CURVES:
        request->curves = value;
        break;
    case OPTION_NO_SAMPLES:
        request->input.profile = false;
        break;

    case OPTION_TOTALS:
        if (request->action == ASKS_MERGE)
            request->action = ASKS_TOTALS;
        break;
    case OPTION_HELP:
        request->action = ASKS_HELP;
        break;
    case OPTION_VERSION:
        request->action = ASKS_VERSION;
        break;
    }
    return 0;
}

static int parse_options(struct merge_request *request, int argc, char **argv, struct error *error)
{
    for (;;) {
        int index = 0;
        const int id = getopt_long(argc, argv, ":o:h", options, &index);
        if (id == -1)
            return 0;
        if (id == ':')
            return error_set(error, "%s needs a value", argv[optind - 1]);
        if (id == '?')
            return error_set(error, "unknown option %s", argv[optind - 1]);

        if (parse_option(request, (enum option_id)id, optarg, error))
            return error_set(error, "--%s: %s", options[index].name, error->text);
    }
}

int merge_request_parse(struct merge_request *request, int argc, char **argv, struct error *error)
{
    *request = (struct merge_request){.input.profile = true};
    if (parse_options(request, argc, argv, error))
        return -1;
    if (request->action == ASKS_HELP || request->action == ASKS_VERSION)
        return 0;

    request->input.runs = argv + optind;
    request->input.run_count = (size_t)(argc - optind);
    if (request->action == ASKS_TOTALS) {
        request->input.profile = false;
        request->input.no_messages = true;
        request->input.counters_only = !request->ranks;
    }

    if (!request->format && request->output)
        request->format = format_by_path(request->output);
    if (!request->format)
        request->format = format_default();
    request->input.extrae_as_is = request->format == format_default();

    if (!request->input.run_count && !request->input.foreign)
        return error_set(error, "name a run directory, or a trace with --with");
    if (request->cpu_ghz > 0 && !request->curves)
        return error_set(error, "--cpu-ghz goes with --curves");
    return 0;
}
