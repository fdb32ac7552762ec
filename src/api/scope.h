/* A scope records how each of its operations is built, so that it can build them more than once: at once into a graph
 * for people, whose formulas may rest on assumptions, and later into a strict graph for each thing that is compiled. */
#pragma once

#include <flexor/scope.h>

#include "report/report.h"

typedef FX_VECTOR(fx_output *) fx_outputs;
typedef FX_VECTOR(fx_operation *) fx_operations;

/* Builds an operation and returns its outputs. An input is NULL where none was given. It may raise, and must give
 * as many outputs every time. */
typedef fx_values (*fx_recipe)(fx_builder *b, const void *attributes, int count, fx_value *const *inputs);

/* The whole of a scope, or a part of a branch or loop. */
typedef struct fx_scope_block {
    struct fx_scope_block *parent;
    fx_operations operations;
    fx_outputs parameters, results;
    bool open, yielded;
} fx_scope_block;

/* One building of the operations. */
typedef struct fx_replay {
    fx_builder *builder;
    fx_value **values;         /* by each output's id */
    fx_report *report;         /* which gets an entry for each output, or NULL */
    fx_report_entry **entries; /* with a report; by each output's id */
} fx_replay;

struct fx_output {
    fx_operation *operation;
    const fx_scope_block *block;
    int id;
    bool watched; /* it is the source of a gradient */
};

struct fx_operation {
    struct fx_recording *recording;
    fx_origin origin;
    fx_recipe recipe;
    const void *attributes;
    /* In place of a recipe, for a branch or loop. */
    fx_values (*control)(const fx_replay *replay, const fx_operation *operation, fx_value *const *inputs);
    fx_scope_block *parts[2];
    fx_outputs inputs, outputs;
    fx_operations after;
    int id;
    bool effect;
};

typedef struct fx_recording {
    fx_builder *shown; /* whose arena holds all of this */
    fx_values values;  /* in that graph, by each output's id */
    fx_scope_block root, *block;
    fx_table names;
    int operation_count;
    const fx_source_line *line; /* of the operations to come */
    fx_status status;
} fx_recording;

struct fx_scope {
    fx_recording *recording;
    const char *prefix, *name;
    fx_operations after;
};

/* Adds an operation. `size` bytes of attributes are copied; with a size of 0 the pointer itself is kept. An input may
 * be NULL only past the first `required`. Like all that takes a scope, it keeps a failure there and returns NULL. */
fx_operation *fx_record(fx_scope *scope, const char *op, fx_recipe recipe, const void *attributes, size_t size,
                        size_t required, size_t count, fx_output *const *inputs);

/* Runs body under a guard, unless the scope has failed. Returns whether it succeeded. */
bool fx_scope_try(fx_scope *scope, void (*body)(fx_scope *scope, void *context), void *context);

/* For recipes. */
fx_values fx_only(fx_builder *b, fx_value *value);

/* A new strict graph with what the outputs and the scope's control dependencies need, not yet marked. Its parameters
 * are the inputs, and its results the outputs. It refers to nothing of the scope's. */
fx_status fx_scope_graph(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                         fx_output *const *outputs, fx_graph **graph);

/* The same in the form that a report reads, and marked. With `report`, it also makes one, which is not yet finished. */
fx_status fx_scope_graph_for_people(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                                    fx_output *const *outputs, fx_graph **graph, fx_report **report);

/* ---- For branches, loops and compiling. All of these may raise. ---- */

/* fx_record for an operation with parts, which `prepare` records once the operation has its name and inputs. */
fx_operation *fx_record_with(fx_scope *scope, const fx_operation *model, size_t required, size_t count,
                             fx_output *const *inputs,
                             void (*prepare)(fx_scope *scope, fx_operation *operation, void *context), void *context);

fx_output *fx_new_output(fx_operation *operation, fx_value *value);

/* Raises unless the value belongs to the recording, and can be used where it now adds operations. */
void fx_expect_visible(const fx_recording *recording, const fx_output *value);

fx_values fx_replay_operation(const fx_replay *replay, const fx_operation *operation);

/* Sets what an output is in this building. */
void fx_replay_give(const fx_replay *replay, const fx_output *output, fx_value *value);
