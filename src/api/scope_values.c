/* Placeholders, constants and ops in a scope, and what can be asked of their values. */
#include <stdlib.h>

#include "api/op_table.h"
#include "api/scope.h"
#include "cpu/cpu.h"
#include "graph/infer.h"
#include "report/spec.h"

typedef struct {
    fx_dtype dtype;
    int rank;
    const char *sizes[FX_MAX_RANK];
} declaration;

static fx_dim size_named(const fx_builder *b, const char *name) {
    for (int i = 0; i < b->graph->root.parameters.count; i++) {
        const fx_shape *shape = &b->graph->root.parameters.items[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (fx_dim_is_formula(shape->dims[axis]) && !strcmp(fx_dim_atom(shape->dims[axis])->name, name))
                return shape->dims[axis];
    }
    return FX_DIM_NONE;
}

static fx_dim declared_size(fx_builder *b, fx_value *input, int axis, const char *size) {
    char *end;
    int64_t number = size ? strtoll(size, &end, 10) : 0;
    if (size && !*end && (!*size || number < 0 || number > FX_MAX_AXIS))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the size of axis %d cannot be '%s'", axis, size);
    fx_dim known = !size ? FX_DIM_NONE : *end ? size_named(b, size) : number;
    if (known != FX_DIM_NONE)
        return known;
    const char *name =
        size ? fx_arena_format(b->arena, "%s", size) : fx_arena_format(b->arena, "%s.%d", input->name, axis);
    return fx_new_leaf(b, input, FX_ASPECT_AXIS, axis, FX_ATOM_AXIS, name, 0, FX_MAX_AXIS);
}

static fx_values placeholder(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    const declaration *declared = attributes;
    fx_value *input = fx_parameter(b, b->origin->name, declared->dtype,
                                   &(fx_shape){declared->rank < 0 ? FX_UNKNOWN_RANK : declared->rank});
    for (int axis = 0; axis < declared->rank; axis++)
        input->shape.dims[axis] = declared_size(b, input, axis, declared->sizes[axis]);
    return fx_only(b, input);
}

static void declare(fx_scope *scope, fx_operation *operation, void *context) {
    fx_builder *b = scope->recording->shown;
    const char *const *sizes = context;
    declaration *declared = fx_arena_copy(b->arena, operation->attributes, sizeof *declared);
    operation->attributes = declared;
    if (scope->recording->block->parent)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it cannot be inside a branch or loop");
    if (!fx_is_dense(declared->dtype))
        fx_refuse_dtype(b, declared->dtype);
    if (declared->rank > FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "a rank of %d is past the limit of %d", declared->rank, FX_MAX_RANK);
    for (int axis = 0; sizes && axis < declared->rank; axis++)
        declared->sizes[axis] = sizes[axis] ? fx_arena_format(b->arena, "%s", sizes[axis]) : NULL;
}

fx_output *fx_placeholder(fx_scope *scope, const char *name, fx_dtype dtype, int rank, const char *const *sizes) {
    fx_operation model = {.origin = {"placeholder"}, .recipe = placeholder, .attributes = &(declaration){dtype, rank}};
    return fx_operation_output(fx_record_with(fx_scope_named(scope, name), &model, 0, 0, NULL, declare, (void *)sizes),
                               0);
}

static fx_values constant(fx_builder *b, const void *tensor, int count, fx_value *const *inputs) {
    return fx_only(b, fx_constant(b, tensor));
}

static void copy_constant(fx_scope *scope, fx_operation *operation, void *tensor) {
    fx_builder *b = scope->recording->shown;
    if (!tensor)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it has no value of a dtype that suits it");
    operation->attributes = fx_arena_copy_tensor(b->arena, tensor);
}

fx_output *fx_const(fx_scope *scope, const fx_tensor *tensor) {
    fx_operation model = {.origin = {"const"}, .recipe = constant};
    return fx_operation_output(fx_record_with(scope, &model, 0, 0, NULL, copy_constant, (void *)tensor), 0);
}

static fx_output *scalar(fx_scope *scope, fx_dtype dtype, const void *element) {
    return fx_const(scope, &(fx_tensor){.data = (void *)element, .count = 1, .dtype = dtype});
}

fx_output *fx_const_int(fx_scope *scope, int64_t value) {
    return scalar(scope, FX_INT64, &value);
}

fx_output *fx_const_ints(fx_scope *scope, size_t count, const int64_t *values) {
    return fx_const(
        scope, &(fx_tensor){
                   .data = (void *)values, .count = (int64_t)count, .dtype = FX_INT64, .shape = {1, {(int64_t)count}}});
}

fx_output *fx_const_number(fx_scope *scope, fx_dtype dtype, double value) {
    double element[2];
    return fx_is_numeric(dtype) && fx_cpu.convert(element, dtype, &value, FX_FLOAT64, 1) ? scalar(scope, dtype, element)
                                                                                         : fx_const(scope, NULL);
}

fx_output *fx_const_text(fx_scope *scope, const char *text) {
    return text ? scalar(scope, FX_STRING, &(fx_string){text, strlen(text)}) : fx_const(scope, NULL);
}

static fx_values table_op(fx_builder *b, const void *op, int count, fx_value *const *inputs) {
    return fx_build_op(b, op, count, inputs);
}

static void refuse_op(fx_scope *scope, void *name) {
    fx_build_fail(scope->recording->shown, FX_INVALID_ARGUMENT, "there is no op '%s'", name ? (const char *)name : "");
}

fx_output *fx_call_op(fx_scope *scope, const char *op, size_t count, fx_output *const *arguments) {
    const fx_op_definition *definition = fx_op_named(op);
    if (!definition) {
        fx_scope_try(scope, refuse_op, (void *)op);
        return NULL;
    }
    return fx_operation_output(fx_record(scope, definition->name, table_op, definition, 0, 0, count, arguments), 0);
}

typedef struct {
    size_t counts[2];
    fx_output *const *lists[2];
    fx_outputs joined;
} joining;

static void join_lists(fx_scope *scope, void *context) {
    joining *work = context;
    for (int list = 0; list < 2; list++)
        for (size_t i = 0; i < work->counts[list]; i++)
            FX_PUSH(scope->recording->shown->arena, work->joined, work->lists[list][i]);
}

fx_output *fx_call_op_on_list(fx_scope *scope, const char *op, size_t count, fx_output *const *operands,
                              size_t other_count, fx_output *const *others) {
    joining work = {{count, other_count}, {operands, others}};
    return fx_scope_try(scope, join_lists, &work) ? fx_call_op(scope, op, (size_t)work.joined.count, work.joined.items)
                                                  : NULL;
}

static fx_values stack_sizes(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    fx_value **wide = FX_NEW(b->arena, fx_value *, count);
    for (int i = 0; i < count; i++)
        wide[i] = op_ensure_rank(b, op_int64(b, inputs[i]), 0);
    return fx_only(b, count ? op_stack(b, 0, count, wide) : fx_integers(b, 0, NULL));
}

fx_output *fx_sizes(fx_scope *scope, size_t count, fx_output *const *sizes) {
    return fx_operation_output(fx_record(scope, "sizes", stack_sizes, NULL, 0, count, count, sizes), 0);
}

static fx_values set_shape(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    fx_value *x = op_ensure_rank(b, inputs[0], count - 1);
    for (int axis = 0; axis < count - 1; axis++)
        x = inputs[axis + 1] ? op_ensure_size(b, x, axis, inputs[axis + 1]) : x;
    x->node->effect |= x != inputs[0];
    return fx_only(b, x);
}

static void refuse_rank(fx_scope *scope, void *rank) {
    fx_build_fail(scope->recording->shown, FX_INVALID_ARGUMENT, "set_shape: a rank cannot be %d", *(const int *)rank);
}

fx_output *fx_set_shape(fx_scope *scope, fx_output *value, int rank, fx_output *const *sizes) {
    fx_output *inputs[FX_MAX_RANK + 1] = {value};
    if (rank < 0 || rank > FX_MAX_RANK) {
        fx_scope_try(scope, refuse_rank, &rank);
        return NULL;
    }
    for (int axis = 0; sizes && axis < rank; axis++)
        inputs[axis + 1] = sizes[axis];
    /* It is an effect even where the check is proved here, since the proof may rest on an assumption. */
    fx_operation model = {.origin = {"set_shape"}, .recipe = set_shape, .effect = true};
    return fx_operation_output(fx_record_with(scope, &model, 1, (size_t)rank + 1, inputs, NULL, NULL), 0);
}

typedef struct {
    const fx_output *output;
    const void *answer;
} question;

static void make_spec(fx_scope *scope, void *context) {
    question *asked = context;
    fx_arena *arena = scope->recording->shown->arena;
    const fx_value *value = scope->recording->values.items[asked->output->id];
    fx_shape shape = fx_shape_resolve(&value->shape);
    fx_spec spec = fx_make_spec(arena, asked->output->operation->origin.name, value->dtype, &shape);
    asked->answer = fx_arena_copy(arena, &spec, sizeof spec);
}

static void make_formula(fx_scope *scope, void *context) {
    question *asked = context;
    fx_builder *b = scope->recording->shown;
    fx_value *value = scope->recording->values.items[asked->output->id];
    if (value->shape.rank || !fx_can_have_elements(value))
        return;
    fx_formula formula = fx_make_formula(b->arena, fx_element(b, value, 0));
    asked->answer = fx_arena_copy(b->arena, &formula, sizeof formula);
}

static const void *ask(const fx_output *value, void (*answer)(fx_scope *, void *)) {
    question asked = {value};
    if (value)
        fx_scope_try(&(fx_scope){value->operation->recording}, answer, &asked);
    return asked.answer;
}

const fx_spec *fx_output_spec(const fx_output *value) {
    return ask(value, make_spec);
}

const fx_formula *fx_output_formula(const fx_output *value) {
    return ask(value, make_formula);
}

fx_operation *fx_output_operation(const fx_output *value) {
    return value ? value->operation : NULL;
}

const char *fx_operation_name(const fx_operation *operation) {
    return operation ? operation->origin.name : NULL;
}

const char *fx_operation_op(const fx_operation *operation) {
    return operation ? operation->origin.op : NULL;
}

fx_output *fx_operation_input(const fx_operation *operation, size_t index) {
    for (int i = 0; operation && i < operation->inputs.count; i++)
        if (operation->inputs.items[i] && !index--)
            return operation->inputs.items[i];
    return NULL;
}

fx_output *fx_operation_output(const fx_operation *operation, size_t index) {
    return operation && index < (size_t)operation->outputs.count ? operation->outputs.items[index] : NULL;
}
