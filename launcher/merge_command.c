#include "launcher/merge_command.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/home.h"
#include "common/text.h"

/* Appends `before` as it is, and then the word quoted for a shell. */
static void add_text(struct merge_command *command, const char *before, const char *word)
{
    char *old = command->text;
    char *quoted = text_shell_word(word);
    command->text = old ? xprintf("%s%s%s", old, before, quoted) : xstrdup(quoted);
    free(quoted);
    free(old);
}

static void add_word(struct merge_command *command, const char *word)
{
    words_add(&command->argv, "%s", word);
    add_text(command, " ", word);
}

/* Takes the word. */
static void add_made_word(struct merge_command *command, char *word)
{
    add_word(command, word);
    free(word);
}

/* The merger of the library's own installation, or else the one on PATH. */
static char *find_mpi2prv(const char *library)
{
    char *folder = xprintf("%.*s../bin", (int)(basename(library) - library), library);
    char resolved[PATH_MAX];
    char *program = realpath(folder, resolved) ? xprintf("%s/mpi2prv", resolved) : NULL;
    free(folder);

    if (program && !access(program, R_OK))
        return program;
    free(program);
    return xstrdup("mpi2prv");
}

/* `pattern` must have space for twice the text. */
static void escape_for_glob(char *pattern, const char *text)
{
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            *pattern++ = '\\';
        *pattern++ = *text;
    }
    *pattern = '\0';
}

/* The text keeps the pattern, because it may be printed before the files exist. */
static void add_each_mpit(struct merge_command *command, const struct extrae_files *extrae)
{
    add_text(command, " ", extrae->final_directory);
    add_text(command, "/set-*/", extrae->prefix);
    add_text(command, "@*", ".mpit");

    char folder[2 * sizeof extrae->final_directory], prefix[2 * sizeof extrae->prefix];
    escape_for_glob(folder, extrae->final_directory);
    escape_for_glob(prefix, extrae->prefix);
    char *pattern = xprintf("%s/set-*/%s@*.mpit", folder, prefix);

    glob_t files = {0};
    glob(pattern, GLOB_NOCHECK, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        words_add(&command->argv, "%s", files.gl_pathv[i]);
    globfree(&files);
    free(pattern);
}

struct merge_command merge_command_for_extrae(const struct run_info *run)
{
    const struct extrae_files *extrae = &run->extrae;
    struct merge_command command = {.log = xprintf("%s/extrae/mpi2prv.log", run->directory)};
    add_made_word(&command, find_mpi2prv(extrae->library));

    /* mpi2prv cannot read its list of files if their paths have blanks. */
    if (strpbrk(extrae->final_directory, " \t\n")) {
        add_each_mpit(&command, extrae);
    } else {
        add_word(&command, "-f");
        add_made_word(&command, xprintf("%s/%s.mpits", extrae->final_directory, extrae->prefix));
    }

    add_word(&command, "-o");
    add_made_word(&command, xprintf("%s/" EXTRAE_TRACE, run->directory));
    for (const char *word = run->mpi2prv_options; *word; word += strlen(word) + 1)
        add_word(&command, word);

    add_text(&command, " >", command.log);
    add_text(&command, " 2>&", "1");
    return command;
}

struct merge_command merge_command_for_run(const struct run_info *run, enum merge_action action)
{
    char program[PATH_MAX];
    struct error ignored;
    const bool installed = !home_find(program, "bin/uncover-merge", &ignored);

    struct merge_command command = {0};
    add_word(&command, installed ? program : "uncover-merge");
    if (action == ACTION_TOTALS)
        add_word(&command, "--totals");
    add_word(&command, run->directory);
    return command;
}

struct merge_command merge_command_for_answers(const struct run_info *run, bool from_summary)
{
    char program[PATH_MAX];
    struct error ignored;
    const bool installed = !home_find(program, "bin/uncover-report", &ignored);

    struct merge_command command = {0};
    add_word(&command, installed ? program : "uncover-report");
    add_word(&command, "--brief");
    if (from_summary)
        add_word(&command, "--summary");
    add_word(&command, run->directory);
    return command;
}

void merge_command_free(struct merge_command *command)
{
    words_free(&command->argv);
    free(command->log);
    free(command->text);
}

char *merge_command_advice(const struct run_info *run, const char *why)
{
    struct merge_command extrae = {0};
    if (run->extrae.library[0])
        extrae = merge_command_for_extrae(run);
    struct merge_command ours = merge_command_for_run(run, ACTION_MERGE);

    char *advice = extrae.text ? xprintf("%s; to merge, run: %s; %s", why, extrae.text, ours.text)
                               : xprintf("%s; to merge, run: %s", why, ours.text);
    merge_command_free(&ours);
    merge_command_free(&extrae);
    return advice;
}
