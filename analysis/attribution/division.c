#include "analysis/attribution/division.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/attribution/fit.h"
#include "analysis/attribution/guidance.h"

#define SATURATED_FROM 0.7 /* of the highest rate; memory slows its users before its limit */

/* code with so many timing errors of time in an interval is surely there */
#define LOCATING_ERRORS 4

#define RARE_SHARE 0.002 /* code with less of both the time and the amounts is pooled */

/* Where the data cannot tell, these get this much for each part that working code gets. */
#define WAITING_PREFERENCE 1e-2
#define BACKGROUND_PREFERENCE 1e-4

/* Fills miss some prefetches, and say little of writes. */
#define FILLS_DOUBT 0.3
#define FILLS_DOUBT_FOR_WRITES 1.0

struct code {
    uint32_t id;
    double ns, importance;
    uint32_t column;
    bool pooled; /* it shares its column with other codes */
};

/* A pair of code and context, with its portion of the amount that is being divided. */
struct account {
    struct portion portion;
    uint32_t code; /* an index of the batch's codes */
};

struct batch_view {
    const struct division *division;
    const struct interval **intervals;
    struct equation *equations; /* one for each interval */
    double *coefficients;       /* of all equations */
    struct code *codes;
    struct account *accounts;
    uint32_t *account_of; /* for each presence of each interval in turn */
    size_t interval_count, code_count, account_count, column_count;
    struct vector preference;
    bool locatable[MATRIX_SIZE_MAX]; /* see find_locatable */
};

static double total_amount(const struct interval *interval)
{
    double sum = 0;
    for (enum amount which = 0; which < AMOUNTS; which++)
        sum += (double)interval->amounts[which];
    return sum;
}

static void list_intervals(struct batch_view *batch, const uint8_t *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        const struct interval *const interval = (const void *)(bytes + at);
        *APPEND(batch->intervals, batch->interval_count) = interval;
        at += interval_bytes(interval->presence_count);
    }
    batch->account_of = xcalloc(length / sizeof(struct presence), sizeof *batch->account_of);
}

static uint32_t add_account(struct batch_view *batch, struct map *codes,
                            const struct presence *presence)
{
    uint32_t code = index_find(codes, presence->code);
    if (code == NONE) {
        code = (uint32_t)batch->code_count;
        APPEND(batch->codes, batch->code_count)->id = presence->code;
        index_put(codes, presence->code, code);
    }

    *APPEND(batch->accounts, batch->account_count) =
        (struct account){{.code = presence->code, .context = presence->context}, code};
    return (uint32_t)batch->account_count - 1;
}

static void open_accounts(struct batch_view *batch)
{
    struct map codes = {0}, accounts = {0};
    uint32_t *account_of = batch->account_of;

    for (size_t i = 0; i < batch->interval_count; i++) {
        for (size_t j = 0; j < batch->intervals[i]->presence_count; j++, account_of++) {
            const struct presence *const presence = &batch->intervals[i]->presences[j];
            const uint64_t key = (uint64_t)presence->code << 32 | presence->context;
            *account_of = index_find(&accounts, key);
            if (*account_of == NONE) {
                *account_of = add_account(batch, &codes, presence);
                index_put(&accounts, key, *account_of);
            }
        }
    }

    map_clear(&codes);
    map_clear(&accounts);
}

static struct code *code_of(const struct batch_view *batch, uint32_t account)
{
    return &batch->codes[batch->accounts[account].code];
}

/* A code's importance is its share of the time or, divided by time, of the amounts. */
static void weigh_codes(struct batch_view *batch)
{
    const uint32_t *account_of = batch->account_of;
    double all_ns = 0, all_amounts = 0;

    for (size_t i = 0; i < batch->interval_count; i++) {
        const struct interval *const interval = batch->intervals[i];
        const double amount = total_amount(interval);
        double ns = 0;
        for (size_t j = 0; j < interval->presence_count; j++)
            ns += interval->presences[j].ns;

        for (size_t j = 0; j < interval->presence_count; j++, account_of++) {
            struct code *const code = code_of(batch, *account_of);
            code->ns += interval->presences[j].ns;
            code->importance += amount * interval->presences[j].ns / ns;
        }
        all_ns += ns;
        all_amounts += amount;
    }

    for (size_t i = 0; i < batch->code_count; i++) {
        struct code *const code = &batch->codes[i];
        code->importance = fmax(code->ns / all_ns, code->importance / fmax(all_amounts, 1));
    }
}

