#include "analysis/attribution/shares.h"

#include <math.h>
#include <sys/param.h>

static void take_time(struct share *share, const struct portion *portion)
{
    share->measured.of[portion->which] = true;
    fixed_sum_add(&share->traffic_ns, portion->traffic_ns);
    fixed_sum_add(&share->weighted_threads, portion->socket_threads);
    if (portion->which <= AMOUNT_MIXED)
        fixed_sum_add(&share->weighted_gbs, portion->socket_amount);
}

void share_take(struct share *share, const struct portion *portion)
{
    share->exclusive.of[portion->which] += portion->amount;
    share->low.of[portion->which] += MIN((uint128)rint(portion->low), portion->amount);
    share->high.of[portion->which] += MAX((uint128)rint(portion->high), portion->amount);
    take_time(share, portion);
}

void share_take_nested(struct share *share, const struct portion *portion)
{
    share->nested.of[portion->which] += portion->amount;
    if (portion->which <= AMOUNT_MIXED) {
        fixed_sum_add(&share->nested_bytes_low, portion->low);
        fixed_sum_add(&share->nested_bytes_high, portion->high);
    }
    take_time(share, portion);
}

void share_add(void *total, const void *addend)
{
    struct share *const sum = total;
    const struct share *const more = addend;

    amounts_add(&sum->exclusive, &more->exclusive);
    amounts_add(&sum->low, &more->low);
    amounts_add(&sum->high, &more->high);
    amounts_add(&sum->nested, &more->nested);
    measured_add(&sum->measured, &more->measured);
    fixed_sum_join(&sum->traffic_ns, more->traffic_ns);
    fixed_sum_join(&sum->weighted_gbs, more->weighted_gbs);
    fixed_sum_join(&sum->weighted_threads, more->weighted_threads);
    fixed_sum_join(&sum->nested_bytes_low, more->nested_bytes_low);
    fixed_sum_join(&sum->nested_bytes_high, more->nested_bytes_high);
}

void shares_narrow(struct share *shares, size_t count)
{
    for (enum amount kind = 0; kind < AMOUNTS; kind++) {
        uint128 can_give = 0, can_take = 0;
        for (size_t i = 0; i < count; i++) {
            can_give += shares[i].exclusive.of[kind] - shares[i].low.of[kind];
            can_take += shares[i].high.of[kind] - shares[i].exclusive.of[kind];
        }

        for (size_t i = 0; i < count; i++) {
            const uint128 best = shares[i].exclusive.of[kind];
            const uint128 below = best - shares[i].low.of[kind];
            const uint128 above = shares[i].high.of[kind] - best;
            shares[i].low.of[kind] = best - MIN(below, can_take - above);
            shares[i].high.of[kind] = best + MIN(above, can_give - below);
        }
    }
}

static void put_bound(struct table_row *row, const char *suffix, const struct amounts *bound,
                      const struct measured *measured)
{
    if (measured_traffic(measured))
        amount_put(row, "exclusive_", suffix, AMOUNT_MIXED, amounts_traffic(bound));

    for (enum amount kind = AMOUNT_HBM; kind < AMOUNTS; kind++)
        if (measured->of[kind])
            amount_put(row, "exclusive_", suffix, kind, bound->of[kind]);
}

void share_put(struct table_row *row, const struct share *share)
{
    amounts_put(row, "exclusive_", &share->exclusive, &share->measured);
    put_bound(row, "_low", &share->low, &share->measured);
    put_bound(row, "_high", &share->high, &share->measured);
}

void share_put_load(struct table_row *row, const struct share *share, double extrapolated_ns,
                    double sockets_a_thread)
{
    const double bytes =
        (double)(amounts_traffic(&share->exclusive) + amounts_traffic(&share->nested));
    const double low =
        (double)amounts_traffic(&share->low) + fixed_sum_value(share->nested_bytes_low);
    const double high =
        (double)amounts_traffic(&share->high) + fixed_sum_value(share->nested_bytes_high);
    const double traffic_ns = fixed_sum_value(share->traffic_ns);
    const double ns = (traffic_ns + extrapolated_ns) / sockets_a_thread;
    if (!(traffic_ns > 0))
        return;

    table_put_number(row, "socket_gbs", fixed_sum_value(share->weighted_gbs) / traffic_ns);
    table_put_number(row, "socket_threads",
                     fixed_sum_value(share->weighted_threads) / traffic_ns / sockets_a_thread);
    table_put_number(row, "thread_gbs", bytes / ns);
    table_put_number(row, "thread_gbs_low", low / ns);
    table_put_number(row, "thread_gbs_high", high / ns);
}

char *share_range_text(const struct table_row *row)
{
    double total = 0;
    for (size_t i = 0; i < row->table->row_count; i++)
        if (table_has(row->table->rows[i], "exclusive_bytes"))
            total += table_number(row->table->rows[i], "exclusive_bytes");
    if (total == 0 || !table_has(row, "exclusive_bytes"))
        return NULL;

    return xprintf("%.0f (%.0f-%.0f)", 100 * table_number(row, "exclusive_bytes") / total,
                   floor(100 * table_number(row, "exclusive_bytes_low") / total),
                   ceil(100 * table_number(row, "exclusive_bytes_high") / total));
}
