#include "formats/paraver/read_text.h"

#include <errno.h>

bool prv_digits_fit(const char *begin, const char *end)
{
    static const char most[] = "18446744073709551615";

    /* Some writers pad a number with zeros. */
    begin += strspn(begin, "0");
    const size_t digits = (size_t)(end - begin);
    return digits < strlen(most) || (digits == strlen(most) && memcmp(begin, most, digits) <= 0);
}

int prv_read_lines(const char *path, bool (*take)(void *context, const char *line), void *context,
                   bool *missing, struct error *error)
{
    struct lines lines;
    *missing = false;
    if (lines_open(&lines, path, error)) {
        *missing = errno == ENOENT;
        return *missing ? 0 : -1;
    }

    char *line;
    int got;
    do
        got = lines_next(&lines, &line, error);
    while (got > 0 && take(context, line));

    lines_close(&lines);
    return got < 0 ? -1 : 0;
}
