/* The stack traces that a SavedModel records for its nodes, if it is saved with `save_debug_info`. */
#pragma once

#include "base/table.h"

/* Fills `lines` with an fx_source_line for each "node@function" whose stack has a frame outside Python's libraries: the
 * innermost one. They live in the arena. What makes no sense is left out. */
fx_status fx_read_source_lines(fx_arena *arena, const void *data, size_t size, fx_table *lines);
