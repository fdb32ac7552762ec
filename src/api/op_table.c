#include "api/op_table.h"

static const fx_op_row *const families[] = {
    fx_maths_rows, fx_reduction_rows, fx_segment_rows, fx_layout_rows, fx_order_rows, fx_index_rows, fx_network_rows,
};

const fx_op_definition *fx_op_at(size_t index) {
    for (size_t family = 0; family < FX_COUNT(families); family++)
        for (const fx_op_row *row = families[family]; row->build; row++)
            if (!index--)
                return &row->definition;
    return NULL;
}

const fx_op_definition *fx_op_named(const char *name) {
    for (size_t family = 0; name && family < FX_COUNT(families); family++)
        for (const fx_op_row *row = families[family]; row->build; row++)
            if (!strcmp(row->definition.name, name))
                return &row->definition;
    return NULL;
}

fx_status fx_count_operands(const fx_op_definition *op, size_t count, size_t *operands) {
    size_t parameters = 0;
    while (op->parameters[parameters].name)
        parameters++;
    bool several = op->parameters[0].role == FX_ROLE_OPERANDS;
    if (several && count < parameters)
        return fx_reject("its '%s' must not be empty", op->parameters[0].name);
    if (count > (several ? FX_MAX_OUTPUTS : parameters))
        return fx_reject("it is given %zu arguments, and takes at most %zu", count,
                         several ? FX_MAX_OUTPUTS : parameters);
    *operands = several ? count - parameters + 1 : 0;
    return FX_OK;
}

void fx_add_result(fx_builder *b, const fx_arguments *a, fx_value *result) {
    FX_PUSH(b->arena, *a->results, result);
}

fx_values fx_build_op(fx_builder *b, const fx_op_definition *op, int count, fx_value *const *arguments) {
    size_t operands = 0;
    fx_check(fx_count_operands(op, (size_t)count, &operands));
    fx_values results = {0};
    fx_arguments a = {(const fx_op_row *)op, .count = (int)operands, .operands = arguments, .results = &results};
    const fx_value *first = NULL;
    for (size_t i = 0; i < (size_t)count || fx_formal_of(op, operands, i)->name; i++) {
        const fx_formal *formal = fx_formal_of(op, operands, i);
        fx_value *value = a.in[formal - op->parameters] = i < (size_t)count ? arguments[i] : NULL;
        if (!value && !formal->fallback)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its '%s' is missing", formal->name);
        if (!value || formal->role > FX_ROLE_OPERANDS)
            continue;
        if (first && first->dtype != value->dtype)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its operands must have one dtype, not %s and %s",
                          fx_dtype_name(first->dtype), fx_dtype_name(value->dtype));
        first = value;
    }
    fx_value *only = a.row->build(b, &a);
    if (only)
        fx_add_result(b, &a, only);
    return results;
}

fx_status fx_failure_of_op(fx_status failure, const char *op, const char *name) {
    if (fx_status_code(failure) == FX_INVALID_MODEL)
        failure = fx_with_code(FX_INVALID_ARGUMENT, failure);
    return name && strcmp(name, op) != 0 ? fx_in_context(failure, "%s '%s'", op, name)
                                         : fx_in_context(failure, "%s", op);
}

static const char *name_of(const fx_arguments *a, int index) {
    return a->row->definition.parameters[index].name;
}

int64_t fx_setting(fx_builder *b, const fx_arguments *a, int index, int64_t fallback) {
    return a->in[index] ? fx_known_integer(b, a->in[index], name_of(a, index)) : fallback;
}

const char *fx_text_setting(fx_builder *b, const fx_arguments *a, int index, const char *fallback) {
    if (!a->in[index])
        return fallback;
    const fx_tensor *tensor = fx_known(b, a->in[index], name_of(a, index));
    if (tensor->dtype != FX_STRING || tensor->count != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s must be a string", name_of(a, index));
    const fx_string *text = tensor->data;
    return fx_arena_string(b->arena, text->data, text->size);
}

fx_dtype fx_dtype_setting(fx_builder *b, const fx_arguments *a, int index, fx_dtype fallback) {
    const char *name = fx_text_setting(b, a, index, fx_dtype_name(fallback));
    for (fx_dtype dtype = FX_BOOL; dtype <= FX_STRING; dtype++)
        if (!strcmp(fx_dtype_name(dtype), name))
            return dtype;
    fx_build_fail(b, FX_INVALID_ARGUMENT, "there is no dtype '%s'", name);
}

fx_axes fx_axes_setting(fx_builder *b, const fx_arguments *a, int index) {
    fx_axes axes = {FX_EVERY_AXIS};
    if (a->in[index])
        axes.count = fx_known_integers(b, a->in[index], name_of(a, index), FX_MAX_RANK, axes.at);
    return axes;
}

fx_value *fx_vector_argument(fx_builder *b, const fx_arguments *a, int index) {
    if (fx_rank(b, a->in[index]) != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s must be a vector, not of rank %d", name_of(a, index),
                      a->in[index]->shape.rank);
    return a->in[index];
}

fx_value *fx_as_real(fx_builder *b, fx_value *x) {
    return fx_is_integer(x->dtype) ? op_cast(b, x, fx_dtype_sizes[x->dtype] < 4 ? FX_FLOAT32 : FX_FLOAT64) : x;
}

fx_value *fx_move_axis(fx_builder *b, fx_value *x, int64_t from, int64_t to) {
    if (from == to)
        return x;
    fx_axes order = {fx_rank(b, x)};
    int source = fx_axis(b, from, x->shape.rank), target = fx_axis(b, to, x->shape.rank);
    for (int axis = 0, next = 0; axis < order.count; axis++) {
        next += next == source && axis != target;
        order.at[axis] = axis == target ? source : next++;
    }
    return source == target ? x : op_transpose(b, x, order);
}
