/* Scopes, and the recording of their operations. */
#include "api/scope.h"

#include "api/op_table.h"
#include "cpu/cpu.h"
#include "exec/cache.h"

static void drop_status(void *recording) {
    fx_status_free(((fx_recording *)recording)->status);
}

static void *start(fx_graph *graph, void *unused) {
    fx_arena *arena = &graph->arena;
    fx_recording *recording = FX_NEW(arena, fx_recording, 1);
    *recording =
        (fx_recording){fx_builder_new(graph, &fx_cpu, FX_ASSUMING), .root = {.open = true}, .block = &recording->root};
    fx_arena_own(arena, drop_status, recording);
    return fx_arena_copy(arena, &(fx_scope){recording, ""}, sizeof(fx_scope));
}

fx_scope *fx_scope_new(void) {
    fx_graph *graph;
    void *root = NULL;
    fx_status_free(fx_fill_graph(NULL, start, NULL, &graph, &root));
    return root;
}

void fx_scope_free(fx_scope *root) {
    if (root)
        fx_graph_free(root->recording->shown->graph);
}

fx_status fx_scope_status(const fx_scope *scope) {
    return scope ? fx_status_copy(scope->recording->status) : fx_out_of_memory();
}

fx_status fx_scope_recover(fx_scope *scope) {
    if (!scope)
        return fx_out_of_memory();
    fx_status status = scope->recording->status;
    scope->recording->status = FX_OK;
    return status;
}

typedef struct {
    fx_scope *scope;
    void (*body)(fx_scope *, void *);
    void *context;
} attempt;

static void run_attempt(void *context) {
    const attempt *work = context;
    work->body(work->scope, work->context);
}

bool fx_scope_try(fx_scope *scope, void (*body)(fx_scope *, void *), void *context) {
    if (!scope || scope->recording->status)
        return false;
    fx_recording *recording = scope->recording;
    fx_builder *b = recording->shown;
    const fx_scope_block *block = recording->block;
    const fx_mark mark = fx_builder_mark(b);
    fx_status status = fx_guard(run_attempt, &(attempt){scope, body, context});
    b->origin = mark.origin;
    if (!status)
        return true;
    recording->status = status;
    fx_builder_roll_back(b, mark);
    for (; recording->block != block; recording->block = recording->block->parent)
        recording->block->open = false;
    return false;
}

void fx_expect_visible(const fx_recording *recording, const fx_output *value) {
    if (!value || value->operation->recording != recording)
        fx_build_fail(recording->shown, FX_INVALID_ARGUMENT, "%s",
                      value ? "a value belongs to another scope" : "a value is missing");
    if (!value->block->open)
        fx_build_fail(recording->shown, FX_INVALID_ARGUMENT,
                      "'%s' was made inside a branch or loop, which must return it for it to be used outside",
                      value->operation->origin.name);
}

typedef struct {
    const char *prefix, *name;
    size_t count;
    fx_output *const *values;
    bool effects;
    fx_scope *derived;
} deriving;

static void derive(fx_scope *scope, void *context) {
    deriving *work = context;
    const fx_recording *recording = scope->recording;
    fx_arena *arena = recording->shown->arena;
    fx_scope derived = {scope->recording,
                        work->prefix ? fx_arena_format(arena, "%s%s/", scope->prefix, work->prefix) : scope->prefix,
                        work->name     ? fx_arena_format(arena, "%s", work->name)
                        : work->prefix ? NULL
                                       : scope->name};
    for (int i = 0; i < scope->after.count; i++)
        FX_PUSH(arena, derived.after, scope->after.items[i]);
    for (size_t i = 0; i < work->count; i++) {
        fx_expect_visible(recording, work->values[i]);
        FX_PUSH(arena, derived.after, work->values[i]->operation);
    }
    for (int i = 0; work->effects && i < recording->root.operations.count; i++)
        if (recording->root.operations.items[i]->effect)
            FX_PUSH(arena, derived.after, recording->root.operations.items[i]);
    work->derived = fx_arena_copy(arena, &derived, sizeof derived);
}

