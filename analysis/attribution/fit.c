#include "analysis/attribution/fit.h"

#include <math.h>

#define PREFERENCE_MIN 0.02 /* against noise; a lower one would overrule real evidence */

/* bursts with this mean over their deviation are on 63 % of the time */
#define BURST_DEVIATIONS 1.3

#define SATURATION_BEND 0.03 /* how much rates may fall already below saturation */
#define BLUR_PER_ERROR 0.03  /* of the variance that errors of timing may have */
#define DEVIATIONS 2.0       /* a range reaches this many standard deviations to each side */

enum {
    BLOCKS = 16,              /* of consecutive equations, whose errors count as independent */
    SATURATION_ROUNDS = 6,    /* at most */
    BACKGROUND_EQUATIONS = 20 /* that a column needs to say anything about the background */
};

/* The weighted sums of products of some of the equations. */
struct moments {
    size_t count;
    struct matrix times;   /* time x time */
    struct vector amounts; /* time x amount */
};

struct totals {
    struct vector ns;
    double amount, thread_ns, threads_max;
    bool saturated; /* any equation */
};

/* What the equations say of one combination of the rates: combination . rates = value. */
struct evidence {
    struct vector combination;
    double value, variance;
    double reliability; /* the least share of its times' variation that is no error of timing */
    double blur;        /* the most of that variation that smoothing may have taken away */
};

static double thread_ns(const struct fit_problem *problem, const struct equation *equation)
{
    double sum = 0;
    for (size_t column = FIT_BACKGROUND + 1; column < problem->column_count; column++)
        sum += equation->ns[column];
    return sum;
}

/* With this weight, code that runs alone gets its exact total, however many threads run it. */
static double weight_of(const struct fit_problem *problem, const struct equation *equation)
{
    return 1 / fmax(thread_ns(problem, equation), equation->ns[FIT_BACKGROUND]);
}

static double residual_of(const struct fit_problem *problem, const struct equation *equation,
                          const struct vector *rates)
{
    return equation->amount - vector_dot(equation->ns, rates, problem->column_count);
}

static void moments_add(struct moments *moments, const struct fit_problem *problem,
                        const struct equation *equation)
{
    const double weight = weight_of(problem, equation);

    moments->count++;
    matrix_add_outer(&moments->times, equation->ns, weight);
    for (size_t column = 0; column < problem->column_count; column++)
        moments->amounts.at[column] += weight * equation->ns[column] * equation->amount;
}

static struct totals add_up(const struct fit_problem *problem)
{
    struct totals totals = {0};

    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        totals.amount += equation->amount;
        const double ns = thread_ns(problem, equation);
        totals.thread_ns += ns;
        totals.threads_max = fmax(totals.threads_max, ns / equation->ns[FIT_BACKGROUND]);
        totals.saturated |= equation->saturated;
        for (size_t column = 0; column < problem->column_count; column++)
            totals.ns.at[column] += equation->ns[column];
    }
    return totals;
}

/* The weighted sum of the squared residuals, where the socket was not saturated. */
static double unexplained(const struct fit_problem *problem, const struct vector *rates)
{
    double sum = 0;

    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        const double residual = residual_of(problem, equation, rates);
        if (!equation->saturated)
            sum += weight_of(problem, equation) * residual * residual;
    }
    return sum;
}

/* The variance of one equation. A few can fit by chance, so they are doubted by their whole amount.
 */
static double variance_of(const struct fit_problem *problem, const struct totals *totals,
                          size_t count, double squares)
{
    const double all_ns = fmax(totals->thread_ns, totals->ns.at[FIT_BACKGROUND]);
    const double usual_squares = pow(totals->amount, 2) / all_ns / (double)problem->equation_count;
    const double freedom = fmax((double)count - (double)problem->column_count, 1);

    return (squares + usual_squares / (freedom * freedom)) / freedom;
}

/* The background flows whatever code runs, so it is at most the socket's mean rate beside any. */
static double background_limit(const struct fit_problem *problem, const struct totals *totals)
{
    double limit = totals->amount / totals->ns.at[FIT_BACKGROUND];

    for (size_t column = FIT_BACKGROUND + 1; column < problem->column_count; column++) {
        double amount = 0, length = 0;
        size_t count = 0;
        for (size_t i = 0; i < problem->equation_count; i++) {
            const struct equation *const equation = &problem->equations[i];
            amount += equation->ns[column] * equation->amount;
            length += equation->ns[column] * equation->ns[FIT_BACKGROUND];
            count += equation->ns[column] > 0;
        }

        if (count >= BACKGROUND_EQUATIONS)
            limit = fmin(limit, amount / length);
    }
    return limit;
}

