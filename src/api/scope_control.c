/* Branches and loops in a scope. Each part is first recorded in a region that is thrown away, so that it is there even
 * if an assumption rules it out. The node itself is then built from the record, as it is for every later graph. */
#include "api/scope.h"
#include "ops/control.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/map.h"
#include "ops/shape.h"

/* ---- Building from the record ---- */

static fx_values replay_part(const fx_replay *replay, const fx_scope_block *part, fx_value *const *parameters) {
    int count = part->results.count;
    fx_values results = {FX_NEW(replay->builder->arena, fx_value *, count), count, count};
    for (int i = 0; i < part->parameters.count; i++)
        fx_replay_give(replay, part->parameters.items[i], parameters[i]);
    for (int i = 0; i < part->operations.count; i++)
        fx_replay_operation(replay, part->operations.items[i]);
    for (int i = 0; i < count; i++)
        results.items[i] = replay->values[part->results.items[i]->id];
    return results;
}

typedef struct {
    const fx_replay *replay;
    const fx_operation *operation;
    fx_value *const *inputs;
    fx_value *steps; /* of a loop over sequences */
} building;

static fx_values build_branch(fx_builder *b, bool taken, void *context) {
    const building *work = context;
    return replay_part(work->replay, work->operation->parts[!taken], work->inputs);
}

static fx_values build_if(const fx_replay *replay, const fx_operation *operation, fx_value *const *inputs) {
    return op_if(replay->builder, inputs[0], build_branch, &(building){replay, operation, inputs});
}

static fx_value *build_condition(fx_builder *b, fx_value **carried, void *context) {
    const building *work = context;
    return replay_part(work->replay, work->operation->parts[1], carried).items[0];
}

static fx_value **build_body(fx_builder *b, fx_value **carried, void *context) {
    const building *work = context;
    return replay_part(work->replay, work->operation->parts[0], carried).items;
}

static fx_values build_while(const fx_replay *replay, const fx_operation *operation, fx_value *const *inputs) {
    int count = operation->inputs.count;
    fx_loop_parts parts = {build_condition, build_body, &(building){replay, operation}};
    return (fx_values){op_while(replay->builder, count, inputs, &parts), count, count};
}

/* A loop over sequences carries the caller's values, a list for each other result, and last its counter. */
typedef struct {
    int carried;
    const fx_type *results; /* as the body was recorded, with numbers for sizes or else FX_DIM_NONE */
} loop_attributes;

static fx_value *has_more(fx_builder *b, fx_value **carried, void *context) {
    const building *work = context;
    return op_less(b, carried[work->operation->parts[0]->results.count], work->steps);
}

static fx_value **build_step(fx_builder *b, fx_value **carried, void *context) {
    const building *work = context;
    const fx_operation *operation = work->operation;
    int own = ((const loop_attributes *)operation->attributes)->carried, results = operation->parts[0]->results.count;
    fx_value *step = carried[results], **parameters = FX_NEW(b->arena, fx_value *, operation->inputs.count);
    for (int i = 0; i < operation->inputs.count; i++)
        parameters[i] = i < own ? carried[i] : op_take(b, work->inputs[i], 0, step);
    fx_values next = replay_part(work->replay, operation->parts[0], parameters);
    for (int i = own; i < results; i++)
        next.items[i] = op_list_set(b, carried[i], step, next.items[i], false);
    FX_PUSH(b->arena, next, op_add(b, step, fx_integer(b, 1)));
    return next.items;
}

