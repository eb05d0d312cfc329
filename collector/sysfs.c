#include "collector/sysfs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/alloc.h"

char *sysfs_read(const char *path)
{
    char text[8192];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    ssize_t length = read(fd, text, sizeof text - 1);
    const int failure = errno;
    close(fd);
    errno = failure;
    if (length < 0)
        return NULL;
    if (length && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    return xstrdup(text);
}

int cpus_parse(struct cpus *cpus, const char *text)
{
    *cpus = (struct cpus){0};
    while (isdigit((unsigned char)*text)) {
        char *end;
        const unsigned long first = strtoul(text, &end, 10);
        const unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last < first || last >= CPUS_MAX)
            return -1;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            cpus_add(cpus, (uint32_t)cpu);
        text = end + (*end == ',');
    }
    return *text ? -1 : 0;
}

int32_t cpus_next(const struct cpus *cpus, int32_t after)
{
    for (int32_t cpu = after + 1; cpu < CPUS_MAX; cpu = (cpu | 63) + 1) {
        const uint64_t rest = cpus->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

char *cpus_text(const struct cpus *cpus)
{
    char *text;
    size_t size;
    const char *comma = "";
    FILE *out = must_have(open_memstream(&text, &size));
    for (int32_t cpu = -1; (cpu = cpus_next(cpus, cpu)) >= 0; comma = ",") {
        const int32_t first = cpu;
        while (cpus_has(cpus, cpu + 1))
            cpu++;
        fprintf(out, "%s%d", comma, first);
        if (cpu > first)
            fprintf(out, "-%d", cpu);
    }
    fclose(out);
    return must_have(text);
}

int cpus_bind(const struct cpus *cpus)
{
    return sched_setaffinity(0, sizeof cpus->words, (const cpu_set_t *)cpus->words);
}
