#include "common/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct unit {
    const char *name;
    double factor;
};

/* Splits "1.5 ms" into number and unit, whatever the locale. False if it has another shape. */
static bool split(const char *text, long double *number, char unit[8])
{
    long double scale = 1;
    bool digits = false, point = false;
    *number = 0;
    while (isspace((unsigned char)*text))
        text++;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !point); text++) {
        if (*text == '.') {
            point = true;
            continue;
        }
        digits = true;
        *number = *number * 10 + (*text - '0');
        scale *= point ? 10 : 1;
    }
    *number /= scale;
    char surplus;
    unit[0] = '\0';
    return digits && sscanf(text, " %7s %c", unit, &surplus) < 2;
}

static int multiply(const char *text, long double number, double factor, uint64_t *result,
                    struct error *error)
{
    if (!(number * factor < 0x1p62L))
        return error_set(error, "'%s' is too large", text);
    *result = (uint64_t)(number * factor + 0.5L);
    return 0;
}

int duration_parse(const char *text, uint64_t *ns, bool *bare, struct error *error)
{
    static const struct unit units[] = {
        {"n", 1},     {"ns", 1},    {"u", 1e3},    {"us", 1e3},  {"\u00b5s", 1e3}, {"m", 1e6},
        {"ms", 1e6},  {"s", 1e9},   {"S", 1e9},    {"", 1e9},    {"M", 60e9},      {"min", 60e9},
        {"H", 36e11}, {"h", 36e11}, {"D", 864e11}, {"d", 864e11}};
    long double number;
    char unit[8];
    if (split(text, &number, unit)) {
        if (bare)
            *bare = !unit[0];
        /* Case tells minutes from milliseconds in a single letter only. */
        for (size_t i = 0; i < COUNT_OF(units); i++)
            if (!(strlen(unit) > 1 ? strcasecmp : strcmp)(unit, units[i].name))
                return multiply(text, number, units[i].factor, ns, error);
    }
    return error_set(error,
                     "'%s' is not a duration: write a number and a unit, as in 500us, 10ms "
                     "or 2s",
                     text);
}

int size_parse(const char *text, uint64_t *bytes, struct error *error)
{
    static const char prefixes[] = "KMGT";
    long double number;
    char unit[8];
    if (split(text, &number, unit)) {
        const char *prefix = unit[0] ? strchr(prefixes, toupper((unsigned char)unit[0])) : NULL;
        const char *rest = prefix ? unit + 1 : unit;
        if (!rest[0] || !strcasecmp(rest, "B") || (prefix && !strcasecmp(rest, "iB")))
            return multiply(text, number, prefix ? ldexp(1024, 10 * (int)(prefix - prefixes)) : 1,
                            bytes, error);
    }
    return error_set(error, "'%s' is not a size: write bytes or a unit, as in 512K, 4M or 1.5G",
                     text);
}

static struct quantity in_largest_unit(uint64_t amount, const struct unit *units, size_t count)
{
    struct quantity result;
    while (count > 1 && (double)amount < units[count - 1].factor)
        count--;
    const double number = (double)amount / units[count - 1].factor;
    snprintf(result.text, sizeof result.text, number < 999.5 ? "%.3g %s" : "%.0f %s", number,
             units[count - 1].name);
    return result;
}

struct quantity duration_text(uint64_t ns)
{
    static const struct unit units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    return in_largest_unit(ns, units, COUNT_OF(units));
}

struct quantity size_text(uint64_t bytes)
{
    static const struct unit units[] = {
        {"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    return in_largest_unit(bytes, units, COUNT_OF(units));
}
