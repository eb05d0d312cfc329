/* Results are uncover-report's table of regions, parsed in place. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/read_report.h"
#include "api/status.h"
#include "stream/record.h"

enum { COLUMNS_MAX = 256 };

struct entry {
    const char *name;
    bool named_by_user;
    struct uncover_region figures;
};

struct uncover_results {
    char *table;
    size_t count;
    struct entry entries[];
};

struct line {
    const char *cells[COLUMNS_MAX];
    size_t count;
};

/* Unquotes the cells of one line, and moves past it. */
static void split(char **table, struct line *line)
{
    char *at = *table;
    line->count = 0;
    for (char end = ','; end == ',';) {
        char *const cell = at, *out = at;
        for (bool quoted = false; *at && (quoted || (*at != ',' && *at != '\n')); at++)
            if (*at != '"' || (quoted && at[1] == '"' && at++))
                *out++ = *at;
            else
                quoted = !quoted;
        end = *at;
        at += end != '\0';
        *out = '\0';
        if (line->count < COLUMNS_MAX)
            line->cells[line->count++] = cell + (*cell == '\'');
    }
    *table = at;
}

static const char *cell(const struct line *head, const struct line *line, const char *key)
{
    for (size_t i = 0; i < head->count && i < line->count; i++)
        if (!strcmp(head->cells[i], key))
            return line->cells[i];
    return "";
}

static double number(const char *text, locale_t plain)
{
    return *text ? strtod_l(text, NULL, plain) : NAN;
}

static void parse(struct uncover_results *results, locale_t plain)
{
    struct line head, line;
    char *at = results->table;
    for (split(&at, &head); *at;) {
        split(&at, &line);
        results->entries[results->count++] =
            (struct entry){cell(&head, &line, "name"),
                           !strcmp(cell(&head, &line, "kind"), "user"),
                           {.calls = strtoll(cell(&head, &line, "calls"), NULL, 10),
                            .seconds = number(cell(&head, &line, "seconds"), plain),
                            .bytes = number(cell(&head, &line, "bytes"), plain),
                            .read_bytes = number(cell(&head, &line, "read_bytes"), plain),
                            .write_bytes = number(cell(&head, &line, "write_bytes"), plain),
                            .package_joules = number(cell(&head, &line, "package_joules"), plain),
                            .dram_joules = number(cell(&head, &line, "dram_joules"), plain),
                            .resolved = !strcmp(cell(&head, &line, "resolved"), "true")}};
    }
}

static int open_results(const char *path, struct uncover_results **results)
{
    char *table;
    const int status = report_regions(path, &table);
    if (status != UNCOVER_OK)
        return status;
    size_t lines = 0;
    for (const char *at = table; *at; at++)
        lines += *at == '\n';
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *results = plain ? calloc(1, sizeof **results + lines * sizeof(struct entry)) : NULL;
    if (*results) {
        (*results)->table = table;
        parse(*results, plain);
    } else {
        free(table);
    }
    if (plain)
        freelocale(plain);
    return *results ? UNCOVER_OK : status_fail(UNCOVER_ERROR_LIMIT, "no memory for the results");
}

int uncover_open(const char *path, struct uncover_results **results)
{
    if (!results)
        return status_fail(UNCOVER_ERROR_ARGUMENT, "cannot open results without a place for them");
    const int saved = errno;
    *results = NULL;
    const int status = open_results(path, results);
    errno = saved;
    return status;
}

void uncover_close(struct uncover_results *results)
{
    const int saved = errno;
    if (results)
        free(results->table);
    free(results);
    errno = saved;
}

/* A recorded name is cut at a character's end, and has \xNN for a byte that is not UTF-8. */
static bool is_recorded_as(const char *name, const char *recorded)
{
    size_t i = 0;
    for (; *recorded && name[i]; i++) {
        char escape[5] = "";
        if (name[i] == *recorded)
            recorded++;
        else if (snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)name[i]) == 4 &&
                 name[i] & 0x80 && !strncmp(recorded, escape, 4))
            recorded += 4;
        else
            return false;
    }
    return !*recorded &&
           (!name[i] || i == RECORD_NAME_MAX ||
            (i + 3 >= RECORD_NAME_MAX && name[i] & 0x80 && strlen(name) > RECORD_NAME_MAX));
}

static int find(const struct uncover_results *results, const char *name,
                struct uncover_region *region)
{
    const struct entry *found = NULL;
    for (const struct entry *entry = results->entries; entry < results->entries + results->count;
         entry++)
        if ((!found || entry->named_by_user) && is_recorded_as(name, entry->name))
            found = entry;
    if (!found)
        return status_fail(UNCOVER_ERROR_NOT_FOUND, "the run has no region '%.255s'", name);
    *region = found->figures;
    return UNCOVER_OK;
}

int uncover_read(const struct uncover_results *results, const char *name,
                 struct uncover_region *region)
{
    if (region)
        *region = (struct uncover_region){0, NAN, NAN, NAN, NAN, NAN, NAN, 0};
    if (!name || !*name || !region)
        return status_fail(UNCOVER_ERROR_ARGUMENT,
                           "cannot read a region without a name and a place for it");
    if (results)
        return find(results, name, region);
    struct uncover_results *now;
    int status = uncover_open(NULL, &now);
    if (now)
        status = find(now, name, region);
    uncover_close(now);
    return status;
}

int uncover_list(const struct uncover_results *results, size_t index, const char **name)
{
    if (!results || !name)
        return status_fail(UNCOVER_ERROR_ARGUMENT,
                           "cannot list regions without open results and a place for the name");
    *name = index < results->count ? results->entries[index].name : NULL;
    return *name ? UNCOVER_OK
                 : status_fail(UNCOVER_ERROR_NOT_FOUND, "the run has only %zu regions",
                               results->count);
}
