#include "report/request.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/comparison.h"
#include "common/quantity.h"
#include "common/scratch.h"
#include "report/render.h"
#include "summary/join.h"

static const char usage[] =
    "Usage: uncover-report [OPTION]... RUN_DIR...|TRACE\n"
    "   or: uncover-report [OPTION]... --compare RUN_DIR|TRACE RUN_DIR|TRACE...\n"
    "Say which code takes the time and the memory bandwidth, whether memory is the\n"
    "limit, and where a parallel job loses the most.\n"
    "TRACE is a .prv, .prv.gz or .otf2 file. Several RUN_DIRs are the node-local\n"
    "parts of one run. Without a format, the report is a short text. Under srun or\n"
    "mpirun, the ranks share the nodes of a run, and print one report.\n\n"
    "      --all          print every table as text\n"
    "      --brief        print one line for each answer, as the end of a job does\n"
    "      --summary      give only totals, hot functions and basic efficiencies,\n"
    "                     which take seconds for a run of any size\n"
    "      --follow       show what a running job is doing, and report when it ends\n"
    "      --json         print the whole report as JSON\n"
    "      --csv TABLE    print one of the tables below\n"
    "      --folded       print the profile's call stacks, as flame graphs take them\n"
    "      --html FILE    write one page with plots, which works offline\n"
    "      --from TIME    leave out what comes before, such as 1.5s or 200ms\n"
    "      --to TIME      leave out what comes after\n"
    "      --region NAME  keep only the time in which a thread is inside NAME\n"
    "      --compare      give the scaling of several runs, and what has changed\n"
    "                     since the first; its tables are runs, changes and findings\n"
    "      --machine FILE use the ceilings that uncover-info --calibrate saved there,\n"
    "                     and not those that the run recorded\n"
    "      --curves PATH  use these bandwidth-latency curves of the Mess benchmark:\n"
    "                     a folder of bwlat_R.txt files, or a JSON file\n"
    "      --cpu-ghz F    for curves in cycles: the frequency they were measured at\n"
    "      --bytes NAME=READ[,WRITTEN]\n"
    "                     without memory counters: say whether bandwidth limits that\n"
    "                     function or region, if it moves so many bytes in all\n"
    "      --predict CURVES\n"
    "                     give the change in IPC and run time on memory with those\n"
    "                     curves; it needs cycles, instructions and last-level misses\n"
    "      --core rob=N,ipc=F,llc=CYCLES,mshr=N\n"
    "                     for --predict: a core's reorder buffer, highest IPC,\n"
    "                     last-level latency and outstanding misses\n"
    "      --threads N    without MPI, use at most N threads (default: the CPUs that\n"
    "                     it may run on)\n"
    "  -h, --help         show this\n"
    "      --version      show the version\n\n"
    "Tables:\n";

static bool is_in_csv(const struct table *table)
{
    return table && table->shape != TABLE_LIST && table->shape != TABLE_INTERNAL;
}

/* The caller frees it. */
static char *csv_names(const struct tables *known)
{
    char *names = NULL;
    for (const struct table *table = known->all; table < known->all + known->count; table++) {
        if (!is_in_csv(table))
            continue;

        char *const longer = names ? xprintf("%s, %s", names, table->name) : xstrdup(table->name);
        free(names);
        names = longer;
    }
    return names;
}

static int choose_table(struct request *request, const char *name, struct error *error)
{
    request->csv = tables_find(request->known, name);
    if (is_in_csv(request->csv))
        return 0;

    char *const names = csv_names(request->known);
    error_format(error, "--csv: '%s' is not a table: choose one of %s", name, names);
    free(names);
    return -1;
}

static int parse_frequency(struct request *request, const char *text, struct error *error)
{
    char *end;
    request->cpu_ghz = strtod(text, &end);

    const bool plausible = request->cpu_ghz >= 0.01 && request->cpu_ghz <= 100;
    if (*end || !plausible)
        return error_set(error, "--cpu-ghz: '%s' is not a frequency in GHz, such as 2.3", text);
    return 0;
}

static int parse_threads(struct request *request, const char *text, struct error *error)
{
    enum { THREADS_MAX = 4096 };
    char *end;
    const long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > THREADS_MAX)
        return error_set(error, "--threads: '%s' is not a number from 1 to %d", text, THREADS_MAX);

    request->threads = (uint32_t)number;
    return 0;
}

/* A C++ name may hold = and commas, which sizes do not. */
static int parse_stated_traffic(struct stated_traffic *stated, const char *text,
                                struct error *error)
{
    const char *const equals = strrchr(text, '=');
    if (!equals || equals == text || equals - text >= STATED_NAME_BYTES)
        return error_set(error, "--bytes: '%s' is not NAME=READ[,WRITTEN], such as solve=80G,40G",
                         text);

    *stated = (struct stated_traffic){0};
    memcpy(stated->name, text, (size_t)(equals - text));

    char *const sizes = xstrdup(equals + 1);
    char *written = sizes;
    const char *const read = strsep(&written, ",");
    const bool failed = size_parse(read, &stated->read_bytes, error) ||
                        (written && size_parse(written, &stated->write_bytes, error));
    free(sizes);

    if (failed)
        return error_set(error, "--bytes: %s", error->text);
    if (!stated->read_bytes && !stated->write_bytes)
        return error_set(error, "--bytes: the sizes must not both be 0");
    return 0;
}

static int parse_time(const char *option, const char *text, uint64_t *ns, struct error *error)
{
    if (duration_parse(text, ns, NULL, error))
        return error_set(error, "%s: %s", option, error->text);
    return 0;
}