static fx_value *hint_for(fx_builder *b, const fx_shape *shape) {
    int64_t sizes[FX_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        sizes[axis] = fx_dim_is_number(shape->dims[axis]) ? shape->dims[axis] : -1;
    return shape->rank < 0 ? fx_integer(b, -1) : fx_integers(b, shape->rank, sizes);
}

static fx_values build_for_each(const fx_replay *replay, const fx_operation *operation, fx_value *const *inputs) {
    fx_builder *b = replay->builder;
    const loop_attributes *loop = operation->attributes;
    int count = operation->inputs.count, results = operation->parts[0]->results.count;
    fx_value **checked = FX_NEW(b->arena, fx_value *, count), **initial = FX_NEW(b->arena, fx_value *, results + 1);
    building work = {replay, operation, checked, op_size(b, inputs[loop->carried], 0)};
    for (int i = loop->carried; i < count; i++) {
        checked[i] = op_ensure_size(b, inputs[i], 0, work.steps);
        if (checked[i]->unreachable)
            return fx_only(b, checked[i]);
    }
    for (int i = 0; i < results; i++)
        initial[i] = i < loop->carried
                         ? inputs[i]
                         : op_list_new(b, loop->results[i].dtype, hint_for(b, &loop->results[i].shape), work.steps);
    initial[results] = fx_integer(b, 0);
    fx_value **outputs = op_while(b, results + 1, initial, &(fx_loop_parts){has_more, build_step, &work});
    fx_output *const *yielded = operation->parts[0]->results.items;
    for (int i = loop->carried; i < results; i++) {
        /* A carried value tells the shape of its own history, even if there are no steps. */
        int source = 0;
        while (source < loop->carried && yielded[source] != yielded[i])
            source++;
        fx_value *hint =
            source < loop->carried ? op_shape(b, outputs[source], FX_INT64) : hint_for(b, &loop->results[i].shape);
        outputs[i] = op_ensure_size(b, op_list_stack(b, outputs[i], loop->results[i].dtype, hint), 0, work.steps);
    }
    return (fx_values){outputs, results, results};
}

/* ---- Recording ---- */

typedef struct {
    size_t count;
    fx_output *const *results;
} yielding;

static void yield(fx_scope *scope, void *context) {
    const yielding *work = context;
    fx_scope_block *block = scope->recording->block;
    if (!block->parent || block->yielded)
        fx_build_fail(scope->recording->shown, FX_INVALID_ARGUMENT,
                      "only a part of a branch or loop may yield, and only once");
    for (size_t i = 0; i < work->count; i++) {
        fx_expect_visible(scope->recording, work->results[i]);
        FX_PUSH(scope->recording->shown->arena, block->results, work->results[i]);
    }
    block->yielded = true;
}

void fx_yield(fx_scope *scope, size_t count, fx_output *const *results) {
    fx_scope_try(scope, yield, &(yielding){count, results});
}

typedef struct {
    fx_part parts[2];
    void *context;
    size_t carried;
} callbacks;

/* Leaves the part's region open, so that its results can be looked at under its facts. */
static const fx_scope_block *record_part(fx_scope *scope, fx_operation *operation, const callbacks *given, int which,
                                         int count, const fx_type *types) {
    fx_recording *recording = scope->recording;
    fx_builder *b = recording->shown;
    fx_scope_block *block = operation->parts[which] = FX_NEW(b->arena, fx_scope_block, 1);
    *block = (fx_scope_block){recording->block, .open = true};
    recording->block = block;
    fx_open_region(b);
    for (int i = 0; i < count; i++) {
        const char *name = fx_arena_format(b->arena, "%s/carried_%d", operation->origin.name, i);
        FX_PUSH(b->arena, block->parameters,
                fx_new_output(operation, fx_parameter(b, name, types[i].dtype, &types[i].shape)));
    }
    fx_scope inner = {recording, fx_arena_format(b->arena, "%s/", operation->origin.name)};
    given->parts[which](fx_arena_copy(b->arena, &inner, sizeof inner), block->parameters.items, given->context);
    fx_check(fx_scope_recover(scope));
    if (!block->yielded)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "one of its parts does not yield");
    for (int i = 0; i < block->operations.count; i++)
        operation->effect |= block->operations.items[i]->effect;
    block->open = false;
    recording->block = block->parent;
    return block;
}

static fx_value *shown(const fx_output *output) {
    return output->operation->recording->values.items[output->id];
}

static void expect_condition(fx_builder *b, const fx_value *condition) {
    fx_dim count = fx_shape_count(&condition->shape);
    if (condition->dtype != FX_BOOL || (fx_dim_is_number(count) && count != 1))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its condition must be one boolean, not %s %s",
                      fx_dtype_name(condition->dtype), FX_SHAPE(&condition->shape));
}

static void record_if(fx_scope *scope, fx_operation *operation, void *context) {
    fx_builder *b = scope->recording->shown;
    expect_condition(b, shown(operation->inputs.items[0]));
    for (int which = 0; which < 2; which++) {
        record_part(scope, operation, context, which, 0, NULL);
        fx_close_region(b);
    }
    const fx_outputs *then = &operation->parts[0]->results, *otherwise = &operation->parts[1]->results;
    if (then->count != otherwise->count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its branches give %d and %d values", then->count, otherwise->count);
    for (int i = 0; i < then->count; i++)
        if (shown(then->items[i])->dtype != shown(otherwise->items[i])->dtype)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its branches give %s and %s as value %d",
                          fx_dtype_name(shown(then->items[i])->dtype), fx_dtype_name(shown(otherwise->items[i])->dtype),
                          i);
}

