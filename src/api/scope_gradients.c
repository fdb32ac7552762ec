/* Gradients in a scope. Only the graphs that are compiled are differentiated: one for people needs just the shapes. */
#include "api/scope.h"
#include "ops/gradient/backward.h"
#include "pass/gradient.h"

/* The inputs are the values, their weights, and then the sources. */
typedef struct {
    int value_count;
} gradient_attributes;

static void expect_differentiable(fx_builder *b, const fx_value *value, const char *what) {
    if (!fx_is_float(fx_part_dtype(value->dtype)))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s must be floats or complex numbers, not %s", what,
                      fx_dtype_name(value->dtype));
}

static fx_values gradients(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    const int value_count = ((const gradient_attributes *)attributes)->value_count;
    fx_value **weights = FX_NEW(b->arena, fx_value *, value_count);
    fx_values values = {0}, sources = {0};
    for (int i = 0; i < value_count; i++) {
        fx_value *weight = inputs[value_count + i];
        expect_differentiable(b, inputs[i], "what is differentiated");
        FX_PUSH(b->arena, values, inputs[i]);
        inputs[i]->node->effect |= b->reports; /* A report has no backward pass through which it would be needed. */
        if (weight && weight->dtype != inputs[i]->dtype)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "a value is %s, but its weight is %s",
                          fx_dtype_name(inputs[i]->dtype), fx_dtype_name(weight->dtype));
        weights[i] = weight ? op_ensure_same_shape(b, weight, inputs[i]) : NULL;
        if (weight && weights[i]->unreachable && b->mode == FX_ASSUMING)
            return fx_only(b, weights[i]);
    }
    for (int i = 2 * value_count; i < count; i++) {
        expect_differentiable(b, inputs[i], "a source");
        FX_PUSH(b->arena, sources, b->mode == FX_STRICT ? inputs[i] : op_watch(b, inputs[i]));
    }
    return b->mode == FX_STRICT ? fx_differentiate(b, values, weights, sources) : sources;
}

typedef struct {
    size_t count, source_count;
    fx_output *const *values, *const *weights, *const *sources;
    fx_outputs inputs;
} request;

static void list_inputs(fx_scope *scope, void *context) {
    request *asked = context;
    fx_arena *arena = scope->recording->shown->arena;
    for (size_t i = 0; i < asked->count; i++)
        FX_PUSH(arena, asked->inputs, asked->values[i]);
    for (size_t i = 0; i < asked->count; i++)
        FX_PUSH(arena, asked->inputs, asked->weights ? asked->weights[i] : NULL);
    for (size_t i = 0; i < asked->source_count; i++) {
        fx_output *source = asked->sources[i];
        fx_expect_visible(scope->recording, source);
        source->watched = strcmp(source->operation->origin.op, "read") != 0;
        FX_PUSH(arena, asked->inputs, source);
    }
}

fx_operation *fx_gradients(fx_scope *scope, size_t count, fx_output *const *values, fx_output *const *weights,
                           size_t source_count, fx_output *const *sources) {
    request asked = {count, source_count, values, weights, sources};
    if (!fx_scope_try(scope, list_inputs, &asked))
        return NULL;
    return fx_record(scope, "gradients", gradients, &(gradient_attributes){(int)count}, sizeof(gradient_attributes),
                     count, (size_t)asked.inputs.count, asked.inputs.items);
}

void fx_replay_give(const fx_replay *replay, const fx_output *output, fx_value *value) {
    bool watched = output->watched && replay->builder->mode == FX_STRICT;
    replay->values[output->id] = watched ? op_watch(replay->builder, value) : value;
}
