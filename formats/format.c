#include "formats/format.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/atomic_output.h"
#include "common/text.h"
#include "formats/otf2/otf2.h"
#include "formats/paraver/read.h"
#include "formats/paraver/write.h"
#include "formats/perfetto/write.h"

/* The first is the default. */
static const struct format formats[] = {
    {"prv", ".prv", ".prv.gz", ".pcf", .rows_max = PRV_ROWS_MAX, .read = prv_read_open,
     .write_shared = prv_write},
    {"otf2", ".otf2", .read = otf2_read_open, .write = otf2_write},
    {"perfetto", ".pftrace", .takes_any_ending = true, .write = perfetto_write},
};

const struct format *format_default(void)
{
    return &formats[0];
}

const struct format *format_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcasecmp(name, formats[i].name))
            return &formats[i];
    return NULL;
}

/* Which of the format's endings the path has, or NULL. */
static const char *ending_of(const struct format *format, const char *path)
{
    if (format->compressed_ending && text_ends_with(path, format->compressed_ending))
        return format->compressed_ending;
    return text_ends_with(path, format->ending) ? format->ending : NULL;
}

const struct format *format_by_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (ending_of(&formats[i], path))
            return &formats[i];
    return NULL;
}

/* "a, b or c" */
static char *join_words(const char *const *words, size_t count, const char *conjunction)
{
    char *text = xstrdup(words[0]);
    for (size_t i = 1; i < count; i++) {
        char *before = text;
        text = i + 1 < count ? xprintf("%s, %s", before, words[i])
                             : xprintf("%s %s %s", before, conjunction, words[i]);
        free(before);
    }
    return text;
}

char *format_list_names(const char *conjunction)
{
    const char *names[COUNT_OF(formats)];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i].name;
    return join_words(names, COUNT_OF(names), conjunction);
}

static char *list_readable_endings(void)
{
    const char *endings[2 * COUNT_OF(formats)] = {""};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].read)
            endings[count++] = formats[i].ending;
        if (formats[i].read && formats[i].compressed_ending)
            endings[count++] = formats[i].compressed_ending;
    }
    return join_words(endings, count, "or");
}

struct source *format_read(const char *path, enum samples_wanted samples, struct model *model,
                           struct foreign_clock *clock, struct error *error)
{
    const struct format *format = format_by_path(path);
    if (format && format->read)
        return format->read(path, samples, model, clock, error);

    char *endings = list_readable_endings();
    error_format(error, "%s is not a trace: its name does not end in %s", path, endings);
    free(endings);
    return NULL;
}

int format_write(const struct format *format, struct timeline *timeline, const char *path,
                 const struct workers *workers, struct error *error)
{
    int result = format->write_shared ? format->write_shared(timeline, path, workers, error)
                                      : format->write(timeline, path, error);

    if (workers->rank == 0) {
        if (result == 0)
            result = atomic_output_commit(error);
        atomic_output_discard();
    }
    return workers_agree(workers, result, error);
}

char *format_complete_name(const struct format *format, const char *name)
{
    if (ending_of(format, name) || (format->takes_any_ending && strchr(basename(name), '.')))
        return xstrdup(name);
    return xprintf("%s%s", name, format->ending);
}

/* The real path of a file that all forms of the trace have, or NULL if it does not exist. */
static char *identify_trace(const char *path)
{
    const struct format *format = format_by_path(path);
    if (!format || !format->companion_ending)
        return realpath(path, NULL);

    const size_t stem = strlen(path) - strlen(ending_of(format, path));
    char *companion = xprintf("%.*s%s", (int)stem, path, format->companion_ending);
    char *real = realpath(companion, NULL);
    free(companion);
    return real;
}

bool format_paths_collide(const char *a, const char *b)
{
    char *real_a = identify_trace(a), *real_b = identify_trace(b);
    const bool same = real_a && real_b && !strcmp(real_a, real_b);

    free(real_a);
    free(real_b);
    return same;
}