/* After a failure the scope itself serves, so that the error can still be asked of the result. */
static fx_scope *derived_from(fx_scope *scope, deriving work) {
    return fx_scope_try(scope, derive, &work) ? work.derived : scope;
}

fx_scope *fx_scope_sub(fx_scope *scope, const char *name) {
    return derived_from(scope, (deriving){.prefix = name});
}

fx_scope *fx_scope_named(fx_scope *scope, const char *name) {
    return derived_from(scope, (deriving){.name = name});
}

fx_scope *fx_scope_after(fx_scope *scope, size_t count, fx_output *const *values) {
    return derived_from(scope, (deriving){.count = count, .values = values});
}

fx_scope *fx_scope_after_effects(fx_scope *scope) {
    return derived_from(scope, (deriving){.effects = true});
}

static const fx_source_line *copy_line(fx_arena *arena, const fx_source_line *source) {
    if (!source || !source->file)
        return NULL;
    const fx_source_line copy = {fx_arena_string(arena, source->file, strlen(source->file)), source->line,
                                 source->text ? fx_arena_string(arena, source->text, strlen(source->text)) : NULL};
    return fx_arena_copy(arena, &copy, sizeof copy);
}

static void set_line(fx_scope *scope, void *source) {
    scope->recording->line = copy_line(scope->recording->shown->arena, source);
}

void fx_scope_set_line(fx_scope *scope, const char *file, int line, const char *text) {
    fx_scope_try(scope, set_line, &(fx_source_line){file, line, text});
}

static const char *unique_name(const fx_scope *scope, const char *op) {
    fx_recording *recording = scope->recording;
    fx_arena *arena = recording->shown->arena;
    const char *wanted = fx_arena_format(arena, "%s%s", scope->prefix, scope->name ? scope->name : op), *name = wanted;
    int *uses = fx_table_named(&recording->names, wanted);
    while (uses && fx_table_named(&recording->names, name))
        name = fx_arena_format(arena, "%s_%d", wanted, ++*uses);
    fx_table_name(arena, &recording->names, name, FX_NEW(arena, int, 1));
    return name;
}

fx_values fx_only(fx_builder *b, fx_value *value) {
    return (fx_values){fx_arena_copy(b->arena, &value, sizeof(fx_value *)), 1, 1};
}

fx_output *fx_new_output(fx_operation *operation, fx_value *value) {
    fx_recording *recording = operation->recording;
    fx_output output = {operation, recording->block, recording->values.count};
    FX_PUSH(recording->shown->arena, recording->values, value);
    return fx_arena_copy(recording->shown->arena, &output, sizeof output);
}

static void add_entries(const fx_replay *replay, const fx_operation *operation, const fx_origin *origin) {
    fx_builder *b = replay->builder;
    fx_operands *operands = FX_NEW(b->arena, fx_operands, 1);
    for (int i = 0; i < operation->inputs.count; i++)
        if (operation->inputs.items[i] && replay->entries[operation->inputs.items[i]->id])
            FX_PUSH(b->arena, operands->list, replay->entries[operation->inputs.items[i]->id]);
    for (int i = 0; i < operation->outputs.count; i++) {
        const int id = operation->outputs.items[i]->id;
        const fx_report_entry entry = {origin,
                                       .output = i,
                                       .outermost = true,
                                       .value = replay->values[id],
                                       .region = b->region,
                                       .shape = fx_shape_resolve(&replay->values[id]->shape),
                                       .operands = operands};
        FX_PUSH(b->arena, replay->report->entries, replay->entries[id] = fx_arena_copy(b->arena, &entry, sizeof entry));
    }
}