/* Least squares within the bounds. A slight penalty on each rate decides where the equations do
 * not, and weighs more when they are noisy. The bounds apply beyond the known background. */
static struct vector solve(const struct fit_problem *problem, const struct totals *totals,
                           const struct moments *moments, double variance,
                           const struct vector *most, double known_background)
{
    const double usual_rate = 2 * totals->amount / totals->thread_ns;
    const double noise = variance / (usual_rate * usual_rate * totals->thread_ns);

    struct matrix times = moments->times;
    for (size_t column = 0; column < times.size; column++) {
        const double threads =
            column == FIT_BACKGROUND ? fmax(totals->thread_ns / totals->ns.at[column], 1) : 1;
        const double preference = problem->preference.at[column];
        const double penalty = 1e-11 / preference + noise / fmax(preference, PREFERENCE_MIN);
        times.row[column].at[column] += penalty * totals->ns.at[column] / threads;
    }

    struct vector amounts = moments->amounts;
    for (size_t column = 0; column < times.size; column++)
        amounts.at[column] -= moments->times.row[column].at[FIT_BACKGROUND] * known_background;

    struct vector rates = matrix_solve_bounded(&times, &amounts, most);
    rates.at[FIT_BACKGROUND] += known_background;
    return rates;
}

/* A saturated interval only says that the code asked for at least its amount. So it takes part as
 * long as the rates predict less. */
static struct vector find_best(const struct fit_problem *problem, const struct totals *totals,
                               const struct moments *unsaturated, const struct vector *most,
                               double known_background)
{
    struct vector rates = {0};
    double variance = 0;
    const size_t rounds = totals->saturated ? SATURATION_ROUNDS : 2;

    for (size_t round = 0; round < rounds; round++) {
        struct moments moments = *unsaturated;
        for (size_t i = 0; totals->saturated && i < problem->equation_count; i++) {
            const struct equation *const equation = &problem->equations[i];
            if (equation->saturated && residual_of(problem, equation, &rates) >= 0)
                moments_add(&moments, problem, equation);
        }

        rates = solve(problem, totals, &moments, variance, most, known_background);
        variance = variance_of(problem, totals, moments.count, unexplained(problem, &rates));
    }
    return rates;
}

/* The covariance of the times' errors, if each switch is off by as much as it may be. Time that one
 * code gains is lost by the others that switched in the interval. */
static struct matrix timing_errors(const struct fit_problem *problem)
{
    struct matrix errors = {.size = problem->column_count};

    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        double switches = 0;
        for (size_t column = 0; column < errors.size; column++)
            switches += equation->switches[column];
        if (equation->saturated || switches == 0)
            continue;

        const double weight = weight_of(problem, equation) * pow(problem->switch_error_ns, 2);
        matrix_add_outer(&errors, equation->switches, -weight / switches);
        for (size_t column = 0; column < errors.size; column++)
            errors.row[column].at[column] += weight * equation->switches[column];
    }
    return errors;
}

/* The covariance of the moments' amounts, from blocks of equations: it holds also where residuals
 * come in spells, as a neighbour's traffic does. */
static struct matrix block_covariance(const struct fit_problem *problem, const struct vector *rates)
{
    struct vector sums[BLOCKS] = {0};
    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        if (equation->saturated)
            continue;

        struct vector *const sum = &sums[i * BLOCKS / problem->equation_count];
        const double residual =
            weight_of(problem, equation) * residual_of(problem, equation, rates);
        for (size_t column = 0; column < problem->column_count; column++)
            sum->at[column] += residual * equation->ns[column];
    }

    struct matrix covariance = {.size = problem->column_count};
    for (size_t block = 0; block < BLOCKS; block++)
        matrix_add_outer(&covariance, sums[block].at, BLOCKS / (BLOCKS - 1.0));
    return covariance;
}

