#include "summary/description.h"

#include "common/text.h"

struct absence_texts {
    const char *what, *state, *reason;
};

static void serialize_exits(struct codec codec, struct command_exits *exits)
{
    uint32_t *const fields[] = {&exits->count, &exits->failures, &exits->rank,
                                (uint32_t *)&exits->status, (uint32_t *)&exits->signal};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t number = *fields[i];
        codec_number(codec, &number);
        *fields[i] = (uint32_t)number;
    }
}

void description_serialize(struct codec codec, struct description *description)
{
    codec_text(codec, &description->key);
    codec_text(codec, &description->host);
    codec_text(codec, &description->command);
    codec_text(codec, &description->cpu_name);
    codec_text(codec, &description->mpi_library);

    codec_number(codec, &description->job_nodes);
    codec_number(codec, &description->launched);
    codec_number(codec, &description->ranks);
    codec_number(codec, &description->missed_deadlines);

    codec_flag(codec, &description->has_period);
    codec_flag(codec, &description->has_foreign_trace);
    codec_flag(codec, &description->partial);
    codec_flag(codec, &description->reduced);
    codec_flag(codec, &description->running);
    serialize_exits(codec, &description->exits);
    node_times_serialize(codec, &description->times);
}

static void serialize_absence(struct codec codec, struct absence_texts *absence)
{
    codec_text(codec, &absence->what);
    codec_text(codec, &absence->state);
    codec_text(codec, &absence->reason);
}

void description_write_notes(struct codec codec, const struct model *model)
{
    for (size_t i = 0; i < model->warning_count; i++) {
        const char *text = model->warnings[i];
        codec_write_item(codec);
        codec_text(codec, &text);
    }
    codec_end_list(codec);

    for (size_t i = 0; i < model->absence_count; i++) {
        const struct absence *const absence = &model->absences[i];
        codec_write_item(codec);
        serialize_absence(codec,
                          &(struct absence_texts){absence->what, absence->state, absence->reason});
    }
    codec_end_list(codec);
}

void description_read_notes(struct codec codec, struct model *model, uint32_t node)
{
    while (codec_read_item(codec)) {
        const char *text = NULL;
        codec_text(codec, &text);
        if (text)
            model_warn(model, "%s", text);
    }

    while (codec_read_item(codec)) {
        struct absence_texts texts = {0};
        serialize_absence(codec, &texts);
        if (node != NONE && texts.what && texts.state && texts.reason)
            *APPEND(model->absences, model->absence_count) = (struct absence){
                node, text_utf8(texts.what), text_utf8(texts.state), text_utf8(texts.reason)};
    }
}
