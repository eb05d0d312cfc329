/* Names for addresses in this process's code. dladdr knows only exported symbols, which outlined
 * OpenMP functions never are, so this reads the file's own symbol table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tracer/loaded.h"

/* "function", "function+0x1c" inside one, or "file+0x11a0" if the file is stripped. A name is
 * shortened to fit `size`, which is at least 64. The object holds the address, or has no segments
 * if the code was generated. */
void symbols_describe(const struct loaded *object, const void *address, char *text, size_t size);

/* Finds the function that holds an address of an ELF image, which must be aligned and may be
 * damaged. The name points into the image; NULL if there is none. */
const char *symbols_find(const uint8_t *image, size_t size, uint64_t address, uint64_t *offset);
