/* The profiler's parts without perf_event, and the reading of profiles that are made up. */
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "formats/open.h"
#include "profiler/address_space.h"
#include "profiler/bursts.h"
#include "profiler/symbols/function_name.h"
#include "stream/record.h"
#include "tests/tools/unit.h"
#include "timeline/filters/select.h"
#include "timeline/filters/window.h"

static char folder[] = "/tmp/uncover-test.XXXXXX";

static int enter_folder(void **state)
{
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_folder(void **state)
{
    (void)state;
    return nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static int create(const char *path)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    assert_true(fd >= 0);
    return fd;
}

static uint8_t *read_whole(const char *path, size_t *size)
{
    struct stat status;
    const int fd = open(path, O_RDONLY);
    assert_int_equal(fstat(fd, &status), 0);

    *size = (size_t)status.st_size;
    uint8_t *bytes = xcalloc(1, *size);
    assert_int_equal(read(fd, bytes, *size), *size);
    close(fd);
    return bytes;
}

static void write_whole(const char *path, const uint8_t *bytes, size_t size)
{
    unlink(path);
    const int fd = create(path);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

static bool file_contains(const char *path, const char *text)
{
    size_t size;
    uint8_t *bytes = read_whole(path, &size);
    const bool found = memmem(bytes, size, text, strlen(text));

    free(bytes);
    return found;
}

TEST(symbols_become_the_programmers_names)
{
    static const struct {
        const char *symbol, *name;
    } cases[] = {
        {"_ZN9LAMMPS_NS9PairLJCut7computeEii", "LAMMPS_NS::PairLJCut::compute(int, int)"},
        {"_Z4axpyIdEvPT_.isra.0.cold", "void axpy<double>(double*)"},
        {"_Z4stepv._omp_fn.1", "step() [clone ._omp_fn.1]"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"solve.constprop.0._omp_fn.2", "solve.constprop.0._omp_fn.2"},
        {"solve.part.3", "solve"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"__solver_MOD_relax", "solver::relax"},
        {"solver_mp_relax_", "solver::relax"},
        {"_QMsolverPrelax", "solver::relax"},
        {"dgemm_", "dgemm_"},
        {"gmp_mp_set", "gmp_mp_set"},
        {"_Znonsense", "_Znonsense"},
        {"f", "f"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = function_name_of_symbol(cases[i].symbol);
        assert_string_equal(name, cases[i].name);
        free(name);
    }
}

TEST(bursts_thin_out_with_age_and_with_a_filling_disk)
{
    const uint64_t roomy = UINT64_C(1) << 40;
    assert_int_equal(burst_of_group(119 * NS_PER_S, 0, roomy).weight, 1);
    assert_int_equal(burst_of_group(120 * NS_PER_S, 0, roomy).weight, 2);
    assert_int_equal(burst_of_group(240 * NS_PER_S, 0, roomy).weight, 4);
    assert_int_equal(burst_of_group(86400 * NS_PER_S, 0, roomy).weight, 64);
    assert_int_equal(burst_of_group(0, 499, 1000).weight, 1);
    assert_int_equal(burst_of_group(0, 800, 1000).weight, 4);

    /* A program with a period of two seconds is seen in both. */
    uint32_t odd = 0;
    for (uint64_t second = 120; second < 240; second += 2) {
        const struct burst burst = burst_of_group(second * NS_PER_S, 0, roomy);
        assert_true(burst.begin_ns >= second * NS_PER_S && burst.end_ns <= burst.group_end_ns);
        odd += burst.begin_ns / NS_PER_S % 2;
    }
    assert_in_range(odd, 20, 40);
}

/* A profile that is being written, on a node whose ticks are monotonic nanoseconds. */
struct writing {
    int fd;
    struct profile_file *file;
    struct dictionary *dictionary;
    struct objects *objects;
    uint64_t start_ns;
};

static struct writing begin_writing(const char *path)
{
    struct writing writing = {.fd = create(path)};
    const struct profiler_settings settings = {.address_hz = 100, .stack_hz = 10};

    writing.file = profile_file_create(writing.fd, &settings);
    writing.start_ns = clock_monotonic_ns();
    writing.dictionary = dictionary_create(writing.file);
    writing.objects = objects_create(writing.dictionary, writing.file);
    return writing;
}

static int end_writing(struct writing *writing, struct error *error)
{
    objects_destroy(writing->objects);
    dictionary_destroy(writing->dictionary);

    const int result = profile_file_finish(writing->file, error);
    close(writing->fd);
    return result;
}

/* The stream file of a node that has rank `number` of 2. */
static void write_node(const char *run, uint32_t number, uint64_t start_ns, uint64_t length_ns)
{
    char *path = xprintf("%s/raw/n%u.stream", run, number);
    struct chunk_file *file = xcalloc(1, sizeof *file);
    file->fd = create(path);

    chunk_put_fact(file, json_pack("{ss ss so s[{si s[i]}]}", "fact", "node", "key", "k", "host",
                                   json_sprintf("n%u", number), "sockets", "id", 0, "cpus", 3));
    chunk_put_fact(file,
                   json_pack("{ss si si si si si sb}", "fact", "process", "process", 0, "helper",
                             -1, "rank", number, "size", 2, "world", 1, "finalized", true));
    chunk_put_fact(file, json_pack("{ss si si si si}", "fact", "thread", "process", 0, "thread", 0,
                                   "pid", 50, "tid", 50));

    const uint8_t thread_begins[] = {RECORD_THREAD, 0, 0};
    chunk_put(file,
              (struct chunk_header){
                  .kind = CHUNK_RECORDS, .length = sizeof thread_begins, .base = start_ns},
              thread_begins);

    const uint64_t real_ns = 1000 * NS_PER_S, end_ns = start_ns + length_ns;
    chunk_put_clock(file, (struct clock_reading){start_ns, start_ns, real_ns});
    chunk_put_clock(file, (struct clock_reading){end_ns, end_ns, real_ns + length_ns});
    chunk_put_fact(file, json_pack("{ss}", "fact", "end"));
    chunk_flush(file);

    close(file->fd);
    free(file);
    free(path);
}

/* Every 10 ms an address of the traced thread 50, and every 100 ms a stack of its sibling. */
static int write_samples(struct writing *writing, uint64_t length_ns, struct error *error)
{
    const struct source_place outer = {.function = "main", .object = "/app"};
    const struct source_place inner = {
        .function = "hot", .object = "/app", .file = "a.c", .line = 7};
    const uint32_t frames[] = {dictionary_location(writing->dictionary, &inner, 0),
                               dictionary_location(writing->dictionary, &outer, 0)};
    const uint32_t stack = dictionary_stack(writing->dictionary, frames, COUNT_OF(frames), false);

    struct profile_definition thread = {.kind = PROFILE_THREAD, .thread = {.pid = 50, .tid = 50}};
    const uint32_t traced = profile_file_define(writing->file, thread);
    thread.thread.tid = 51;
    const uint32_t sibling = profile_file_define(writing->file, thread);

    for (uint64_t ms = 5; ms * NS_PER_MS < length_ns; ms += 10) {
        if (!profile_file_advance(writing->file, writing->start_ns + ms * NS_PER_MS))
            continue;

        profile_file_add(writing->file,
                         (struct profile_sample){.thread = traced, .cpu = 3, .code = frames[0]});
        if (ms % 100 == 5)
            profile_file_add(writing->file, (struct profile_sample){.thread = sibling,
                                                                    .kind = PROFILE_SAMPLE_STACK,
                                                                    .code = stack});
    }

    profile_file_advance(writing->file, writing->start_ns + length_ns);
    return end_writing(writing, error);
}

static void write_run(const char *run, uint32_t nodes, uint64_t length_ns)
{
    char *raw = xprintf("%s/raw", run);
    assert_int_equal(mkdir(run, 0700) || mkdir(raw, 0700), 0);

    for (uint32_t number = 0; number < nodes; number++) {
        struct error error;
        char *path = xprintf("%s/n%u.profile", raw, number);
        struct writing writing = begin_writing(path);

        write_node(run, number, writing.start_ns, length_ns);
        assert_int_equal(write_samples(&writing, length_ns, &error), 0);
        free(path);
    }
    free(raw);
}

static struct timeline *open_run(char *run, bool profile)
{
    struct error error;
    struct timeline *timeline = timeline_open(
        &(struct timeline_input){.runs = &run, .run_count = 1, .profile = profile}, &error);
    if (!timeline)
        fail_msg("%s", error.text);
    return timeline;
}

struct totals {
    uint64_t addresses, stacks;
    uint64_t address_ms, stack_ms; /* weighted */
    uint64_t profiled_ns;
};

static void add_sample(struct totals *totals, const struct model *model, const struct event *event)
{
    const struct sampled_thread *thread = &model->sampled_threads[event->code.thread];
    const struct code_location *location = &model->code->locations[event->code.location];
    const uint64_t ms = (uint64_t)event->code.period_ns * event->code.weight / NS_PER_MS;
    assert_string_equal(model->code->functions[location->function].name, "hot");
    assert_int_equal(event->row, thread->row);

    if (event->kind == EVENT_ADDRESS) {
        assert_int_equal(model->rows[event->row].node, thread->node);
        assert_int_equal(event->code.socket, 0);
        totals->addresses++;
        totals->address_ms += ms;
    } else {
        assert_int_equal(event->row, NONE);
        assert_int_equal(thread->rank, model->nodes[thread->node].name[1] - '0');
        totals->stacks++;
        totals->stack_ms += ms;
    }
}

/* Also checks that events are in order, and that each sample lies in a stretch of its node. */
static struct totals add_up(struct timeline *timeline)
{
    static struct event events[SOURCE_BATCH_MIN];
    const struct model *model = timeline_model(timeline);
    struct totals totals = {0};
    uint64_t now = 0, stretch_end[2] = {0};
    struct error error;

    for (size_t count = 1; count;) {
        assert_int_equal(timeline_read(timeline, events, SOURCE_BATCH_MIN, &count, &error), 0);

        for (const struct event *event = events; event < events + count; event++) {
            const uint32_t node = event_node(event, model);
            assert_in_range(event->time, now, model->duration_ns);
            now = event->time;

            if (event->kind == EVENT_PROFILED) {
                assert_in_range(now, stretch_end[node], event->profiled.end);
                stretch_end[node] = event->profiled.end;
                totals.profiled_ns += event->profiled.end - now;
            } else if (event_is_of_profile(event)) {
                assert_true(now <= stretch_end[node]);
                add_sample(&totals, model, event);
            }
        }
    }
    return totals;
}

TEST(a_long_run_is_thinned_and_its_weights_give_back_the_time)
{
    write_run("long", 1, 960 * NS_PER_S);
    struct timeline *timeline = open_run("long", true);
    const struct totals totals = add_up(timeline);

    /* All of two minutes, and then a minute for each doubling of the age. */
    assert_int_equal(totals.addresses, 300 * 100);
    assert_in_range(totals.profiled_ns / NS_PER_MS, 299900, 300000);
    assert_int_equal(totals.address_ms, 960 * 1000);
    assert_in_range(totals.stack_ms, 950 * 1000, 970 * 1000);
    timeline_close(timeline);
}

TEST(nodes_share_their_code_and_filters_pass_the_samples_on)
{
    struct error error;
    write_run("two", 2, 2 * NS_PER_S);

    struct timeline *timeline = open_run("two", false);
    assert_null(timeline_model(timeline)->code);
    assert_int_equal(add_up(timeline).profiled_ns, 0);
    timeline_close(timeline);

    timeline = open_run("two", true);
    assert_int_equal(timeline_model(timeline)->code->function_count, 2);
    assert_int_equal(timeline_model(timeline)->code->stack_count, 2);
    assert_int_equal(timeline_model(timeline)->row_count, 2);
    assert_int_equal(add_up(timeline).addresses, 400);

    const struct scope second_node = {.nodes = (const bool[]){false, true}};
    assert_int_equal(timeline_rewind(timeline, &second_node, &error), 0);
    assert_int_equal(add_up(timeline).stacks, 20);
    timeline_close(timeline);

    timeline = open_run("two", true);
    assert_int_equal(select_add_filter(timeline, "1", NULL, &error), 0);
    assert_int_equal(window_add_filter(timeline, 250 * NS_PER_MS, 1250 * NS_PER_MS, &error), 0);
    assert_int_equal(timeline_model(timeline)->sampled_thread_count, 2);

    const struct totals part = add_up(timeline);
    assert_int_equal(part.addresses, 100);
    assert_int_equal(part.stacks, 10);
    assert_int_equal(part.profiled_ns, NS_PER_S);
    timeline_close(timeline);
}

static uint64_t count_addresses(char *run)
{
    struct timeline *timeline = open_run(run, true);
    const uint64_t count = add_up(timeline).addresses;

    timeline_close(timeline);
    return count;
}

TEST(a_profile_can_be_cut_or_damaged_anywhere)
{
    write_run("cut", 1, NS_PER_S);
    size_t size;
    uint8_t *bytes = read_whole("cut/raw/n0.profile", &size);

    uint64_t before = 0;
    for (size_t length = 0; length < size; length += 3) {
        write_whole("cut/raw/n0.profile", bytes, length);
        const uint64_t count = count_addresses("cut");
        assert_true(count >= before && count % 50 == 0);
        before = count;
    }
    assert_int_equal(before, 100);

    bytes[size / 2] ^= 1;
    write_whole("cut/raw/n0.profile", bytes, size);
    struct timeline *timeline = open_run("cut", true);
    assert_int_equal(add_up(timeline).addresses, 50);

    const struct model *model = timeline_model(timeline);
    assert_contains(model->warnings[model->warning_count - 1], "n0.profile is cut or damaged");
    timeline_close(timeline);
    free(bytes);
}

TEST(a_profile_stays_within_the_limit_on_file_size)
{
    struct rlimit before;
    struct error error;
    struct stat status;
    getrlimit(RLIMIT_FSIZE, &before);

    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 20000, .rlim_max = before.rlim_max});
    struct writing writing = begin_writing("limited");
    const int result = write_samples(&writing, 3600 * NS_PER_S, &error);
    setrlimit(RLIMIT_FSIZE, &before);

    assert_int_equal(result, -1);
    assert_contains(error.text, "the profile ends early");
    assert_int_equal(stat("limited", &status), 0);
    assert_in_range(status.st_size, 15000, 20000);
    assert_true(file_contains("limited", "\"full\":true"));
}

static struct object *acquire(struct writing *writing, const char *name)
{
    struct stat status = {0};
    char *path = xprintf("%s/%s", folder, name);
    stat(path, &status);

    const struct mapped_file file = {
        .path = path, .inode = status.st_ino, .mapped_ns = clock_monotonic_ns()};
    struct object *object = objects_acquire(writing->objects, &file);
    free(path);
    return object;
}

TEST(a_new_mapping_covers_parts_of_old_ones)
{
    struct error error;
    struct writing writing = begin_writing("mappings");
    struct object *old = acquire(&writing, "old"), *new = acquire(&writing, "new");

    struct address_space space = {0};
    address_space_add(&space, (struct mapping){100, 400, .file_offset = 1000, .object = old});
    address_space_add(&space, (struct mapping){200, 300, .file_offset = 0, .object = new});

    assert_null(address_space_find(&space, 99).object);
    assert_ptr_equal(address_space_find(&space, 199).object, old);
    assert_ptr_equal(address_space_find(&space, 200).object, new);
    assert_int_equal(address_space_find(&space, 300).file_offset, 1200);
    assert_null(address_space_find(&space, 400).object);

    /* Each address has the last of many mappings that covered it. */
    uint64_t offsets[1000] = {0};
    address_space_clear(&space);
    for (uint64_t i = 1; i <= 300; i++) {
        const uint64_t begin = hash_mix(i, 0) % 900, end = begin + hash_mix(i, 1) % 40;
        address_space_add(&space, (struct mapping){begin, end, i * 100, acquire(&writing, "new")});
        for (uint64_t address = begin; address < end; address++)
            offsets[address] = i * 100 + address - begin;
        for (uint64_t address = 0; address < COUNT_OF(offsets); address++)
            assert_int_equal(address_space_find(&space, address).file_offset, offsets[address]);
    }

    address_space_clear(&space);
    assert_int_equal(end_writing(&writing, &error), 0);
}

static int find_own_offset(struct dl_phdr_info *program, size_t size, void *result)
{
    (void)size;
    const uintptr_t address = (uintptr_t)find_own_offset - program->dlpi_addr;

    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *(uint64_t *)result = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

/* Names and unwinds some code of a copy of this program. */
static void use_object(struct writing *writing, struct object *object, uint64_t skipped)
{
    static const uint8_t stack[256];
    struct code code = {.object = object};
    dl_iterate_phdr(find_own_offset, &code.file_offset);
    code.file_offset += skipped;

    struct unwinder unwinder = unwinder_start(&(struct registers){0}, stack, sizeof stack);
    objects_unwind(writing->objects, code, &unwinder);
    assert_int_not_equal(objects_locate(writing->objects, code), 0);
}

/* What libdw had allocated when it faulted is given up on purpose. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define ALLOW_LEAKS() __lsan_disable()
#define FORBID_LEAKS() __lsan_enable()
#else
#define ALLOW_LEAKS()
#define FORBID_LEAKS()
#endif

TEST(a_file_that_is_truncated_while_in_use_costs_its_names)
{
    size_t size;
    struct error error;
    uint8_t *bytes = read_whole("/proc/self/exe", &size);
    write_whole("shrinks", bytes, size);
    free(bytes);

    struct writing writing = begin_writing("truncated");
    struct object *object = acquire(&writing, "shrinks");
    ALLOW_LEAKS();
    use_object(&writing, object, 0);
    assert_int_equal(truncate("shrinks", 0), 0);
    use_object(&writing, object, 4096);
    FORBID_LEAKS();
    object_release(object);

    assert_int_equal(end_writing(&writing, &error), 0);
    assert_true(file_contains("truncated", "find_own_offset"));
    assert_true(file_contains("truncated", "changed while in use"));
    assert_true(file_contains("truncated", "shrinks+0x"));
}

TEST(damaged_and_huge_files_do_no_harm)
{
    size_t size;
    struct error error;
    uint8_t *bytes = read_whole("/proc/self/exe", &size);
    struct writing writing = begin_writing("damaged");

    /* Each copy has more damage than the one before. The section headers are at the end. */
    for (uint64_t round = 0; round < 40; round++) {
        for (uint64_t i = 0; i < 10 * round; i++)
            bytes[hash_mix(round, i) % size] ^= (uint8_t)hash_mix(i, round);
        bytes[size - 1 - hash_mix(round, 0) % 2048] ^= 0x55;

        char *name = xprintf("copy-%u", (unsigned)round);
        write_whole(name, bytes, size);
        if (round == 0)
            assert_int_equal(truncate(name, (off_t)8 << 30), 0);

        struct object *object = acquire(&writing, name);
        ALLOW_LEAKS();
        for (uint64_t skipped = 0; skipped < 40000; skipped += 1999)
            use_object(&writing, object, skipped);
        FORBID_LEAKS();
        object_release(object);
        unlink(name);
        free(name);
    }

    assert_int_equal(end_writing(&writing, &error), 0);
    assert_true(file_contains("damaged", "find_own_offset"));
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_the_programmers_names),
        cmocka_unit_test(bursts_thin_out_with_age_and_with_a_filling_disk),
        cmocka_unit_test(a_long_run_is_thinned_and_its_weights_give_back_the_time),
        cmocka_unit_test(nodes_share_their_code_and_filters_pass_the_samples_on),
        cmocka_unit_test(a_profile_can_be_cut_or_damaged_anywhere),
        cmocka_unit_test(a_profile_stays_within_the_limit_on_file_size),
        cmocka_unit_test(a_new_mapping_covers_parts_of_old_ones),
        cmocka_unit_test(a_file_that_is_truncated_while_in_use_costs_its_names),
        cmocka_unit_test(damaged_and_huge_files_do_no_harm),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
