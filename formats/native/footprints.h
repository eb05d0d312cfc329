/* Keeps a node's "footprint" facts while its file is scanned, and gives those that stand for ranks
 * to the model. */
#pragma once

#include "common/json_field.h"
#include "common/parcel.h"
#include "timeline/model.h"

/* A zeroed one is empty. */
struct footprints {
    struct footprint_entry *entries;
    size_t count;
    struct map indexes;
};

/* `process` is the scan's index of the traced process that the fact is about, or NONE for a
 * launcher's command. A later fact replaces an earlier one. */
void footprints_take(struct footprints *footprints, const json_t *fact, uint32_t process);

/* Adds those of the traced processes, or if there are none, those of the commands. The two arrays
 * are struct tasks's. */
void footprints_add_to_model(const struct footprints *footprints, const uint32_t *task_of,
                             const uint32_t *job_of, uint32_t node, struct model *model);

/* The indexes of the unpacked ones' processes grow by `first_process`. */
void footprints_pack(const struct footprints *footprints, struct parcel *parcel);
struct footprints footprints_unpack(struct parcel *parcel, uint32_t first_process);

void footprints_clear(struct footprints *footprints);
