/* Durations and sizes as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Takes Extrae's units (n, u, m for milliseconds, s or S, M for minutes, H, D), ns, us, ms, and
 * decimals. A bare number is seconds and sets *bare, which may be NULL. */
MUST_CHECK int duration_parse(const char *text, uint64_t *ns, bool *bare, struct error *error);

/* Takes bytes, or K, M, G or T in either case with an optional "iB" or "B": all powers of 1024. */
MUST_CHECK int size_parse(const char *text, uint64_t *bytes, struct error *error);

/* Short texts such as "10 ms" and "1.5 MiB", by value: printf("%s", duration_text(ns).text). */
struct quantity {
    char text[32];
};

struct quantity duration_text(uint64_t ns);
struct quantity size_text(uint64_t bytes);
