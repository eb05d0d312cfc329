#include "profiler/symbols/elf_image.h"

#include <dwarf.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/alloc.h"
#include "profiler/symbols/debug_file.h"
#include "profiler/symbols/debug_info.h"
#include "profiler/symbols/function_name.h"
#include "profiler/symbols/ranges.h"
#include "profiler/symbols/symbol_table.h"

/* libdw unpacks all compressed sections at once. Plain ones are read only where they are used. */
#define UNPACKED_BYTES_MAX (UINT64_C(64) << 20)

/* The start of .eh_frame_hdr, as every linker writes it. A sorted table follows. */
struct frame_index_header {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
};

/* Both count from the header. */
struct frame_index_entry {
    int32_t function, frame;
};

struct elf_image {
    const char *path;
    void *vdso; /* a copy, if that is the object */
    Elf *elf, *debug_elf;
    Dwarf *dwarf;
    Dwarf_CFI *frames; /* of .eh_frame */
    struct symbol_table *symbols;
    struct debug_info *debug_info;
    bool is_too_large;

    struct ranges linkage_tables; /* the PLT sections */
    const uint8_t *frame_index;   /* the entries, or NULL */
    size_t frame_index_count;
    uint64_t frame_index_address;
};

static Elf *open_vdso(struct elf_image *image)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;

    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    image->vdso = memcpy(xcalloc(1, size), header, size);
    return elf_memory(image->vdso, size);
}

/* "" if it cannot be read. */
static const char *read_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names))
        return "";

    const char *name = elf_strptr(elf, names, header->sh_name);
    return name ? name : "";
}

static bool begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static Dwarf *open_dwarf(struct elf_image *image, Elf *elf)
{
    if (!elf)
        return NULL;

    double unpacked_bytes = 0;
    bool has_units = false;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header = {0};
        GElf_Chdr compression;
        const char *name = read_section(elf, section, &header);

        if (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info"))
            has_units = true;
        if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression))
            unpacked_bytes += (double)compression.ch_size;
        else if (begins_with(name, ".zdebug"))
            unpacked_bytes += 5 * (double)header.sh_size; /* zlib's usual ratio on DWARF */
    }

    if (unpacked_bytes > (double)UNPACKED_BYTES_MAX) {
        image->is_too_large = true;
        return NULL;
    }
    return has_units ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static void find_linkage_tables(struct elf_image *image)
{
    Elf *elf = image->elf;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (begins_with(read_section(elf, section, &header), ".plt"))
            ranges_add(
                &image->linkage_tables,
                (struct range){.begin = header.sh_addr, .end = header.sh_addr + header.sh_size});
    }
    ranges_sort(&image->linkage_tables);
}

static void find_frame_index(struct elf_image *image)
{
    GElf_Phdr segment = {0};
    for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(image->elf, i, &segment))
            return;

    struct frame_index_header header;
    const Elf_Data *data =
        elf_getdata_rawchunk(image->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < sizeof header)
        return;

    memcpy(&header, data->d_buf, sizeof header);
    if (header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (data->d_size - sizeof header) / sizeof(struct frame_index_entry))
        return;

    image->frame_index = (const uint8_t *)data->d_buf + sizeof header;
    image->frame_index_count = header.count;
    image->frame_index_address = segment.p_vaddr;
}

/* Every job is sampled in the C library and in our tracer, and their lines tell nothing about it.
 * They would take the job up to 80 ms of CPU to read: the library's debug package, which comes with
 * tools such as Valgrind, is compressed, and all the tracer's wrappers are one unit. */
static bool wants_lines(const char *path)
{
    const char *c_library = "@(libc|libm|libmvec|libpthread|ld|ld64|ld-linux*)@(.so.*|-2.*.so)";
    const char *tracer = "*/libexec/uncover/*.so";

    return fnmatch(c_library, basename(path), FNM_EXTMATCH) && fnmatch(tracer, path, 0);
}

struct elf_image *elf_image_open(int fd, const char *path)
{
    struct elf_image *image = xcalloc(1, sizeof *image);
    image->path = path;

    elf_version(EV_CURRENT);
    image->elf = fd < 0 ? open_vdso(image) : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(image->elf) != ELF_K_ELF) {
        elf_image_close(image);
        return NULL;
    }

    const bool with_lines = wants_lines(path);
    image->dwarf = with_lines ? open_dwarf(image, image->elf) : NULL;
    if (!image->dwarf) {
        image->debug_elf = debug_file_find(image->elf, path);
        image->dwarf = with_lines ? open_dwarf(image, image->debug_elf) : NULL;
    }
    image->debug_info = debug_info_create(image->dwarf);

    image->symbols = symbol_table_create(image->elf, SHT_SYMTAB);
    if (!image->symbols)
        image->symbols = symbol_table_create(image->debug_elf, SHT_SYMTAB);
    if (!image->symbols)
        image->symbols = symbol_table_create(image->elf, SHT_DYNSYM);

    image->frames = dwarf_getcfi_elf(image->elf);
    find_frame_index(image);
    find_linkage_tables(image);
    return image;
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;

    symbol_table_destroy(image->symbols);
    debug_info_destroy(image->debug_info);
    dwarf_cfi_end(image->frames);
    dwarf_end(image->dwarf);
    elf_end(image->debug_elf);
    elf_end(image->elf);
    free(image->linkage_tables.items);
    free(image->vdso);
    free(image);
}