static double quadratic(const struct matrix *matrix, const struct vector *v)
{
    const struct vector image = matrix_times(matrix, v);
    return vector_dot(image.at, v, matrix->size);
}

/* Splits what the unsaturated equations say into independent pieces, one for each column. */
static void gather_evidence(const struct fit_problem *problem, const struct totals *totals,
                            const struct moments *moments, const struct vector *best,
                            struct evidence *pieces)
{
    const size_t size = problem->column_count;
    const struct matrix errors = timing_errors(problem);
    const struct matrix blocks = block_covariance(problem, best);
    const double squares = unexplained(problem, best);

    const double variance = variance_of(problem, totals, moments->count, squares);

    struct matrix times = moments->times;
    for (size_t column = 0; column < size; column++)
        times.row[column].at[column] += 1e-11 * totals->ns.at[column];
    const struct matrix directions = matrix_common_directions(&times, &errors);

    for (size_t i = 0; i < size; i++) {
        const struct vector *const direction = &directions.row[i];
        struct evidence *const piece = &pieces[i];
        piece->combination = matrix_times(&moments->times, direction);
        piece->value = vector_dot(direction->at, &moments->amounts, size);
        piece->variance = fmax(variance, quadratic(&blocks, direction));

        /* Errors of timing pull the value towards 0, and leave residuals in proportion. So they
         * are bounded both by the number of switches and by the residuals that there are. */
        const double certain = fmax(fabs(piece->value) - DEVIATIONS * sqrt(piece->variance), 0);
        const double by_residuals = certain * certain / (certain * certain + squares + variance);
        const double by_switches = quadratic(&errors, direction);
        piece->reliability = fmax(1 - by_switches, by_residuals);
        piece->blur = fmin(BLUR_PER_ERROR * by_switches, 0.5);
    }
}

/* What is known before the evidence: each rate is within `reach` of `centre`. */
struct prior {
    struct vector centre, reach;
};

/* Widens the ranges to all that the evidence allows. Errors of timing have shrunk each piece's
 * value by an unknown factor between its reliability and 1, and blur has raised it. Those doubts
 * add up, and noise adds as usual. */
static void widen(struct rates *rates, const struct evidence *pieces, size_t size,
                  const struct prior *prior)
{
    struct matrix precision = {.size = size};
    struct vector pull = {0};
    for (size_t column = 0; column < size; column++) {
        precision.row[column].at[column] = pow(DEVIATIONS / prior->reach.at[column], 2);
        pull.at[column] = precision.row[column].at[column] * prior->centre.at[column];
    }

    for (size_t i = 0; i < size; i++) {
        const double weight = pow(pieces[i].reliability, 2) / pieces[i].variance;
        matrix_add_outer(&precision, pieces[i].combination.at, weight);
        for (size_t column = 0; column < size; column++)
            pull.at[column] += weight * pieces[i].value * pieces[i].combination.at[column];
    }

    const struct matrix covariance = matrix_inverse(&precision);
    struct vector low = matrix_times(&covariance, &pull), high = low;

    for (size_t i = 0; i < size; i++) {
        const struct evidence *const piece = &pieces[i];
        const struct vector effect = matrix_times(&covariance, &piece->combination);
        const double weighted = piece->value * piece->reliability / piece->variance;
        const double larger = weighted * (1 - piece->reliability);
        const double smaller = -weighted * piece->reliability * piece->blur;

        for (size_t column = 0; column < size; column++) {
            low.at[column] += fmin(larger * effect.at[column], smaller * effect.at[column]);
            high.at[column] += fmax(larger * effect.at[column], smaller * effect.at[column]);
        }
    }

    for (size_t column = 0; column < size; column++) {
        const double margin = DEVIATIONS * sqrt(covariance.row[column].at[column]);
        rates->low.at[column] = fmin(rates->low.at[column], low.at[column] - margin);
        rates->high.at[column] = fmax(rates->high.at[column], high.at[column] + margin);
    }
}

/* Beside a steady background, what the fit leaves unexplained may be a neighbour's bursts. */
static double background_with_bursts(const struct fit_problem *problem, const struct vector *best)
{
    double squares = 0, length = 0;

    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        const double residual = residual_of(problem, equation, best);
        if (!equation->saturated) {
            squares += residual * residual / equation->ns[FIT_BACKGROUND];
            length += equation->ns[FIT_BACKGROUND];
        }
    }
    return problem->quiet_rate + BURST_DEVIATIONS * sqrt(squares / fmax(length, 1));
}

