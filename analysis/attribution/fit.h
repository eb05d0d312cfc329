/* The fit of one socket's counts to the time that its threads spent in each code. Each interval is
 * an equation: amount = sum over columns of (time in it) x (its rate). The first column is the
 * background, whose time is the interval's length. doc/attribution.md explains the method. */
#pragma once

#include <stdbool.h>

#include "analysis/attribution/matrix.h"

enum { FIT_BACKGROUND = 0 };

struct equation {
    double amount;
    bool saturated;   /* the socket may have been at its limit: the code asked for more */
    double *ns;       /* by column; a batch has thousands of equations, and mostly few columns */
    double *switches; /* how often threads entered or left each column's code */
};

struct fit_problem {
    const struct equation *equations; /* in time order */
    size_t equation_count, column_count;

    /* Where the equations cannot tell columns apart, their rates follow these positive weights. */
    struct vector preference;

    double thread_rate_max;    /* the most that a thread can do in a ns */
    double switch_error_ns;    /* how far from its recorded time a switch may have its effect */
    double quiet_rate;         /* the lowest rate that the socket has had, here or earlier */
    double earlier_background; /* holds on if these equations do not show the background */
};

/* Amounts a ns, by column. */
struct rates {
    struct vector best, low, high;
};

/* The amounts must not all be 0, nor the times of any column. */
struct rates fit_rates(const struct fit_problem *problem);