bool elf_image_is_too_large(const struct elf_image *image)
{
    return image->is_too_large;
}

/* The address by which the file itself knows that byte, or 0. */
static uint64_t address_of_offset(const struct elf_image *image, uint64_t file_offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz)
            return file_offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

/* The caller frees it. NULL if the code has no frame information. */
static Dwarf_Frame *find_frame(const struct elf_image *image, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!dwarf_cfi_addrframe(image->frames, address, &frame))
        return frame;

    /* Code that was built without unwind tables may have .debug_frame. */
    if (!dwarf_cfi_addrframe(dwarf_getcfi(image->dwarf), address, &frame))
        return frame;
    return NULL;
}

/* Even a stripped object keeps the start of each function, for exceptions. 0 if it is unknown. */
static uint64_t find_function_start(const struct elf_image *image, uint64_t address)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(image->frames, address, &frame))
        return 0;
    free(frame);

    uint64_t start = 0;
    size_t low = 0, high = image->frame_index_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        struct frame_index_entry entry;
        memcpy(&entry, image->frame_index + middle * sizeof entry, sizeof entry);

        const uint64_t function = image->frame_index_address + (uint64_t)(int64_t)entry.function;
        if (function <= address) {
            start = function;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return start;
}

static const char *find_symbol(const struct elf_image *image, uint64_t address)
{
    if (ranges_find(&image->linkage_tables, address))
        return "[plt]";

    uint64_t begin = 0;
    const char *symbol = symbol_table_find(image->symbols, address, &begin);
    if (symbol)
        return symbol;

    /* It may have a symbol without a size. */
    const uint64_t start = find_function_start(image, address);
    symbol = symbol_table_find(image->symbols, start, &begin);
    return begin == start ? symbol : NULL;
}

uint32_t elf_image_locate_nameless(const char *path, uint64_t start, struct dictionary *dictionary)
{
    char *name = xprintf("%s+0x%" PRIx64, basename(path), start);
    const struct source_place place = {.function = name, .object = path, .stripped = true};
    const uint32_t location = dictionary_location(dictionary, &place, 0);

    free(name);
    return location;
}

/* The caller frees it. */
static char *path_of_line(const struct source_line *line)
{
    if (!line->file)
        return NULL;
    if (line->file[0] != '/' && line->folder && line->folder[0] == '/')
        return xprintf("%s/%s", line->folder, line->file);
    return xstrdup(line->file);
}

static uint32_t number_frame(const struct elf_image *image, const struct source_frame *frame,
                             uint32_t inlined_into, struct dictionary *dictionary)
{
    char *name = function_name_of_symbol(frame->symbol ? frame->symbol : "[inlined]");
    char *function_file = path_of_line(&frame->definition);
    char *file = path_of_line(&frame->current);

    const struct source_place place = {.function = name,
                                       .object = image->path,
                                       .function_file = function_file,
                                       .function_line = frame->definition.line,
                                       .file = file,
                                       .line = frame->current.line};
    const uint32_t location = dictionary_location(dictionary, &place, inlined_into);

    free(file);
    free(function_file);
    free(name);
    return location;
}

uint32_t elf_image_locate(struct elf_image *image, uint64_t file_offset,
                          struct dictionary *dictionary)
{
    const uint64_t address = address_of_offset(image, file_offset);
    struct source_frame frames[INLINE_DEPTH_MAX];
    const size_t count = debug_info_find(image->debug_info, address, frames);

    /* The symbol has the scope and the parameters even of a static function. */
    const char *symbol = find_symbol(image, address);
    if (symbol)
        frames[0].symbol = symbol;

    if (!frames[0].symbol) {
        const uint64_t known = address ? address : file_offset;
        const uint64_t start = find_function_start(image, address);
        const uint64_t block = known - known % NAMELESS_BLOCK_BYTES;
        return elf_image_locate_nameless(image->path, start ? start : block, dictionary);
    }

    uint32_t location = 0;
    for (size_t i = 0; i < count; i++)
        location = number_frame(image, &frames[i], location, dictionary);
    return location;
}

enum unwind_result elf_image_unwind(struct elf_image *image, uint64_t file_offset,
                                    struct unwinder *unwinder)
{
    Dwarf_Frame *frame = find_frame(image, address_of_offset(image, file_offset));
    if (!frame)
        return UNWIND_FAILED;

    const enum unwind_result result = unwinder_step(unwinder, frame);
    free(frame);
    return result;
}
