/* What keeps the analysis of waits and messages in fixed memory. */
#include <math.h>
#include <stdlib.h>

#include "analysis/bounded_sums.h"
#include "analysis/waits/history.h"
#include "tests/tools/unit.h"

TEST(test_sums_beyond_the_limit_keep_the_largest_and_each_owners_total)
{
    struct bounded_sums sums = {.limit = 16};
    for (uint32_t i = 0; i < 1000; i++) {
        const struct bounded_sum addend = {
            .owner = i % 2, .detail = i, .amount = i == 701 ? 5000 : 1, .extra = 1};
        bounded_sums_add(&sums, addend);
        assert_true(sums.count <= 16);
    }

    uint64_t amounts[2] = {0};
    uint64_t count = 0;
    for (size_t i = 0; i < sums.count; i++) {
        amounts[sums.all[i].owner] += sums.all[i].amount;
        count += sums.all[i].extra;
    }
    assert_int_equal(amounts[0], 500);
    assert_int_equal(amounts[1], 5499);
    assert_int_equal(count, 1000);

    struct bounded_sum *const sorted = bounded_sums_highest_first(&sums);
    assert_int_equal(sorted[0].detail, 701);
    free(sorted);
    bounded_sums_clear(&sums);
}

static double time_in(const struct history *history, uint32_t code, uint64_t since, uint64_t until)
{
    double ns = 0;
    for (uint32_t i = history_first_after(history, since); i < history->count; i++)
        if (history->entries[i].code == code)
            ns += history_entry_ns_within(&history->entries[i], since, until);
    return ns;
}

/* In each step of 100 ns, code 1 takes 10 ns; in the last 1,000 steps, 60. Code 2 takes the rest.
 */
TEST(test_a_long_history_is_exact_in_all_and_of_late_and_close_between)
{
    enum { STEPS = 100000, STEP_NS = 100, END = STEPS * STEP_NS, CAPACITY = 64 };
    struct history history = {0};
    for (uint64_t now = 0; now < END; now += STEP_NS) {
        const uint64_t ns = now < END - 1000 * STEP_NS ? 10 : 60;
        const struct history_entry first = {.since = now, .until = now + ns, .ns = ns, .code = 1};
        const struct history_entry second = {
            .since = now + ns, .until = now + STEP_NS, .ns = STEP_NS - ns, .code = 2};
        history_add(&history, &first, CAPACITY);
        history_add(&history, &second, CAPACITY);
        history_seal(&history);
    }

    assert_true(history.count <= CAPACITY);
    assert_int_equal(lround(time_in(&history, 1, 0, END)), 99000 * 10 + 1000 * 60);
    assert_int_equal(lround(time_in(&history, 1, END - STEP_NS, END)), 60);
    assert_in_range(lround(time_in(&history, 1, END - 200 * STEP_NS, END)), 11000, 13000);
    history_clear(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sums_beyond_the_limit_keep_the_largest_and_each_owners_total),
        cmocka_unit_test(test_a_long_history_is_exact_in_all_and_of_late_and_close_between),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
