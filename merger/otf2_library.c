#include "merger/otf2_library.h"

static OTF2_ErrorCode hear(void *context, const char *file, uint64_t line, const char *function,
                           OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    struct error *trouble = context;
    if (trouble && !trouble->text[0] && code > OTF2_SUCCESS)
        error_format(trouble, "%s", OTF2_Error_GetDescription(code));
    return code;
}

void otf2_listen(struct error *trouble)
{
    OTF2_Error_RegisterCallback(hear, trouble);
}
