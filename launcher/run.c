#include "launcher/run.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/map.h"

void run_tell(struct run *run, const char *format, ...)
{
    char text[3 * PATH_MAX], marker[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(marker, sizeof marker, "said-%016" PRIx64, hash_text(0, text));
    if (rundir_mark(&run->dir, marker))
        room_say(&run->room, text);
}

void run_warn(struct run *run, bool partial, const char *format, ...)
{
    char text[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    drain_fact(run->drain, json_pack("{ss so sb}", "fact", "warning", "text", fact_string(text),
                                     "partial", partial));
}
