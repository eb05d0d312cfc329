#include "analysis/waits/teams.h"

#include <stdlib.h>

#include "analysis/waits/address_map.h"

struct teams {
    const struct model *model;
    const struct mail *mail;
    struct map processes;   /* the first row of each, by application and task */
    uint32_t *job_groups;   /* for each such row */
    struct map positions;   /* by group and task */
    struct team of_group[]; /* each is filled at its first use */
};

static uint32_t find_process(const struct teams *teams, uint32_t application, uint32_t task)
{
    return index_find(&teams->processes, pair_key(application, task));
}

static void find_job_groups(struct teams *teams)
{
    const struct group *const groups = teams->model->groups;
    for (uint32_t index = 0; index < teams->model->group_count; index++) {
        for (size_t i = 0; i < groups[index].size; i++) {
            const uint32_t row =
                find_process(teams, groups[index].application, groups[index].tasks[i]);
            if (row == NONE)
                continue;

            const uint32_t largest = teams->job_groups[row];
            if (largest == NONE || groups[largest].size < groups[index].size)
                teams->job_groups[row] = index;
        }
    }
}

struct teams *teams_create(const struct model *model, const struct mail *mail)
{
    struct teams *const teams =
        xcalloc(1, sizeof *teams + model->group_count * sizeof *teams->of_group);
    teams->model = model;
    teams->mail = mail;
    teams->job_groups = xcalloc(model->row_count, sizeof *teams->job_groups);

    for (uint32_t i = 0; i < model->row_count; i++) {
        const struct row *const row = &model->rows[i];
        teams->job_groups[i] = NONE;
        if (find_process(teams, row->application, row->task) == NONE)
            index_put(&teams->processes, pair_key(row->application, row->task), i);
    }

    find_job_groups(teams);
    return teams;
}

void teams_destroy(struct teams *teams)
{
    for (size_t i = 0; i < teams->model->group_count; i++)
        free(teams->of_group[i].workers);
    map_clear(&teams->processes);
    map_clear(&teams->positions);
    free(teams->job_groups);
    free(teams);
}

const struct team *teams_find(struct teams *teams, uint32_t group)
{
    struct team *const team = &teams->of_group[group];
    if (team->size)
        return team;

    const struct group *const members = &teams->model->groups[group];
    bool *const has_member = xcalloc(teams->mail->workers->size, sizeof *has_member);
    for (size_t i = 0; i < members->size; i++) {
        const uint32_t row = find_process(teams, members->application, members->tasks[i]);
        if (row == NONE)
            continue;

        team->size++;
        if (mail_is_own_row(teams->mail, row))
            index_put(&teams->positions, pair_key(group, members->tasks[i]), team->own_size++);

        const uint32_t worker = teams->mail->worker_of_row[row];
        if (!has_member[worker])
            *APPEND(team->workers, team->worker_count) = worker;
        has_member[worker] = true;
    }

    free(has_member);
    return team;
}

uint32_t teams_position(struct teams *teams, uint32_t group, uint32_t row)
{
    const struct row *const thread = &teams->model->rows[row];
    if (thread->application != teams->model->groups[group].application)
        return NONE;

    teams_find(teams, group);
    return index_find(&teams->positions, pair_key(group, thread->task));
}

uint32_t teams_job_group(const struct teams *teams, uint32_t row)
{
    const struct row *const thread = &teams->model->rows[row];
    return teams->job_groups[find_process(teams, thread->application, thread->task)];
}
