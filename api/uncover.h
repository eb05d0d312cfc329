/* libuncover: named regions of a program, for uncover's trace and report.
 *
 *     cc app.c $(pkg-config --cflags --libs uncover)
 *
 * Every function may be called from any thread, with or without MPI. None prints, ends the program
 * or changes errno. */
#ifndef UNCOVER_H
#define UNCOVER_H

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions return. After a failure, uncover_error says more. */
enum uncover_status {
    UNCOVER_OK = 0,
    UNCOVER_ERROR_ARGUMENT = 1, /* such as a name that is NULL or empty */
    UNCOVER_ERROR_NESTING = 2,  /* the region is not the thread's innermost open one */
    UNCOVER_ERROR_LIMIT = 3     /* too many names, or no memory */
};

/* Begin and end a region on the calling thread. Regions nest, and may be recursive. A name is any
 * text, of which the first 255 bytes count, and need not outlive the call. A call that fails
 * changes nothing. When the program does not run under uncover, they only check that there is a
 * name. */
int uncover_begin(const char *name);
int uncover_end(const char *name);

/* The message of the calling thread's last failure, or "". It lasts until the next one. */
const char *uncover_error(void);

#ifdef __cplusplus
}
#endif

#endif