/* The equations say little of the background, so the ranges allow for its least and its most. */
static struct rates find_ranges(const struct fit_problem *problem, const struct totals *totals,
                                const struct moments *moments, const struct vector *best,
                                const struct vector *most)
{
    const size_t size = problem->column_count;
    struct evidence pieces[MATRIX_SIZE_MAX];
    gather_evidence(problem, totals, moments, best, pieces);

    struct prior prior = {.centre = *best};
    for (size_t column = FIT_BACKGROUND + 1; column < size; column++)
        prior.reach.at[column] = 1.5 * most->at[column];
    prior.reach.at[FIT_BACKGROUND] = 1e-6 * totals->amount / totals->ns.at[FIT_BACKGROUND];

    struct rates rates = {*best, *best, *best};
    widen(&rates, pieces, size, &prior);

    /* A higher background takes from every code's rate, and none can fall below 0. */
    double highest = most->at[FIT_BACKGROUND];
    for (size_t column = FIT_BACKGROUND + 1; column < size; column++) {
        const double spare = totals->threads_max * rates.high.at[column];
        highest = fmin(highest, best->at[FIT_BACKGROUND] + spare);
    }
    prior.centre.at[FIT_BACKGROUND] = highest;
    widen(&rates, pieces, size, &prior);

    prior.centre.at[FIT_BACKGROUND] = fmin(problem->quiet_rate, best->at[FIT_BACKGROUND]);
    widen(&rates, pieces, size, &prior);

    const double bend = totals->saturated ? SATURATION_BEND : 0;
    for (size_t column = 0; column < size; column++) {
        const double limit = fmax(most->at[column], best->at[column]);
        rates.low.at[column] = fmax(rates.low.at[column], 0) * (1 - bend);
        rates.high.at[column] = fmin(rates.high.at[column], limit) * (1 + bend);
    }
    return rates;
}

/* Only a real fall in the number of threads tells the background from the code. Small changes are
 * mostly errors of the times. */
static bool shows_background(const struct fit_problem *problem, const struct totals *totals)
{
    const double mean_threads = totals->thread_ns / totals->ns.at[FIT_BACKGROUND];

    for (size_t i = 0; i < problem->equation_count; i++) {
        const struct equation *const equation = &problem->equations[i];
        if (thread_ns(problem, equation) < mean_threads * equation->ns[FIT_BACKGROUND] / 2)
            return true;
    }
    return false;
}

struct rates fit_rates(const struct fit_problem *problem)
{
    const size_t size = problem->column_count;
    const struct totals totals = add_up(problem);

    struct moments moments = {.times.size = size};
    for (size_t i = 0; i < problem->equation_count; i++)
        if (!problem->equations[i].saturated)
            moments_add(&moments, problem, &problem->equations[i]);

    struct vector most = {0};
    for (size_t column = 0; column < size; column++)
        most.at[column] = problem->thread_rate_max;
    most.at[FIT_BACKGROUND] = background_limit(problem, &totals);

    /* The few intervals without the job may have met a neighbour's burst, and overstate it. */
    struct vector best = find_best(problem, &totals, &moments, &most, 0);
    most.at[FIT_BACKGROUND] = fmin(most.at[FIT_BACKGROUND], background_with_bursts(problem, &best));

    if (!shows_background(problem, &totals)) {
        struct vector only_code = most;
        only_code.at[FIT_BACKGROUND] = 0;
        const double earlier = fmin(problem->earlier_background, most.at[FIT_BACKGROUND]);
        best = find_best(problem, &totals, &moments, &only_code, earlier);
    } else if (best.at[FIT_BACKGROUND] > most.at[FIT_BACKGROUND]) {
        best = find_best(problem, &totals, &moments, &most, 0);
    }

    /* No code has more than all, unless a saturated socket gave it less than it asked for. */
    for (size_t column = FIT_BACKGROUND + 1; column < size && !totals.saturated; column++)
        most.at[column] = fmin(most.at[column], totals.amount / totals.ns.at[column]);

    return find_ranges(problem, &totals, &moments, &best, &most);
}
