#include "merger/summary.h"

#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/quantity.h"
#include "common/text.h"
#include "timeline/bandwidth.h"

enum { SOCKETS_SHOWN = 16, WARNINGS_SHOWN = 10 };

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)

struct summary {
    struct source source, *input;
    const struct model *model;
    struct bandwidth *bandwidth;
    bool wants_progress, progress_shown;
    uint64_t next_progress_ns;
};

static void show_progress(struct summary *summary, uint64_t time)
{
    const uint64_t now = clock_monotonic_ns();
    if (now < summary->next_progress_ns)
        return;

    fprintf(stderr, "\runcover: merging, %3.0f %%",
            100 * (double)time / (double)summary->model->duration_ns);
    summary->next_progress_ns = now + PROGRESS_PERIOD_NS;
    summary->progress_shown = true;
}

static void hide_progress(struct summary *summary)
{
    if (summary->progress_shown)
        fputs("\r\033[K", stderr);
    summary->progress_shown = false;
}

static int summary_read(struct source *source, struct event *events, size_t capacity, size_t *count,
                        struct error *error)
{
    struct summary *summary = (struct summary *)source;
    if (summary->input->read(summary->input, events, capacity, count, error))
        return -1;

    for (const struct event *event = events, *end = events + *count; event < end; event++)
        if (event->kind == EVENT_SAMPLE)
            bandwidth_add(summary->bandwidth, event);

    if (summary->wants_progress && *count)
        show_progress(summary, events[0].time);
    return 0;
}

static int summary_rewind(struct source *source, const struct scope *scope, struct error *error)
{
    struct summary *summary = (struct summary *)source;
    bandwidth_destroy(summary->bandwidth);
    summary->bandwidth = bandwidth_create(summary->model, NULL, NULL);
    return summary->input->rewind(summary->input, scope, error);
}

static void summary_close(struct source *source)
{
    struct summary *summary = (struct summary *)source;
    hide_progress(summary);
    bandwidth_destroy(summary->bandwidth);
    free(summary);
}

struct summary *summary_watch(struct timeline *timeline, bool progress)
{
    struct summary *summary = xcalloc(1, sizeof *summary);
    summary->source = (struct source){summary_read, summary_rewind, summary_close};
    summary->model = timeline_model(timeline);
    summary->bandwidth = bandwidth_create(summary->model, NULL, NULL);
    summary->wants_progress = progress;
    summary->input = timeline_add_filter(timeline, &summary->source);
    return summary;
}

void summary_finish(struct summary *summary, const struct workers *workers)
{
    bandwidth_finish(summary->bandwidth);
    bandwidth_share(summary->bandwidth, workers);
}

/* Prints one line, and frees the text. */
static void say(FILE *out, char *text)
{
    char *line = text_line(text);
    fprintf(out, "uncover: %s\n", line);
    free(line);
    free(text);
}

/* Three decimals, or as many as it takes not to show traffic as none. */
static int decimals(double gbs)
{
    return gbs <= 0 || gbs >= 0.1 ? 3 : (int)fmin(12, 2 - floor(log10(gbs)));
}

static double mean_gbs(const struct model *model, const struct socket_flow *socket)
{
    return socket->bytes / (double)model->duration_ns;
}

/* The caller frees it. */
static char *describe_traffic(const struct model *model, const struct socket_flow *socket)
{
    if (!socket->readings && !socket->flawed_readings)
        return xstrdup("not measured, as no whole sample lies in the trace");
    if (socket->flawed_readings >= socket->readings && socket->bytes == 0)
        return xstrdup("not measured, as no reading succeeded");

    char flaws[96] = "";
    if (socket->flawed_readings)
        snprintf(flaws, sizeof flaws, "; too low, as %.3g %% of the readings are incomplete",
                 100 * (double)socket->flawed_readings / (double)socket->readings);

    const double mean = mean_gbs(model, socket);
    const char *unsplit = socket->split ? "" : "; reads and writes are not told apart";
    const char *caveat_label = socket->caveat ? "; approximate: " : "";
    const char *caveat = socket->caveat ? socket->caveat : "";
    char *range = socket->estimated ? socket_flow_range_text(model, socket) : NULL;
    char *text = xprintf("mean %.*f GB/s, peak %.*f GB/s%s%s%s%s%s%s", decimals(mean), mean,
                         decimals(socket->peak_gbs), socket->peak_gbs, range ? "; " : "",
                         range ? range : "", unsplit, flaws, caveat_label, caveat);

    free(range);
    return text;
}

static void print_socket(const struct model *model, const struct socket_flow *socket, FILE *out)
{
    char *name = socket_flow_name(model, socket);
    char *traffic = describe_traffic(model, socket);
    say(out, xprintf("%s%s: %s", name, socket->hbm ? " HBM" : "", traffic));

    free(name);
    free(traffic);
}

static void print_sockets(const struct model *model, const struct bandwidth *bandwidth, FILE *out)
{
    const size_t count = bandwidth->socket_count;
    const size_t shown = count > SOCKETS_SHOWN ? SOCKETS_SHOWN / 2 : count;
    for (size_t i = 0; i < shown; i++)
        print_socket(model, &bandwidth->sockets[i], out);

    double least = INFINITY, most = 0, peak = 0;
    bool estimated = false;
    for (size_t i = shown; i < count; i++) {
        const struct socket_flow *socket = &bandwidth->sockets[i];
        if (socket->readings > socket->flawed_readings) {
            least = fmin(least, mean_gbs(model, socket));
            most = fmax(most, mean_gbs(model, socket));
            peak = fmax(peak, socket->peak_gbs);
            estimated |= socket->estimated;
        }
    }

    if (least <= most)
        say(out, xprintf("%zu more sockets: means from %.3f to %.3f GB/s, peaks up to %.3f GB/s; "
                         "%suncover-report has each",
                         count - shown, least, most, peak, estimated ? "estimated; " : ""));
}

static void print_warnings(const struct model *model, FILE *out)
{
    for (size_t i = 0; i < model->warning_count && i < WARNINGS_SHOWN; i++)
        say(out, xprintf("warning: %s", model->warnings[i]));
    if (model->warning_count > WARNINGS_SHOWN)
        say(out, xprintf("%zu more warnings are in uncover-report",
                         model->warning_count - WARNINGS_SHOWN));

    if (model->missed_deadlines)
        say(out, xprintf("helpers missed %ju sampling deadlines: those samples are longer, and no "
                         "count is lost",
                         (uintmax_t)model->missed_deadlines));
}

void summary_print(struct summary *summary, const char *written, FILE *out)
{
    const struct model *model = summary->model;
    hide_progress(summary);
    print_warnings(model, out);

    char *clocks = model_describe_clocks(model);
    if (clocks)
        say(out, clocks);

    print_sockets(model, summary->bandwidth, out);

    if (written)
        say(out, xprintf("wrote %s: %s%s", written, duration_text(model->duration_ns).text,
                         model->partial ? ", partial" : ""));
}