fx_values fx_replay_operation(const fx_replay *replay, const fx_operation *operation) {
    fx_builder *b = replay->builder;
    fx_value **inputs = FX_NEW(b->arena, fx_value *, operation->inputs.count);
    for (int i = 0; i < operation->inputs.count; i++)
        inputs[i] = operation->inputs.items[i] ? replay->values[operation->inputs.items[i]->id] : NULL;
    fx_origin origin = {fx_arena_format(b->arena, "%s", operation->origin.op),
                        fx_arena_format(b->arena, "%s", operation->origin.name),
                        operation->origin.source ? copy_line(b->arena, operation->origin.source) : b->origin->source};
    const fx_origin *outer = b->origin, *own = fx_arena_copy(b->arena, &origin, sizeof origin);
    b->origin = own;
    fx_values outputs = operation->control
                            ? operation->control(replay, operation, inputs)
                            : operation->recipe(b, operation->attributes, operation->inputs.count, inputs);
    for (int i = 0; i < operation->outputs.count; i++)
        fx_replay_give(replay, operation->outputs.items[i], outputs.items[i]);
    if (replay->report)
        add_entries(replay, operation, own);
    b->origin = outer;
    return outputs;
}

static void note_effect(fx_node *node, void *found) {
    *(bool *)found |= node->effect;
}

typedef struct {
    const fx_operation *model;
    size_t required, count;
    fx_output *const *inputs;
    void (*prepare)(fx_scope *, fx_operation *, void *);
    void *context;
    fx_operation *operation;
} recording_work;

static void record(fx_scope *scope, void *context) {
    recording_work *work = context;
    fx_recording *recording = scope->recording;
    fx_builder *b = recording->shown;
    fx_operation *operation = fx_arena_copy(b->arena, work->model, sizeof *operation);
    operation->recording = recording;
    operation->origin.name = unique_name(scope, operation->origin.op);
    operation->origin.source = recording->line;
    operation->after = scope->after;
    operation->id = recording->operation_count++;
    work->operation = operation;
    for (size_t i = 0; i < work->count; i++) {
        if (work->inputs[i] || i < work->required)
            fx_expect_visible(recording, work->inputs[i]);
        FX_PUSH(b->arena, operation->inputs, work->inputs[i]);
    }
    b->origin = &operation->origin;
    if (work->prepare)
        work->prepare(scope, operation, work->context);

    int before = b->region->nodes.count;
    fx_values outputs = fx_replay_operation(&(fx_replay){b, recording->values.items}, operation);
    for (int i = 0; i < outputs.count; i++) {
        if (outputs.items[i]->unreachable)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "%s", fx_problem_of(outputs.items[i]));
        FX_PUSH(b->arena, operation->outputs, fx_new_output(operation, outputs.items[i]));
    }
    fx_region added = {.nodes = {b->region->nodes.count > before ? b->region->nodes.items + before : NULL,
                                 b->region->nodes.count - before}};
    fx_region_walk(&added, note_effect, &operation->effect);
    FX_PUSH(b->arena, recording->block->operations, operation);
}

fx_operation *fx_record_with(fx_scope *scope, const fx_operation *model, size_t required, size_t count,
                             fx_output *const *inputs, void (*prepare)(fx_scope *, fx_operation *, void *),
                             void *context) {
    recording_work work = {model, required, count, inputs, prepare, context};
    if (fx_scope_try(scope, record, &work))
        return work.operation;
    if (work.operation)
        scope->recording->status =
            fx_failure_of_op(scope->recording->status, model->origin.op, work.operation->origin.name);
    return NULL;
}

static void copy_attributes(fx_scope *scope, fx_operation *operation, void *size) {
    operation->attributes = fx_arena_copy(scope->recording->shown->arena, operation->attributes, *(const size_t *)size);
}

fx_operation *fx_record(fx_scope *scope, const char *op, fx_recipe recipe, const void *attributes, size_t size,
                        size_t required, size_t count, fx_output *const *inputs) {
    fx_operation model = {.origin = {op}, .recipe = recipe, .attributes = attributes};
    return fx_record_with(scope, &model, required, count, inputs, size ? copy_attributes : NULL, &size);
}
