/* A program built with AddressSanitizer refuses to start when any library is preloaded ahead of the
 * sanitizer's, in case it hides malloc. Ours hide nothing of libc. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

__attribute__((no_sanitize_address)) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
