#include "graph/infer.h"
#include "ops/decode/primitives.h"
#include "tensor/numeral.h"

static fx_dim counted(fx_call *call, const fx_column *wanted, int output, const char *what) {
    if (!call->node)
        return FX_DIM_NONE;
    const char *name =
        fx_arena_format(call->builder->arena, "%s(%s.%.*s)", what, fx_value_label(call->builder, call->node->inputs[0]),
                        FX_EXCERPT(wanted->feature->key));
    return fx_new_leaf(call->builder, call->node->outputs[output], FX_ASPECT_AXIS, 0, FX_ATOM_MEASURE, name, 0,
                       FX_MAX_AXIS);
}

static fx_status check_fallback(fx_call *call, const fx_column *wanted) {
    fx_shape shape = *fx_input_shape(call, wanted->fallback);
    const fx_shape *item = &wanted->feature->item;
    fx_dim count = fx_shape_count(&shape);
    if (!fx_dim_is_number(count) && call->node)
        call->node->checks = true;
    else if (count && !fx_shape_same(&shape, item))
        return fx_reject("the default of the feature '%.*s' has the shape %s, and must have %s",
                         FX_EXCERPT(wanted->feature->key), FX_SHAPE(&shape), FX_SHAPE(item));
    return FX_OK;
}

static fx_status parse_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 1, "the examples"));
    const fx_shape *examples = fx_input_shape(call, 0);
    for (int i = 0; i < fx_schema_of(call)->count; i++) {
        const fx_column *wanted = &fx_schema_of(call)->columns[i];
        fx_dim count = examples->dims[0];
        if (wanted->fallback)
            FX_TRY(check_fallback(call, wanted));
        if (wanted->steps >= 0) {
            FX_TRY(fx_set_output(call, wanted->steps, examples));
            count = counted(call, wanted, wanted->lengths < 0 ? wanted->items : wanted->lengths, "steps");
        }
        if (wanted->lengths >= 0) {
            FX_TRY(fx_set_output(call, wanted->lengths, &(fx_shape){1, {count}}));
            count = counted(call, wanted, wanted->items, "values");
        }
        fx_shape shape = fx_items_shape(wanted, count);
        FX_TRY(fx_set_output(call, wanted->items, &shape));
    }
    return FX_OK;
}

/* A column's outputs are its items, lengths and steps in a row, so counts sum to the size of the output before. */
static fx_dim parse_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    const fx_schema *all = *(const fx_schema *const *)output->node->attributes;
    for (int i = 0; measure == FX_ASPECT_SUM && i < all->count; i++)
        if (output->index == all->columns[i].lengths || output->index == all->columns[i].steps) {
            const fx_shape *cut = &output->node->outputs[output->index - 1]->shape;
            return cut->rank > 0 ? cut->dims[0] : FX_DIM_NONE;
        }
    return FX_DIM_NONE;
}

const fx_op fx_op_parse_examples = {.name = "parse_examples",
                                    .flags = FX_DATA_SIZED,
                                    .attribute_size = sizeof(const fx_schema *),
                                    .shape = parse_shape,
                                    .measure = parse_measure};

static fx_column new_column(fx_builder *b, const fx_feature *feature) {
    fx_tensor item = {0};
    if (feature->dtype != FX_FLOAT32 && feature->dtype != FX_INT64 && feature->dtype != FX_STRING)
        fx_refuse_dtype(b, feature->dtype);
    if (!fx_shape_is_fixed(&feature->item))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the feature '%.*s' cannot have items of %s", FX_EXCERPT(feature->key),
                      FX_SHAPE(&feature->item));
    fx_check(fx_tensor_set_shape(&item, &feature->item));
    if (feature->fallback)
        fx_expect_dtype(b, feature->fallback, feature->dtype);
    return (fx_column){feature, .item_size = item.count};
}

void op_parse_examples(fx_builder *b, fx_value *examples, int count, fx_feature *features) {
    fx_schema *all = FX_NEW(b->arena, fx_schema, 1);
    *all = (fx_schema){count, FX_NEW(b->arena, fx_column, count)};
    fx_values inputs = {0};
    FX_VECTOR(fx_dtype) dtypes = {0};
    fx_expect_dtype(b, examples, FX_STRING);
    FX_PUSH(b->arena, inputs, examples);
    for (int i = 0; i < count; i++) {
        const fx_feature *feature = &features[i];
        const char *key = feature->key.size ? feature->key.data : "";
        fx_column *made = &all->columns[i];
        *made = new_column(b, feature);
        if (!fx_table_get(&all->keys[feature->is_list], key, feature->key.size))
            fx_table_put(b->arena, &all->keys[feature->is_list], key, feature->key.size, made);
        made->namesake = fx_table_get(&all->keys[feature->is_list], key, feature->key.size);
        if (feature->fallback) {
            made->fallback = inputs.count;
            FX_PUSH(b->arena, inputs, feature->fallback);
        }
        made->items = dtypes.count;
        made->lengths = feature->single ? -1 : made->items + 1;
        made->steps = feature->is_list ? made->items + 1 + !feature->single : -1;
        for (int k = 0; k <= !feature->single + feature->is_list; k++)
            FX_PUSH(b->arena, dtypes, k ? FX_INT64 : feature->dtype);
    }
    fx_value **outputs =
        fx_emit_many(b, &fx_op_parse_examples, &all, dtypes.count, dtypes.items, inputs.count, inputs.items);
    for (int i = 0; i < count; i++) {
        const fx_column *made = &all->columns[i];
        features[i].items = outputs[made->items];
        features[i].lengths = made->lengths < 0 ? NULL : outputs[made->lengths];
        features[i].steps = made->steps < 0 ? NULL : outputs[made->steps];
    }
}
