/* Finds the maps that an fx_finish can do: those of one float32 tensor and constants that vary by channel at most. */
#pragma once

#include "cpu/kernel/convolution_loops.h"
#include "pass/rewrite.h"

/* The one tensor that a map, and the maps that only it uses, are a function of. NULL unless nothing else uses that
 * tensor, it has the map's shape and a known number of channels, and the constants suit those. */
fx_value *fx_source_of_maps(const fx_node *map);

/* The same for the map alone. */
fx_value *fx_source_of_map(const fx_node *map);

/* Makes a finish also do what the map does to its source. False, with no change, if it cannot. */
bool fx_extend_finish(fx_arena *arena, fx_finish *finish, const fx_node *map, const fx_value *source);
