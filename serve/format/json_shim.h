/* RapidJSON's reader and C++'s conversions of numbers, for C. Nothing here allocates, throws or refuses. */
#pragma once

#include "json.h"

enum { MOST_NUMBER_BYTES = 32 };

/* `nodes` must have room for all that the text could hold. */
bool fill_nodes(char *text, size_t size, json_node *nodes, json_fault *fault);

/* Each writes the fewest digits that read back as the same number, and returns their end. */
char *spell_float32(char *room, float value);
char *spell_float64(char *room, double value);
char *spell_int64(char *room, int64_t value);
char *spell_uint64(char *room, uint64_t value);