static int take_option(struct request *request, int letter, const char *word, struct error *error)
{
    switch (letter) {
    case 'j':
        request->json = true;
        return 0;
    case 'a':
        request->all = true;
        return 0;
    case 'b':
        request->brief = true;
        return 0;
    case 's':
        request->summary = true;
        return 0;
    case 'w':
        request->follow = true;
        return 0;
    case 'F':
        request->folded = true;
        return 0;
    case 'c':
        request->csv_name = optarg;
        return 0;
    case 'f':
        return parse_time("--from", optarg, &request->input.from_ns, error);
    case 'T':
        if (parse_time("--to", optarg, &request->input.to_ns, error))
            return -1;
        return request->input.to_ns ? 0 : error_set(error, "--to: it must be above 0");
    case 'R':
        request->region = optarg;
        return 0;
    case 'C':
        request->compare = true;
        return 0;
    case 'H':
        request->html = optarg;
        return 0;
    case 'm':
        request->curves = optarg;
        return 0;
    case 'M':
        request->machine = optarg;
        return 0;
    case 'P':
        request->predict = optarg;
        return 0;
    case 'o':
        request->has_core = true;
        if (core_parse(optarg, &request->core, error))
            return error_set(error, "--core: %s", error->text);
        return 0;
    case 'B':
        return parse_stated_traffic(&request->stated, optarg, error);
    case 'g':
        return parse_frequency(request, optarg, error);
    case 't':
        return parse_threads(request, optarg, error);
    case 'h':
        request->help = true;
        return 0;
    case 'V':
        request->version = true;
        return 0;
    case ':':
        return error_set(error, "%s needs a value", word);
    default:
        return error_set(error, "unknown option %s", word);
    }
}

static int check_summary(const struct request *request, struct error *error)
{
    const bool chooses_part = request->input.from_ns || request->input.to_ns || request->region;
    const bool has_reference = request->machine || request->curves || request->predict;
    if (chooses_part || has_reference || request->compare || request->follow || request->folded ||
        request->html || request->stated.name[0])
        return error_set(error, "--summary goes only with --all, --brief, --json or --csv");

    if (request->csv && !summary_has_table(request->csv->name))
        return error_set(error, "--csv: only the full report has %s: leave out --summary",
                         request->csv->name);
    return 0;
}

int request_parse(struct request *request, int argc, char **argv, struct error *error)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},          {"folded", no_argument, NULL, 'F'},
        {"csv", required_argument, NULL, 'c'},     {"html", required_argument, NULL, 'H'},
        {"curves", required_argument, NULL, 'm'},  {"cpu-ghz", required_argument, NULL, 'g'},
        {"help", no_argument, NULL, 'h'},          {"version", no_argument, NULL, 'V'},
        {"machine", required_argument, NULL, 'M'}, {"from", required_argument, NULL, 'f'},
        {"to", required_argument, NULL, 'T'},      {"region", required_argument, NULL, 'R'},
        {"compare", no_argument, NULL, 'C'},       {"predict", required_argument, NULL, 'P'},
        {"core", required_argument, NULL, 'o'},    {"all", no_argument, NULL, 'a'},
        {"brief", no_argument, NULL, 'b'},         {"follow", no_argument, NULL, 'w'},
        {"threads", required_argument, NULL, 't'}, {"summary", no_argument, NULL, 's'},
        {"bytes", required_argument, NULL, 'B'},   {0}};

    for (;;) {
        const int letter = getopt_long(argc, argv, ":h", options, NULL);
        if (letter == -1)
            break;
        if (take_option(request, letter, argv[optind - 1], error))
            return -1;
        if (request->help || request->version)
            return 0;
    }

    if (request->compare) {
        tables_destroy(request->known);
        request->known = comparison_create();
    }
    if (request->csv_name && choose_table(request, request->csv_name, error))
        return -1;

    if (request->summary && check_summary(request, error))
        return -1;

    const int formats =
        request->json + request->folded + (request->csv != NULL) + (request->html != NULL);
    if (formats > 1)
        return error_set(error, "choose one of --json, --csv, --folded and --html");
    if (formats && (request->all || request->brief || request->follow))
        return error_set(error, "--all, --brief and --follow are for text, and take no format");
    if (request->all && request->brief)
        return error_set(error, "choose one of --all and --brief");
    if (request->compare && (request->brief || request->follow))
        return error_set(error, "--brief and --follow are for one run, not for --compare");
    if (request->cpu_ghz > 0 && !request->curves && !request->predict)
        return error_set(error, "--cpu-ghz goes with --curves or --predict");
    if (request->has_core && !request->predict)
        return error_set(error, "--core goes with --predict");
    if (request->predict && request->compare)
        return error_set(error, "--predict is for one run, and does not go with --compare");
    if (request->stated.name[0] && request->compare)
        return error_set(error, "--bytes is for one run, and does not go with --compare");
    if (optind == argc)
        return error_set(error, "name a run directory or a trace");
    if (request->compare && argc - optind < 2)
        return error_set(error, "--compare needs at least two runs or traces");
    if (request->compare && request->folded)
        return error_set(error, "--folded is for one run, and does not go with --compare");
    if (request->input.to_ns && request->input.from_ns >= request->input.to_ns)
        return error_set(error, "--from must be before --to");

    scratch_keep_out_of_memory(argv[optind]);
    request->paths = argv + optind;
    request->path_count = (size_t)(argc - optind);
    return 0;
}

void request_print_help(const struct request *request)
{
    char *const names = csv_names(request->known);
    fputs(usage, stdout);
    render_text_paragraph(stdout, names, false);
    free(names);
}
