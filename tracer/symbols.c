#include "tracer/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fits(uint64_t offset, uint64_t bytes, size_t size, size_t alignment)
{
    return offset <= size && bytes <= size - offset && offset % alignment == 0;
}

static const char *search_table(const uint8_t *image, size_t size, const Elf64_Shdr *table,
                                const Elf64_Shdr *strings, uint64_t address, uint64_t *offset)
{
    if (!fits(table->sh_offset, table->sh_size, size, _Alignof(Elf64_Sym)) ||
        !fits(strings->sh_offset, strings->sh_size, size, 1) || !strings->sh_size ||
        image[strings->sh_offset + strings->sh_size - 1])
        return NULL;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        *offset = address - symbols[i].st_value;
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && *offset < symbols[i].st_size &&
            symbols[i].st_name < strings->sh_size)
            return (const char *)image + strings->sh_offset + symbols[i].st_name;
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
    const char *name = NULL;
    for (const Elf64_Shdr *table = sections; !name && table < sections + header->e_shnum; table++)
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
            table->sh_link < header->e_shnum)
            name = search_table(image, size, table, &sections[table->sh_link], address, offset);
    return name;
}

/* A program with C++ names has the C++ library, and its demangler, loaded. */
static void spell(const char *name, uint64_t offset, char *text, size_t size)
{
    typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);
    demangler *demangle =
        strncmp(name, "_Z", 2) ? NULL : (demangler *)dlsym(RTLD_DEFAULT, "__cxa_demangle");
    char *plain = demangle ? demangle(name, NULL, NULL, NULL) : NULL;
    const char *chosen = plain && strlen(plain) < size / 2 ? plain : name;
    if (offset)
        snprintf(text, size, "%s+%#lx", chosen, offset);
    else
        snprintf(text, size, "%s", chosen);
    free(plain);
}

void symbols_describe(const void *address, char *text, size_t size)
{
    Dl_info info;
    struct link_map *object = NULL;
    if (!dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) || !object) {
        snprintf(text, size, "%p", address);
        return;
    }
    const uint64_t in_file = (uintptr_t)address - object->l_addr;
    snprintf(text, size, "%s+%#lx", basename(info.dli_fname), in_file);
    struct stat file;
    const int fd = open(*object->l_name ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    const size_t bytes = fstat(fd, &file) ? 0 : (size_t)file.st_size;
    void *image = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (image == MAP_FAILED)
        return;
    uint64_t offset;
    const char *name = symbols_find(image, bytes, in_file, &offset);
    if (name)
        spell(name, offset, text, size);
    munmap(image, bytes);
}
