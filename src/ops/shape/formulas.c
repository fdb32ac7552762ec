#include "ops/shape/formulas.h"

#include "ops/shape/primitives.h"

enum { MOST_SOURCES = 8, MOST_LEAVES = 16 };

typedef struct {
    const fx_atom *atom;
    int input, axis;
} source_axis;

typedef struct {
    int64_t rank, count, leaf_count;
    fx_dim elements[FX_MAX_ELEMENTS];
    source_axis leaves[MOST_LEAVES];
} formulas;

static fx_dim size_now(const fx_atom *leaf, void *context) {
    const fx_call *call = context;
    const source_axis *source = ((const formulas *)call->attributes)->leaves;
    while (source->atom != leaf)
        source++;
    const fx_shape *shape = fx_input_shape(call, source->input);
    return source->axis < shape->rank ? shape->dims[source->axis] : FX_DIM_NONE;
}

/* The plan holds the elements, so they are worked out only when a shape has changed. */
static fx_status formulas_shape(fx_call *call) {
    const formulas *attributes = call->attributes;
    fx_dtype dtype = call->outputs[0]->dtype;
    for (int i = 0; !call->node && i < attributes->count; i++) {
        fx_dim value = fx_dim_rewrite(attributes->elements[i], size_now, call);
        fx_set_integer(call->plan, dtype, i, value);
        if (fx_integer_at(call->plan, dtype, i) != value || value == FX_DIM_NONE)
            return fx_reject("the size %s does not fit in %s", FX_DIM(value), fx_dtype_name(dtype));
    }
    return fx_set_output(call, 0, &(fx_shape){(int)attributes->rank, {attributes->count}});
}

static fx_dim formulas_element(fx_call *call, int output, int64_t index) {
    return ((const formulas *)call->attributes)->elements[index];
}

const fx_op fx_op_formulas = {.name = "formulas",
                              .flags = FX_ANY_RANK | FX_NEVER_WRAPS,
                              .attribute_size = sizeof(formulas),
                              .plan_size = FX_MAX_ELEMENTS * sizeof(int64_t),
                              .shape = formulas_shape,
                              .shape_inputs = FX_ALL_INPUTS,
                              .element = formulas_element};

typedef struct {
    formulas attributes;
    fx_value *sources[MOST_SOURCES];
    int source_count;
    bool possible;
} gathering;

static void add_source(const fx_atom *atom, void *context) {
    gathering *found = context;
    formulas *attributes = &found->attributes;
    const fx_leaf *leaf = atom->source;
    for (int i = 0; i < attributes->leaf_count; i++)
        if (attributes->leaves[i].atom == atom)
            return;
    fx_value *source = leaf && leaf->aspect == FX_ASPECT_AXIS ? leaf->value : NULL;
    found->possible &= source && source->need == FX_NEEDED && !source->replacement && source->node->region->open &&
                       attributes->leaf_count < MOST_LEAVES && found->source_count < MOST_SOURCES;
    if (!source || !found->possible)
        return;
    int input = 0;
    while (input < found->source_count && found->sources[input] != source)
        input++;
    found->sources[input] = source;
    found->source_count += input == found->source_count;
    attributes->leaves[attributes->leaf_count++] = (source_axis){atom, input, leaf->index};
}

fx_value *op_formulas(fx_builder *b, fx_dtype dtype, const fx_shape *shape, const fx_dim *elements) {
    gathering found = {{shape->rank, fx_shape_count(shape)}, .possible = shape->rank <= 1};
    for (int i = 0; i < found.attributes.count; i++) {
        found.possible &= (found.attributes.elements[i] = elements[i]) != FX_DIM_NONE;
        fx_dim_each_leaf(elements[i], add_source, &found);
    }
    return found.possible ? fx_emit(b, &fx_op_formulas, &found.attributes, dtype, found.source_count, found.sources)
                          : NULL;
}
