#include "launcher/extrae.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/text.h"
#include "config/document.h"

/* Takes the path. Only its folder is resolved: the library's own name tells what it traces. */
static bool resolve(char *path, char library[PATH_MAX])
{
    const bool readable = !access(path, R_OK);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    char *folder = readable ? realpath(*path ? path : "/", NULL) : NULL;
    if (folder)
        snprintf(library, PATH_MAX, "%s/%s", folder, slash + 1);
    const bool found = folder;
    free(folder);
    free(path);
    return found;
}

int extrae_find(const struct settings *settings, char library[PATH_MAX], struct error *error)
{
    static const char *const homes[] = {"EXTRAE_HOME", "EBROOTEXTRAE"};
    static const char *const folders[] = {"lib", "lib64"};
    const char *name = settings->tracer_library;
    if (strchr(name, '/'))
        return resolve(xstrdup(name), library)
                   ? 0
                   : error_set(error, "the tracing library %s is not there", name);
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        const char *home = getenv(homes[i]);
        for (size_t j = 0; home && *home && j < COUNT_OF(folders); j++)
            if (resolve(xprintf("%s/%s/%s", home, folders[j], name), library))
                return 0;
    }
    if (resolve(xprintf("./%s", name), library))
        return 0;
    return error_set(error,
                     "cannot find the tracing library %s under EXTRAE_HOME or EBROOTEXTRAE: load "
                     "Extrae's module, give the library's path, or leave it out to use the "
                     "built-in tracer",
                     name);
}

/* Takes the path. */
static char *make_absolute(char *path)
{
    char *base = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (!base)
        return path;
    char *absolute = xprintf("%s/%s", base, path);
    free(base);
    free(path);
    return absolute;
}

/* Jobs that share a final-directory must not overwrite each other's files. */
static char *storage_of(const struct settings *settings, const struct rundir *dir)
{
    if (!settings->final_directory)
        return xprintf("%s/extrae", dir->path);
    return make_absolute(xprintf("%s/%s", settings->final_directory, dir->name));
}

int extrae_prepare(const struct settings *settings, const struct rundir *dir,
                   struct room_extrae *extrae, struct error *error)
{
    char *storage = storage_of(settings, dir), *folder = xprintf("%s/extrae", dir->path);
    /* Every node writes the same file, while the ranks of others may be reading it. */
    char *draft = xprintf("%s/.%s.xml", folder, dir->node);
    snprintf(extrae->config, sizeof extrae->config, "%s/extrae.xml", folder);
    snprintf(extrae->prefix, sizeof extrae->prefix, "%s",
             settings->trace_prefix ? settings->trace_prefix : "TRACE");
    snprintf(extrae->final_directory, PATH_MAX, "%s", storage);
    snprintf(extrae->temporal_directory, PATH_MAX, "%s",
             settings->temporal_directory ? settings->temporal_directory : storage);
    int result = 0;
    if (folder_make(folder, error) || folder_make(storage, error) ||
        folder_make(extrae->temporal_directory, error) ||
        settings_write_for_extrae(settings, storage, draft, error))
        result = -1;
    else if (link(draft, extrae->config) && access(extrae->config, F_OK) &&
             rename(draft, extrae->config))
        result = error_set(error, "cannot write %s: %m", extrae->config);
    unlink(draft);
    free(draft);
    free(folder);
    free(storage);
    return result;
}

/* The merger of the library's own installation, or else the one on PATH. */
static char *find_merger(const char *library)
{
    char *beside = xprintf("%.*s/../bin/mpi2prv", (int)(strrchr(library, '/') - library), library);
    char *merger = xcalloc(PATH_MAX, 1);
    if (!resolve(beside, merger))
        snprintf(merger, PATH_MAX, "mpi2prv");
    return merger;
}

/* Takes the text. */
static char *quote(char *text)
{
    char *word = text_shell_word(text);
    free(text);
    return word;
}

/* Attributes of <merge>. An option stands for one word, or else takes the value. */
static const struct merge_option {
    const char *attribute, *word, *option;
} merge_options[] = {{"synchronization", "task", "-syn-by-task"},
                     {"synchronization", "node", "-syn-by-node"},
                     {"synchronization", "no", "-no-syn"},
                     {"max-memory", NULL, "-maxmem"},
                     {"binary", NULL, "-e"},
                     {"joint-states", "no", "-split-states"},
                     {"keep-mpits", "no", "-no-keep-mpits"},
                     {"sort-addresses", "yes", "-sort-addresses"},
                     {"translate-addresses", "no", "-no-translate-addresses"},
                     {"translate-data-addresses", "no", "-no-translate-data-addresses"},
                     {"stop-at-percentage", NULL, "-stop-at-percentage"}};

/* NULL if it is absent or empty. A whole $NAME$ is that variable. */
static char *attribute_value(const xmlNode *node, const char *name)
{
    struct error ignored;
    const xmlAttr *attribute = element_attribute(node, name);
    char *text = attribute ? document_text(attribute->children, &ignored) : NULL;
    const char *value = text;
    if (text && strlen(text) > 2 && text[0] == '$' && text_ends_with(text, "$")) {
        text[strlen(text) - 1] = '\0';
        value = getenv(text + 1);
    }
    char *result = value && *value ? xstrdup(value) : NULL;
    free(text);
    return result;
}

static void print_merge_options(FILE *out, const xmlNode *merge)
{
    for (size_t i = 0; i < COUNT_OF(merge_options); i++) {
        const struct merge_option *option = &merge_options[i];
        char *value = attribute_value(merge, option->attribute);
        if (value && !option->word) {
            /* The command may be run later, in another folder. */
            value = quote(strcmp(option->option, "-e") ? value : make_absolute(value));
            fprintf(out, " %s %s", option->option, value);
        } else if (value && !strcasecmp(value, option->word)) {
            fprintf(out, " %s", option->option);
        }
        free(value);
    }
}

static void print_users_options(FILE *out, const char *config_path)
{
    struct error ignored; /* the settings came from this file */
    xmlDoc *document = config_path ? document_read(config_path, &ignored) : NULL;
    if (!document)
        return;
    for (const xmlNode *node = xmlDocGetRootElement(document)->children; node; node = node->next)
        if (element_is(node, "merge"))
            print_merge_options(out, node);
    xmlFreeDoc(document);
}

/* mpi2prv cannot read its list of files if their paths have blanks, but takes them as arguments. */
static void print_inputs(FILE *out, const struct room_extrae *extrae)
{
    char *folder = text_shell_word(extrae->final_directory);
    char *prefix = text_shell_word(extrae->prefix);
    if (strpbrk(extrae->final_directory, " \t\n"))
        fprintf(out, " %s/set-*/%s@*.mpit", folder, prefix);
    else
        fprintf(out, " -f %s/%s.mpits", folder, prefix);
    free(prefix);
    free(folder);
}

char *extrae_merge_command(const struct settings *settings, const struct rundir *dir,
                           const struct room_extrae *extrae)
{
    char *merger = quote(find_merger(extrae->library));
    char *trace = quote(xprintf("%s/" EXTRAE_TRACE, dir->path));
    char *log = quote(xprintf("%s/extrae/mpi2prv.log", dir->path));
    char *command = NULL;
    size_t length;
    FILE *out = must_have(open_memstream(&command, &length));
    fputs(merger, out);
    print_inputs(out, extrae);
    fprintf(out, " -o %s", trace);
    print_users_options(out, settings->config_path);
    fprintf(out, " >%s 2>&1", log);
    fclose(out);
    free(log);
    free(trace);
    free(merger);
    return command;
}
