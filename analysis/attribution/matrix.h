/* Linear algebra on the small symmetric matrices of the fit. */
#pragma once

#include <stddef.h>

enum { MATRIX_SIZE_MAX = 24 };

struct vector {
    double at[MATRIX_SIZE_MAX];
};

struct matrix {
    size_t size;
    struct vector row[MATRIX_SIZE_MAX];
};

double vector_dot(const double *a, const struct vector *b, size_t size);
struct vector matrix_times(const struct matrix *matrix, const struct vector *vector);

/* Adds weight * v v'. */
void matrix_add_outer(struct matrix *matrix, const double *v, double weight);

/* For the rest, `matrix` must be positive definite. */

struct matrix matrix_inverse(const struct matrix *matrix);

/* The x between 0 and `most` with the least x' matrix x - 2 x' right. */
struct vector matrix_solve_bounded(const struct matrix *matrix, const struct vector *right,
                                   const struct vector *most);

/* Directions that make both matrices diagonal. Each row v of the result has v' matrix v = 1. */
struct matrix matrix_common_directions(const struct matrix *matrix, const struct matrix *other);
