/* opener LIBRARY... [-- ARG...]: runs the main of each library, which it opens privately, as an
 * interpreter does its modules. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int end = 1;
    while (end < argc && strcmp(argv[end], "--") != 0)
        end++;
    for (int i = 1; i < end; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        int (*run)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "main") : NULL;
        if (!run)
            fprintf(stderr, "%s\n", dlerror());
        if (!run || run(argc - end, argv + end))
            return 1;
    }
    return 0;
}