static int compare_importance(const void *a, const void *b)
{
    const struct code *const first = *(const struct code *const *)a;
    const struct code *const second = *(const struct code *const *)b;
    if (first->importance != second->importance)
        return first->importance > second->importance ? -1 : 1;
    return first->id < second->id ? -1 : 1;
}

/* The important codes get a column each. The rest share two: one if they wait, and one if not. */
static void assign_columns(struct batch_view *batch)
{
    struct code **const order = xcalloc(batch->code_count, sizeof(struct code *));
    for (size_t i = 0; i < batch->code_count; i++)
        order[i] = &batch->codes[i];
    qsort(order, batch->code_count, sizeof(struct code *), compare_importance);

    struct code *first_in_pool[2] = {0};
    batch->preference.at[FIT_BACKGROUND] = BACKGROUND_PREFERENCE;
    batch->column_count = FIT_BACKGROUND + 1;

    for (size_t i = 0; i < batch->code_count; i++) {
        struct code *const code = order[i];
        const bool waits = batch->division->waits[code->id];
        const bool rare =
            code->importance < RARE_SHARE || 1 + i + COUNT_OF(first_in_pool) >= MATRIX_SIZE_MAX;

        if (rare && first_in_pool[waits]) {
            code->column = first_in_pool[waits]->column;
            code->pooled = first_in_pool[waits]->pooled = true;
            continue;
        }

        if (rare)
            first_in_pool[waits] = code;
        code->column = (uint32_t)batch->column_count++;
        batch->preference.at[code->column] = waits ? WAITING_PREFERENCE : 1;
    }
    free(order);
}

