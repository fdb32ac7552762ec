/* Runs records together, and writes each one's outputs as a line of JSON. */
#pragma once

#include "record.h"

typedef struct batch_plan batch_plan;

/* `asked_size` is that of --batch-size, or 0. */
batch_plan *plan_batches(const opened *way, size_t asked_size);

/* Whether a batch of so many records, which took so many bytes of their file, takes no more. */
bool is_full(const batch_plan *plan, size_t count, size_t bytes);

bool can_join(const batch_plan *plan, const record *first, const record *next);

/* Appends a line for each record, and returns true; or appends nothing. Then *status is the model's failure, or else
 * the workspace has one. */
bool run_batch(workspace *space, const batch_plan *plan, size_t count, const record *records, byte_buffer *lines,
               fx_status *status);
