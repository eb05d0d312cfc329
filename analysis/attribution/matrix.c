#include "analysis/attribution/matrix.h"

#include <math.h>
#include <stdbool.h>

enum { JACOBI_SWEEPS_MAX = 30 };

double vector_dot(const double *a, const struct vector *b, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b->at[i];
    return sum;
}

struct vector matrix_times(const struct matrix *matrix, const struct vector *vector)
{
    struct vector product = {0};
    for (size_t i = 0; i < matrix->size; i++)
        product.at[i] = vector_dot(matrix->row[i].at, vector, matrix->size);
    return product;
}

void matrix_add_outer(struct matrix *matrix, const double *v, double weight)
{
    for (size_t i = 0; i < matrix->size; i++) {
        const double factor = weight * v[i];
        for (size_t j = 0; factor != 0 && j < matrix->size; j++)
            matrix->row[i].at[j] += factor * v[j];
    }
}

/* The lower triangular W with W matrix W' = 1, which is the inverse of the Cholesky factor. */
static struct matrix whiten(const struct matrix *matrix)
{
    struct matrix result = {.size = matrix->size};

    for (size_t i = 0; i < matrix->size; i++) {
        struct vector *const row = &result.row[i];
        const double diagonal = matrix->row[i].at[i];
        double pivot = diagonal;
        row->at[i] = 1;

        for (size_t earlier = 0; earlier < i; earlier++) {
            const double overlap = vector_dot(result.row[earlier].at, &matrix->row[i], earlier + 1);
            pivot -= overlap * overlap;
            for (size_t j = 0; j <= earlier; j++)
                row->at[j] -= overlap * result.row[earlier].at[j];
        }

        /* Rounding can take the pivot of a nearly singular matrix below 0. */
        const double length = sqrt(fmax(pivot, 1e-14 * diagonal));
        for (size_t j = 0; j <= i; j++)
            row->at[j] /= length;
    }
    return result;
}

struct matrix matrix_inverse(const struct matrix *matrix)
{
    const struct matrix white = whiten(matrix);
    struct matrix inverse = {.size = matrix->size};

    for (size_t i = 0; i < matrix->size; i++)
        matrix_add_outer(&inverse, white.row[i].at, 1);
    return inverse;
}

/* Solves for the unknowns that are not held, with the others at their values in `x`. */
static struct vector solve_free(const struct matrix *matrix, const struct vector *right,
                                const struct vector *x, const bool *held)
{
    struct matrix reduced = *matrix;
    struct vector rest = *right;

    for (size_t i = 0; i < matrix->size; i++) {
        for (size_t j = 0; held[i] && j < matrix->size; j++) {
            rest.at[j] -= matrix->row[j].at[i] * x->at[i];
            reduced.row[i].at[j] = reduced.row[j].at[i] = i == j;
        }
    }

    const struct matrix inverse = matrix_inverse(&reduced);
    struct vector solution = matrix_times(&inverse, &rest);
    for (size_t i = 0; i < matrix->size; i++)
        if (held[i])
            solution.at[i] = x->at[i];
    return solution;
}

/* Moves `x` towards `goal` until an unknown meets a bound. Gives that one, or `size` if none did.
 */
static size_t move_within_bounds(struct vector *x, const struct vector *goal,
                                 const struct vector *most, size_t size)
{
    size_t blocked = size;
    double part = 1;

    for (size_t i = 0; i < size; i++) {
        const double allowed = fmin(fmax(goal->at[i], 0), most->at[i]);
        if (allowed == goal->at[i])
            continue;

        const double reach = (allowed - x->at[i]) / (goal->at[i] - x->at[i]);
        if (reach < part) {
            part = reach;
            blocked = i;
        }
    }

    for (size_t i = 0; i < size; i++) {
        const double step = i == blocked ? 1 : part;
        x->at[i] = fmin(fmax(x->at[i] + step * (goal->at[i] - x->at[i]), 0), most->at[i]);
    }
    return blocked;
}

/* The held unknown that gains most by leaving its bound, or `size` if none does. */
static size_t find_release(const struct matrix *matrix, const struct vector *right,
                           const struct vector *x, const struct vector *most, const bool *held)
{
    size_t best = matrix->size;
    double best_gain = 0;

    for (size_t i = 0; i < matrix->size; i++) {
        const double pull = right->at[i] - vector_dot(matrix->row[i].at, x, matrix->size);
        const bool can_move = pull > 0 ? x->at[i] < most->at[i] : x->at[i] > 0;
        const bool is_rounding = fabs(pull) <= 1e-12 * fabs(right->at[i]);
        const double gain = pull * pull / matrix->row[i].at[i];

        if (held[i] && can_move && !is_rounding && gain > best_gain) {
            best = i;
            best_gain = gain;
        }
    }
    return best;
}

/* An active set method, as Lawson and Hanson's for least squares that are not negative. */
struct vector matrix_solve_bounded(const struct matrix *matrix, const struct vector *right,
                                   const struct vector *most)
{
    const size_t size = matrix->size;
    struct vector x = {0};
    bool held[MATRIX_SIZE_MAX] = {0};

    for (size_t step = 0; step < 4 * size; step++) {
        const struct vector goal = solve_free(matrix, right, &x, held);
        const size_t blocked = move_within_bounds(&x, &goal, most, size);
        if (blocked < size) {
            held[blocked] = true;
            continue;
        }

        const size_t released = find_release(matrix, right, &x, most, held);
        if (released == size)
            break;
        held[released] = false;
    }
    return x;
}

static void rotate(double *a, double *b, double cosine, double sine)
{
    const double first = *a;
    *a = cosine * first - sine * *b;
    *b = sine * first + cosine * *b;
}

/* One step of Jacobi's method: turns directions p and q so that their entry of `form` becomes 0.
 * False if it was 0 already. */
static bool separate(struct matrix *form, struct matrix *directions, size_t p, size_t q)
{
    const double pp = form->row[p].at[p], qq = form->row[q].at[q], pq = form->row[p].at[q];
    if (fabs(pq) <= 1e-9 * (fabs(pp) + fabs(qq)) + 1e-12)
        return false;

    const double ratio = (qq - pp) / (2 * pq);
    const double tangent = copysign(1, ratio) / (fabs(ratio) + hypot(ratio, 1));
    const double cosine = 1 / hypot(tangent, 1), sine = tangent * cosine;

    for (size_t i = 0; i < form->size; i++) {
        rotate(&form->row[p].at[i], &form->row[q].at[i], cosine, sine);
        rotate(&directions->row[p].at[i], &directions->row[q].at[i], cosine, sine);
    }
    for (size_t i = 0; i < form->size; i++)
        rotate(&form->row[i].at[p], &form->row[i].at[q], cosine, sine);
    return true;
}

struct matrix matrix_common_directions(const struct matrix *matrix, const struct matrix *other)
{
    struct matrix directions = whiten(matrix);
    struct matrix form = {.size = matrix->size};
    for (size_t i = 0; i < matrix->size; i++) {
        const struct vector image = matrix_times(other, &directions.row[i]);
        form.row[i] = matrix_times(&directions, &image);
    }

    bool turned = true;
    for (size_t sweep = 0; turned && sweep < JACOBI_SWEEPS_MAX; sweep++) {
        turned = false;
        for (size_t p = 0; p < matrix->size; p++)
            for (size_t q = p + 1; q < matrix->size; q++)
                turned |= separate(&form, &directions, p, q);
    }
    return directions;
}