static int compare_numbers(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The rate that this share of the equations stays below. */
static double rate_quantile(const struct batch_view *batch, double share)
{
    double *const rates = xcalloc(batch->interval_count, sizeof *rates);
    for (size_t i = 0; i < batch->interval_count; i++)
        rates[i] = batch->equations[i].amount / batch->equations[i].ns[FIT_BACKGROUND];

    qsort(rates, batch->interval_count, sizeof *rates, compare_numbers);
    const double rate = rates[(size_t)(share * (double)(batch->interval_count - 1))];
    free(rates);
    return rate;
}

static void write_equations(struct batch_view *batch)
{
    const uint32_t *account_of = batch->account_of;
    batch->equations = xcalloc(batch->interval_count, sizeof *batch->equations);
    batch->coefficients = xcalloc(2 * batch->interval_count * batch->column_count, sizeof(double));

    for (size_t i = 0; i < batch->interval_count; i++) {
        const struct interval *const interval = batch->intervals[i];
        struct equation *const equation = &batch->equations[i];
        equation->ns = &batch->coefficients[2 * i * batch->column_count];
        equation->switches = equation->ns + batch->column_count;
        equation->amount = total_amount(interval);
        equation->ns[FIT_BACKGROUND] = (double)interval->length_ns;

        for (size_t j = 0; j < interval->presence_count; j++, account_of++) {
            const uint32_t column = code_of(batch, *account_of)->column;
            equation->ns[column] += interval->presences[j].ns;
            equation->switches[column] += interval->presences[j].switches;
        }
    }

    const double top = rate_quantile(batch, 0.99);
    for (size_t i = 0; top >= batch->division->ceiling_min && i < batch->interval_count; i++) {
        struct equation *const equation = &batch->equations[i];
        equation->saturated =
            equation->amount > SATURATED_FROM * top * equation->ns[FIT_BACKGROUND];
    }
}

/* Samples of code that switches quickly give its total time well, but not its time in each
 * interval, unless that has many of them. Nothing may then be concluded from a single interval. */
static void find_locatable(struct batch_view *batch)
{
    const double error_ns = batch->division->switch_error_ns;

    for (size_t column = 0; column < batch->column_count; column++) {
        double ns = 0, switches = 0, intervals = 0;
        for (size_t i = 0; i < batch->interval_count; i++) {
            ns += batch->equations[i].ns[column];
            switches += batch->equations[i].switches[column];
            intervals += batch->equations[i].ns[column] > 0;
        }

        batch->locatable[column] = !batch->division->sampled || ns > switches * error_ns ||
                                   ns > LOCATING_ERRORS * intervals * error_ns;
    }
}

/* The shares of one interval's amount, by column. */
struct shares {
    struct vector best, low, high;
};

static double ratio_or(double part, double whole, double otherwise)
{
    return whole > 0 ? part / whole : otherwise;
}

/* A column's share is bounded in three ways: by its own rate, by its rate against the others', and
 * by what the others can have left over. */
static struct shares share_interval(const struct batch_view *batch, const struct equation *equation,
                                    const struct rates *rates)
{
    const size_t size = batch->column_count;
    const double predicted = vector_dot(equation->ns, &rates->best, size);
    const double all_low = vector_dot(equation->ns, &rates->low, size);
    const double all_high = vector_dot(equation->ns, &rates->high, size);
    const double delivered = equation->saturated ? fmax(equation->amount, 1) : predicted;
    struct shares shares;
    double high_sum = 0;

    for (size_t column = 0; column < size; column++) {
        const double ns = equation->ns[column];
        const double low = ns * rates->low.at[column], high = ns * rates->high.at[column];
        const double best = ns * rates->best.at[column] / predicted;

        double most = high / delivered;
        double least = equation->saturated ? 0 : low / predicted;
        if (batch->locatable[column]) {
            most = fmin(most, ratio_or(high, all_low - low + high, 0));
            least = fmax(least, ratio_or(low, all_high - high + low, 0));
        }

        shares.best.at[column] = best;
        shares.high.at[column] = fmax(most, best);
        shares.low.at[column] = least;
        high_sum += shares.high.at[column];
    }

    for (size_t column = 0; column < size; column++) {
        const double left_over = 1 - (high_sum - shares.high.at[column]);
        if (batch->locatable[column])
            shares.low.at[column] = fmax(shares.low.at[column], left_over);
        shares.low.at[column] = fmin(shares.low.at[column], shares.best.at[column]);
    }
    return shares;
}

/* Pooled codes need not have the pool's rate: one of them may have anything up to the pool's all.
 */
static void add_range(struct portion *portion, const struct code *code, double ns,
                      const struct equation *equation, const struct shares *shares,
                      double thread_rate_max)
{
    const double column_ns = equation->ns[code->column];
    const double low = equation->amount * shares->low.at[code->column];
    const double high = equation->amount * shares->high.at[code->column];

    if (code->pooled) {
        portion->low += fmax(low - (column_ns - ns) * thread_rate_max, 0);
        portion->high += fmin(high, ns * thread_rate_max);
    } else {
        portion->low += low * ns / column_ns;
        portion->high += high * ns / column_ns;
    }
}

static double busy_threads(const struct division *division, const struct interval *interval)
{
    double ns = 0;
    for (size_t i = 0; i < interval->presence_count; i++)
        if (!division->waits[interval->presences[i].code])
            ns += interval->presences[i].ns;
    return ns / (double)interval->length_ns;
}

static void divide_amount(struct batch_view *batch, enum amount which, const struct rates *rates,
                          double thread_rate_max, struct portion *background)
{
    enum amount first = 0;
    while (!batch->division->measured.of[first])
        first++;
    const bool counts_time = which == first && which <= AMOUNT_MIXED;
    const uint32_t *account_of = batch->account_of;

    for (size_t i = 0; i < batch->interval_count; i++) {
        const struct interval *const interval = batch->intervals[i];
        const struct equation *const equation = &batch->equations[i];
        const uint32_t *const accounts = account_of;
        account_of += interval->presence_count;

        /* Each gets the step in the rounded running sum, so that the portions add up exactly. */
        const struct shares shares = share_interval(batch, equation, rates);
        const double threads = counts_time ? busy_threads(batch->division, interval) : 0;
        uint64_t given = 0;
        double due = 0;

        for (size_t j = 0; j < interval->presence_count; j++) {
            struct portion *const portion = &batch->accounts[accounts[j]].portion;
            const struct code *const code = code_of(batch, accounts[j]);
            const double ns = interval->presences[j].ns;
            portion->traffic_ns += counts_time ? ns : 0;
            portion->socket_threads += ns * threads;
            portion->socket_amount += ns * equation->amount / (double)interval->length_ns;
            add_range(portion, code, ns, equation, &shares, thread_rate_max);

            due += shares.best.at[code->column] * ns / equation->ns[code->column];
            const uint64_t whole =
                due < 1 ? MIN((uint64_t)(due * equation->amount + 0.5), interval->amounts[which])
                        : interval->amounts[which];
            portion->amount += whole - given;
            given = whole;
        }

        background->amount += interval->amounts[which] - given;
        background->low += equation->amount * shares.low.at[FIT_BACKGROUND];
        background->high += equation->amount * shares.high.at[FIT_BACKGROUND];
    }
}

/* The caller's limit, unless the run shows that a thread does more. */
static double find_thread_rate_max(const struct batch_view *batch)
{
    double most = batch->division->thread_rate_max;

    for (size_t i = 0; i < batch->interval_count; i++) {
        const struct equation *const equation = &batch->equations[i];
        double ns = 0;
        for (size_t column = FIT_BACKGROUND + 1; column < batch->column_count; column++)
            ns += equation->ns[column];
        most = fmax(most, 2 * equation->amount / fmax(ns, equation->ns[FIT_BACKGROUND]));
    }
    return most;
}

/* Where all rates in an interval are 0 and its amount is not, the preferences divide it. */
static void keep_rates_positive(const struct batch_view *batch, struct rates *rates,
                                double mean_rate)
{
    for (size_t column = 0; column < batch->column_count; column++) {
        const double least = 1e-16 * mean_rate * pow(batch->preference.at[column], 3);
        rates->best.at[column] = fmax(rates->best.at[column], least);
        rates->high.at[column] = fmax(rates->high.at[column], least);
    }
}

/* Code that waits is left alone, as are the gaps in which the kernel fills lines unseen. */
static void guide_by_fills(const struct batch_view *batch, enum amount which, struct rates *rates)
{
    if (!batch->division->fills || which > AMOUNT_MIXED)
        return;

    struct guide guide = {.column_count = batch->column_count,
                          .doubt = which == AMOUNT_WRITE ? FILLS_DOUBT_FOR_WRITES : FILLS_DOUBT};
    for (size_t i = 0; i < batch->code_count; i++) {
        const struct code *const code = &batch->codes[i];
        if (batch->division->waits[code->id])
            continue;

        guide.ns.at[code->column] += code->ns;
        guide.fills.at[code->column] += (double)map_get(batch->division->fills, code->id);
    }
    guidance_apply(&guide, rates);
}

static void give_portion(const struct division *division, struct portion *portion,
                         enum amount which, double total)
{
    portion->which = which;
    portion->low = fmin(portion->low, (double)portion->amount);
    portion->high = fmax(fmin(portion->high, total), (double)portion->amount);
    division->take(division->user, portion);

    *portion = (struct portion){.code = portion->code, .context = portion->context};
}

static void attribute_amount(struct batch_view *batch, struct socket_history *history,
                             enum amount which)
{
    double total = 0, length = 0;
    for (size_t i = 0; i < batch->interval_count; i++) {
        batch->equations[i].amount = (double)batch->intervals[i]->amounts[which];
        total += batch->equations[i].amount;
        length += (double)batch->intervals[i]->length_ns;
    }

    const double quiet_rate = rate_quantile(batch, 0);
    if (!history->known || quiet_rate < history->quiet_rates[which])
        history->quiet_rates[which] = quiet_rate;

    const struct fit_problem problem = {.equations = batch->equations,
                                        .equation_count = batch->interval_count,
                                        .column_count = batch->column_count,
                                        .preference = batch->preference,
                                        .thread_rate_max = find_thread_rate_max(batch),
                                        .switch_error_ns = batch->division->switch_error_ns,
                                        .quiet_rate = history->quiet_rates[which],
                                        .earlier_background = history->background_rates[which]};
    struct rates rates = {0};
    if (batch->code_count && total > 0)
        rates = fit_rates(&problem);
    history->background_rates[which] = rates.best.at[FIT_BACKGROUND];

    guide_by_fills(batch, which, &rates);
    keep_rates_positive(batch, &rates, fmax(total, 1) / length);

    struct portion background = {.code = NONE, .context = NONE};
    divide_amount(batch, which, &rates, problem.thread_rate_max, &background);

    if (batch->account_count)
        background.context = batch->accounts[batch->account_count - 1].portion.context;
    give_portion(batch->division, &background, which, total);
    for (size_t i = 0; i < batch->account_count; i++)
        give_portion(batch->division, &batch->accounts[i].portion, which, total);
}

void division_run(const struct division *division, struct socket_history *history,
                  const void *intervals, size_t bytes)
{
    if (!bytes)
        return;

    struct batch_view batch = {.division = division};
    list_intervals(&batch, intervals, bytes);
    open_accounts(&batch);
    weigh_codes(&batch);
    assign_columns(&batch);
    write_equations(&batch);
    find_locatable(&batch);

    for (enum amount which = 0; which < AMOUNTS; which++)
        if (division->measured.of[which])
            attribute_amount(&batch, history, which);
    history->known = true;

    free(batch.intervals);
    free(batch.equations);
    free(batch.coefficients);
    free(batch.codes);
    free(batch.accounts);
    free(batch.account_of);
}