fx_operation *fx_if(fx_scope *scope, fx_output *condition, fx_part then, fx_part otherwise, void *context) {
    fx_operation model = {.origin = {"if"}, .control = build_if};
    return fx_record_with(scope, &model, 1, 1, &condition, record_if, &(callbacks){{then, otherwise}, context});
}

/* Gives up each size of a carried value that the body changes. Returns whether there was one. */
static bool give_up_sizes(fx_builder *b, int index, fx_type *type, const fx_type *next) {
    if (type->dtype != next->dtype || type->shape.rank != next->shape.rank)
        fx_build_fail(
            b, FX_INVALID_ARGUMENT, "its body turns value %d from %s %s into %s %s, and may change only sizes", index,
            fx_dtype_name(type->dtype), FX_SHAPE(&type->shape), fx_dtype_name(next->dtype), FX_SHAPE(&next->shape));
    bool changed = false;
    for (int axis = 0; axis < type->shape.rank; axis++)
        if (type->shape.dims[axis] != FX_DIM_NONE && fx_dim_resolve(type->shape.dims[axis]) != next->shape.dims[axis]) {
            type->shape.dims[axis] = FX_DIM_NONE;
            changed = true;
        }
    return changed;
}

/* Records the body until it keeps the sizes that are left. Returns the types of its parameters. */
static const fx_type *record_body(fx_scope *scope, fx_operation *operation, const callbacks *given) {
    fx_builder *b = scope->recording->shown;
    int count = operation->inputs.count, carried = (int)given->carried;
    fx_type *types = FX_NEW(b->arena, fx_type, count);
    for (int i = 0; i < count; i++) {
        fx_value *input = shown(operation->inputs.items[i]);
        types[i] = fx_type_of(b, input);
        if (i < carried)
            continue;
        if (fx_rank(b, input) < 1)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "a sequence cannot be a scalar");
        memmove(types[i].shape.dims, types[i].shape.dims + 1, (size_t)--types[i].shape.rank * sizeof(fx_dim));
    }
    for (bool changed = true; changed; fx_close_region(b)) {
        const fx_outputs *results = &record_part(scope, operation, given, 0, count, types)->results;
        if (results->count < carried || (carried == count && results->count > carried))
            fx_build_fail(b, FX_INVALID_ARGUMENT, "it carries %d values, but its body gives %d", carried,
                          results->count);
        fx_type *next = FX_NEW(b->arena, fx_type, results->count);
        changed = false;
        for (int i = 0; i < results->count; i++) {
            next[i] = fx_type_of(b, shown(results->items[i]));
            changed |= i < carried && give_up_sizes(b, i, &types[i], &next[i]);
        }
        operation->attributes = fx_arena_copy(b->arena, &(loop_attributes){carried, next}, sizeof(loop_attributes));
    }
    return types;
}

static void record_while(fx_scope *scope, fx_operation *operation, void *context) {
    fx_builder *b = scope->recording->shown;
    const fx_type *types = record_body(scope, operation, context);
    const fx_outputs *results = &record_part(scope, operation, context, 1, operation->inputs.count, types)->results;
    if (results->count != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its condition gives %d values, and must give one", results->count);
    expect_condition(b, shown(results->items[0]));
    fx_close_region(b);
}

fx_operation *fx_while(fx_scope *scope, size_t count, fx_output *const *initial, fx_part condition, fx_part body,
                       void *context) {
    fx_operation model = {.origin = {"while"}, .control = build_while};
    return fx_record_with(scope, &model, count, count, initial, record_while,
                          &(callbacks){{body, condition}, context, count});
}

static void record_for_each(fx_scope *scope, fx_operation *operation, void *context) {
    if (((const callbacks *)context)->carried >= (size_t)operation->inputs.count)
        fx_build_fail(scope->recording->shown, FX_INVALID_ARGUMENT, "it has no sequence to go along");
    record_body(scope, operation, context);
}

fx_operation *fx_for_each(fx_scope *scope, size_t carried, size_t count, fx_output *const *inputs, fx_part body,
                          void *context) {
    fx_operation model = {.origin = {"for_each"}, .control = build_for_each};
    return fx_record_with(scope, &model, count, count, inputs, record_for_each, &(callbacks){{body}, context, carried});
}
