#include "tracer/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ELLIPSIS "..."

static bool fits(uint64_t offset, uint64_t bytes, size_t size, size_t alignment)
{
    return offset <= size && bytes <= size - offset && offset % alignment == 0;
}

static const char *search_table(const uint8_t *image, size_t size, const Elf64_Shdr *table,
                                const Elf64_Shdr *strings, uint64_t address, uint64_t *offset)
{
    if (!fits(table->sh_offset, table->sh_size, size, _Alignof(Elf64_Sym)) ||
        !fits(strings->sh_offset, strings->sh_size, size, 1))
        return NULL;

    const char *names = (const char *)image + strings->sh_offset;
    if (!strings->sh_size || names[strings->sh_size - 1] != '\0')
        return NULL;

    const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        const bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;

        *offset = address - symbol->st_value;
        if (is_function && *offset < symbol->st_size && symbol->st_name < strings->sh_size)
            return names + symbol->st_name;
    }
    return NULL;
}

const char *symbols_find(const uint8_t *image, size_t size, uint64_t address, uint64_t *offset)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    if (size < sizeof *header || memcmp(image, ELFMAG, SELFMAG) != 0 ||
        !fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), size, _Alignof(Elf64_Shdr)))
        return NULL;

    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);

    /* The full table comes after the dynamic one, and begins with the local functions. */
    const char *name = NULL;
    for (size_t i = header->e_shnum; !name && i > 0; i--) {
        const Elf64_Shdr *table = &sections[i - 1];
        const bool has_symbols = table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM;
        if (has_symbols && table->sh_link < header->e_shnum)
            name = search_table(image, size, table, &sections[table->sh_link], address, offset);
    }
    return name;
}

/* NULL unless it is a C++ name. A program that has those has the C++ library's demangler loaded. */
static char *demangle(const char *name)
{
    typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);
    if (strncmp(name, "_Z", 2) != 0)
        return NULL;

    demangler *function = (demangler *)dlsym(RTLD_DEFAULT, "__cxa_demangle");
    return function ? function(name, NULL, NULL, NULL) : NULL;
}

/* Replaces what is inside the outermost brackets of a kind by "...", where that is shorter. */
static void elide_brackets(char *name, char opening, char closing)
{
    char *out = name;
    char *inside = NULL;
    size_t depth = 0;

    for (const char *in = name; *in; in++) {
        if (*in == closing && depth) {
            depth--;
            if (!depth && (size_t)(out - inside) > strlen(ELLIPSIS))
                out = mempcpy(inside, ELLIPSIS, strlen(ELLIPSIS));
        }

        *out++ = *in;
        if (*in == opening) {
            inside = depth ? inside : out;
            depth++;
        }
    }
    *out = '\0';
}

/* A long name loses its template arguments, then its parameters, and then its middle. Its end tells
 * apart the constructs of one function. */
static void print_name(const char *name, uint64_t offset, char *text, size_t size)
{
    char *demangled = demangle(name);
    if (demangled) {
        if (strlen(demangled) >= size / 2)
            elide_brackets(demangled, '<', '>');
        if (strlen(demangled) >= size / 2)
            elide_brackets(demangled, '(', ')');
        name = demangled;
    }

    char suffix[24] = "";
    if (offset)
        snprintf(suffix, sizeof suffix, "+%#lx", offset);

    const size_t length = strlen(name);
    const size_t half = (size - sizeof suffix - strlen(ELLIPSIS)) / 2;
    if (length + strlen(suffix) < size)
        snprintf(text, size, "%s%s", name, suffix);
    else
        snprintf(text, size, "%.*s" ELLIPSIS "%s%s", (int)half, name, name + length - half, suffix);
    free(demangled);
}

void symbols_describe(const struct loaded *object, const void *address, char *text, size_t size)
{
    if (!object->segments) {
        snprintf(text, size, "%p", address);
        return;
    }

    /* This stays if the file gives no name. */
    const uint64_t in_file = (uintptr_t)address - object->base;
    const char *file_name = *object->path ? basename(object->path) : program_invocation_short_name;
    snprintf(text, size, "%s+%#lx", file_name, in_file);

    const char *path = *object->path ? object->path : "/proc/self/exe";
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;

    struct stat file;
    const size_t bytes = fstat(fd, &file) ? 0 : (size_t)file.st_size;
    void *image = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (image == MAP_FAILED)
        return;

    uint64_t offset;
    const char *name = symbols_find(image, bytes, in_file, &offset);
    if (name)
        print_name(name, offset, text, size);
    munmap(image, bytes);
}
