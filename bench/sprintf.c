/* sprintf IN.prv OUT.prv
 * Writes a trace's records again with one sprintf for each, and prints the seconds that this took,
 * without the time to read them: what a plain merger would spend on its output alone. Then it
 * prints the seconds for reading them once, with fgets and strtoul. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/clock.h"

enum { FIELDS = 15, BATCH = 4096 };

struct line {
    int count;
    unsigned long f[FIELDS];
};

static void write_line(const struct line *line, FILE *out)
{
    static const char all[] = "%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu:%lu\n";
    const unsigned long *f = line->f;
    char text[FIELDS * 21 + 1];
    const int length = sprintf(text, all + 4 * (FIELDS - line->count), f[0], f[1], f[2], f[3], f[4],
                               f[5], f[6], f[7], f[8], f[9], f[10], f[11], f[12], f[13], f[14]);
    fwrite(text, 1, (size_t)length, out);
}

int main(int argc, char **argv)
{
    static struct line lines[BATCH];
    static char text[4096], buffer[1 << 18];
    FILE *in = argc == 3 ? fopen(argv[1], "re") : NULL, *out = in ? fopen(argv[2], "we") : NULL;
    if (!out)
        err(2, "usage: sprintf IN.prv OUT.prv");
    setvbuf(out, buffer, _IOFBF, sizeof buffer);
    const uint64_t start = clock_monotonic_ns();
    uint64_t ns = 0;
    for (size_t count = BATCH; count == BATCH;) {
        for (count = 0; count < BATCH && fgets(text, sizeof text, in);
             count += text[0] >= '1' && text[0] <= '3') {
            struct line *line = &lines[count];
            char *at = text;
            line->count = 0;
            do
                line->f[line->count++] = strtoul(at, &at, 10);
            while (*at++ == ':' && line->count < FIELDS);
        }
        const uint64_t before = clock_monotonic_ns();
        for (size_t i = 0; i < count; i++)
            write_line(&lines[i], out);
        ns += clock_monotonic_ns() - before;
    }
    printf("%.3f %.3f\n", (double)ns / 1e9, (double)(clock_monotonic_ns() - start - ns) / 1e9);
    return fclose(out) != 0;
}
