/* A survey for people and their scripts, as the dry run and uncover-info both show it. */
#include <stdlib.h>
#include <string.h>

#include "collector/survey.h"
#include "common/text.h"

json_t *survey_machine_json(const struct survey *survey)
{
    static const char *const origins[] = {"this node", "saved", "topology only"};
    const struct machine *machine = survey->machine;
    json_t *families = json_array();
    for (size_t i = 0; i < COUNT_OF(survey->families); i++)
        if (survey->families[i])
            json_array_append_new(families, json_string(survey->families[i]->name));
    char *host = text_line(machine->host);
    json_t *json = json_pack("{ss ss ss ss sb so}", "origin", origins[machine->origin], "host",
                             host, "cpu", machine->cpu, "cpu_name", machine->cpu_name, "virtual",
                             machine->virtual, "families", families);
    free(host);
    return json;
}

json_t *survey_absences_json(const struct survey *survey)
{
    json_t *list = json_array();
    for (size_t i = 0; i < survey->absence_count; i++) {
        const struct absence *absence = &survey->absences[i];
        json_array_append_new(list, json_pack("{ss ss ss}", "what", topic_names[absence->topic],
                                              "state", absence_state_names[absence->state],
                                              "reason", absence->reason));
    }
    return list;
}

static void print_line(const char *text, FILE *out)
{
    char *line = text_line(text);
    fputs(line, out);
    free(line);
}

void survey_print_machine(const struct survey *survey, FILE *out)
{
    const struct machine *machine = survey->machine;
    uint32_t cores = 0;
    for (size_t i = 0; i < machine->socket_count; i++)
        cores += machine->sockets[i].cores;
    fputs("Machine: ", out);
    print_line(machine->host[0] ? machine->host : "a node", out);
    fputs(machine->origin == MACHINE_LIVE ? " (this node" : " (from ", out);
    print_line(machine->origin == MACHINE_LIVE ? "" : survey->settings->machine_path, out);
    fprintf(out, "), %zu socket%s, %u core%s%s%s\n", machine->socket_count,
            machine->socket_count > 1 ? "s" : "", cores, cores > 1 ? "s" : "",
            machine->cpu_name[0] ? ", " : "", machine->cpu_name);
    for (size_t i = 0; i < COUNT_OF(survey->families); i++) {
        if (!survey->families[i])
            continue;
        fputs("Memory controllers: ", out);
        print_line(survey->families[i]->title, out);
        fputc('\n', out);
    }
    if (machine->origin == MACHINE_TOPOLOGY_ONLY)
        fprintf(out,
                "Memory controllers: not in the file; %d channels are assumed on each socket\n",
                ASSUMED_CHANNELS);
}

static bool is_first_with_caveat(const struct survey *survey, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (survey->counters[i].caveat == survey->counters[index].caveat)
            return false;
    return survey->counters[index].caveat != NULL;
}

void survey_print_limits(const struct survey *survey, FILE *out)
{
    const char *gap = "\n";
    for (size_t i = 0; i < survey->counter_count; i++) {
        if (is_first_with_caveat(survey, i)) {
            fprintf(out, "%sCaveat: %s\n", gap, survey->counters[i].caveat);
            gap = "";
        }
    }
    for (size_t i = 0; i < survey->absence_count; i++, gap = "") {
        const struct absence *absence = &survey->absences[i];
        fprintf(out, "%sMissing %s counters (%s): %s\n", gap, topic_names[absence->topic],
                absence_state_names[absence->state], absence->reason);
    }
    if (survey->stand_ins)
        fputs("No bandwidth is measured. CPU time and page allocations are sampled instead.\n",
              out);
}
