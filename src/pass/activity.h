/* Which values a gradient passes through: those that depend on a source, and that a result depends on. */
#pragma once

#include "graph/builder.h"

typedef struct fx_activity {
    int count;          /* of the graph's values when it was found */
    uint8_t *marks;     /* by value id */
    fx_table variables; /* the source that stands for each */
} fx_activity;

/* A source that reads a variable stands for all of its reads. May raise. */
fx_activity fx_find_activity(fx_builder *b, fx_values results, fx_values sources);

bool fx_is_active(const fx_activity *activity, const fx_value *value);

/* The source that gets the gradient of a node's output, if that reads its variable; else NULL. */
fx_value *fx_source_of_read(const fx_activity *activity, const fx_node *node);
