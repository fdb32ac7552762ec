#include "graph/infer.h"
#include "ops/control.h"

fx_type fx_type_of(fx_builder *b, const fx_value *value) {
    fx_type type = {value->dtype, fx_shape_resolve(&value->shape), value->items, value->unreachable};
    if (value->items) {
        fx_items items = {value->items->dtype, value->items->none, fx_shape_resolve(&value->items->shape)};
        type.items = fx_arena_copy(b->arena, &items, sizeof items);
    }
    return type;
}

fx_type fx_join_types(fx_builder *b, const fx_type *a, const fx_type *other, int scope) {
    if (a->unreachable != other->unreachable)
        a = other = a->unreachable ? other : a;
    /* An op that is not supported may leave its dtype unknown. */
    if (a->dtype != other->dtype && a->dtype && other->dtype && !a->unreachable)
        fx_build_fail(b, FX_INVALID_MODEL, "one value is both %s and %s", fx_dtype_name(a->dtype),
                      fx_dtype_name(other->dtype));
    if (a->dtype == FX_RESOURCE || other->dtype == FX_RESOURCE)
        fx_build_fail(b, FX_UNSUPPORTED, "the data decides which variable or table it uses");
    fx_type joined = {a->dtype ? a->dtype : other->dtype, fx_shape_join(&a->shape, &other->shape, scope), NULL,
                      a->unreachable};
    if (a->items || other->items) {
        const fx_items *first = a->items && !(a->items->none && other->items) ? a->items : other->items;
        const fx_items *second = other->items && !other->items->none ? other->items : first;
        fx_items items = {first->dtype, first->none, fx_shape_join(&first->shape, &second->shape, scope)};
        joined.items = fx_arena_copy(b->arena, &items, sizeof items);
    }
    return joined;
}

void fx_give_type(fx_builder *b, fx_value *value, const fx_type *type) {
    value->dtype = type->dtype;
    value->items = type->items;
    value->unreachable = type->unreachable;
    fx_give_shape(b, value, &type->shape);
}

bool fx_same_value(const fx_value *a, const fx_value *b) {
    const fx_tensor *x = a->constant, *y = b->constant;
    return a == b ||
           (x && y && x->dtype == y->dtype && x->count <= FX_MAX_ELEMENTS && fx_shape_same(&x->shape, &y->shape) &&
            (!x->count || !memcmp(x->data, y->data, fx_tensor_bytes(x))));
}

typedef struct {
    fx_region *region;
    fx_type *types;
} built_branch;

static built_branch build_branch(fx_builder *b, bool taken, fx_dim condition,
                                 fx_values (*branch)(fx_builder *, bool, void *), void *context) {
    const fx_origin *origin = b->origin;
    built_branch built = {fx_open_region(b), NULL};
    built.region->is_branch = true;
    built.region->condition = taken ? condition : fx_dim_not(condition);
    if (b->mode == FX_ASSUMING)
        fx_learn(built.region->condition);
    fx_values results = built.region->results = branch(b, taken, context);
    built.types = FX_NEW(b->arena, fx_type, results.count);
    for (int i = 0; i < results.count; i++)
        built.types[i] = fx_type_of(b, results.items[i]);
    fx_close_region(b);
    b->origin = origin;
    return built;
}

static bool equal_when(fx_builder *b, fx_dim condition, fx_dim x, fx_dim y) {
    int mark = b->graph->algebra.facts.count;
    fx_learn(condition);
    bool equal = fx_dim_resolve(x) == fx_dim_resolve(y);
    fx_forget(&b->graph->algebra, mark);
    return equal;
}

/* One formula for a size or element that each branch gives in its own way. */
static fx_dim either(fx_builder *b, fx_dim condition, fx_dim then, fx_dim otherwise) {
    if (fx_max(fx_dim_scope(then), fx_dim_scope(otherwise)) > b->region->depth)
        return FX_DIM_NONE;
    if (then == otherwise || b->mode == FX_STRICT || condition == FX_DIM_NONE)
        return then == otherwise ? then : FX_DIM_NONE;
    if (!fx_has_broadcast(otherwise) && equal_when(b, condition, then, otherwise))
        return otherwise;
    return !fx_has_broadcast(then) && equal_when(b, fx_dim_not(condition), then, otherwise)
               ? then
               : fx_dim_select(condition, then, otherwise);
}

static fx_value *merge_result(fx_builder *b, fx_value *output, fx_dim condition, const built_branch *sides) {
    fx_value *then = sides[0].region->results.items[output->index],
             *otherwise = sides[1].region->results.items[output->index];
    const fx_type *first = &sides[0].types[output->index], *second = &sides[1].types[output->index];
    if (then == otherwise)
        return then;
    fx_type type = fx_join_types(b, first, second, b->region->depth);
    bool both = !first->unreachable && !second->unreachable;
    for (int axis = 0; both && axis < type.shape.rank; axis++)
        type.shape.dims[axis] = either(b, condition, first->shape.dims[axis], second->shape.dims[axis]);
    fx_give_type(b, output, &type);
    for (int axis = 0; axis < type.shape.rank; axis++) {
        fx_blame_data(b, output, axis, first->unreachable ? 0 : first->shape.dims[axis]);
        fx_blame_data(b, output, axis, second->unreachable ? 0 : second->shape.dims[axis]);
    }
    if (both && fx_can_have_elements(output) && fx_can_have_elements(then) && fx_can_have_elements(otherwise)) {
        fx_dim elements[FX_MAX_ELEMENTS];
        for (int i = 0; i < fx_shape_count(&output->shape); i++)
            elements[i] = either(b, condition, fx_element(b, then, i), fx_element(b, otherwise, i));
        fx_give_elements(b, output, elements);
    }
    return output;
}

/* A side that always fails an assertion makes a requirement of the other. */
static void require_other_side(fx_builder *b, fx_node *node) {
    const fx_region *then = node->inner[0], *otherwise = node->inner[1];
    if (then->refuses && otherwise->refuses)
        fx_infer_refuse(&(fx_call){.node = node, .builder = b});
    else if ((then->refuses || otherwise->refuses) && fx_dim_is_formula(then->condition))
        fx_note_requirement(b, node, then->refuses ? otherwise->condition : then->condition);
}

fx_values op_if(fx_builder *b, fx_value *condition, fx_values (*branch)(fx_builder *, bool, void *), void *context) {
    fx_expect_dtype(b, condition, FX_BOOL);
    fx_dim formula = fx_shape_count(&condition->shape) == 1 ? fx_element(b, condition, 0) : FX_DIM_NONE;
    if (fx_dim_is_number(formula))
        return branch(b, formula, context);
    built_branch sides[2];
    sides[0] = build_branch(b, true, formula, branch, context);
    sides[1] = build_branch(b, false, formula, branch, context);
    int count = sides[0].region->results.count;
    if (sides[1].region->results.count != count)
        fx_build_fail(b, FX_INVALID_MODEL, "its branches give %d and %d values", count, sides[1].region->results.count);
    fx_node *node = fx_add_node(b, &fx_op_if, count, FX_VALUES(condition));
    for (int side = 0; side < 2; side++) {
        node->inner[side] = sides[side].region;
        sides[side].region->owner = node;
    }
    if (b->mode == FX_ASSUMING)
        require_other_side(b, node);
    formula = fx_dim_resolve(formula);
    fx_values merged = {FX_NEW(b->arena, fx_value *, count), count, count};
    for (int i = 0; i < count; i++)
        merged.items[i] = merge_result(b, node->outputs[i], formula, sides);
    return merged;
}
