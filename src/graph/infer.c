/* Runs shape rules on formulas, and keeps their notes. */
#include "graph/infer.h"

#include "graph/guards.h"

fx_note *fx_add_note(fx_builder *b, fx_node *node, fx_note_kind kind, fx_dim condition, const char *text) {
    fx_note **end = &node->notes;
    while (*end)
        end = &(*end)->next;
    const fx_note note = {NULL, kind, condition, text, .fatal = kind == FX_PROBLEM && condition == FX_DIM_NONE};
    return *end = fx_arena_copy(b->arena, &note, sizeof note);
}

fx_note *fx_note_requirement(fx_builder *b, fx_node *node, fx_dim condition) {
    if (!b->region->is_branch && fx_needs_empty_input(condition))
        return fx_add_note(
            b, node, FX_PROBLEM, condition,
            fx_arena_format(b->arena, "it needs %s, which only an empty input meets", FX_DIM(condition)));
    fx_learn(condition);
    return fx_add_note(b, node, FX_REQUIREMENT, condition, NULL);
}

void fx_infer_refuse(fx_call *call) {
    fx_builder *b = call->builder;
    if (b->region->is_branch)
        b->region->refuses = true;
    else
        fx_add_note(b, call->node, FX_PROBLEM, FX_DIM_NONE, "the assertion always fails");
}

typedef struct {
    fx_builder *b;
    fx_dim plainer;
} cancelling;

static void assume_if_cancelled(const fx_atom *leaf, void *context) {
    const cancelling *work = context;
    if (leaf->kind == FX_ATOM_AXIS && !fx_dim_mentions(work->plainer, leaf))
        fx_assume(work->b, fx_dim_at_least(leaf->dim, 1));
}

/* A reshape into windows needs x.1 % 7 == 0, once the batch is cancelled from both sides. */
static fx_dim without_common_axes(fx_builder *b, fx_dim condition) {
    const fx_atom *atom = fx_dim_atom(condition);
    cancelling work = {b, atom && atom->kind == FX_ATOM_ZERO ? fx_unless_input_is_empty(condition) : condition};
    if (work.plainer == condition || !fx_dim_is_formula(work.plainer))
        return condition;
    fx_dim_each_leaf(condition, assume_if_cancelled, &work);
    return fx_dim_resolve(condition);
}

/* A strict graph learns nothing: a fact would have to keep its own check alive, and programs gain little from it. */
bool fx_infer_require(fx_call *call, fx_dim condition) {
    fx_builder *b = call->builder;
    condition = fx_dim_resolve(condition);
    condition = b->reports ? without_common_axes(b, condition) : condition;
    if (fx_dim_is_number(condition))
        return condition;
    if (fx_guard_condition(b, condition))
        return true;
    call->node->checks = true;
    if (b->mode == FX_ASSUMING && condition != FX_DIM_NONE)
        fx_note_requirement(b, call->node, condition);
    else if (b->reports)
        fx_add_note(b, call->node, FX_ASSUMPTION, FX_DIM_NONE, "its sizes fit, for which there is no formula");
    return true;
}

bool fx_infer_equal(fx_call *call, fx_dim a, fx_dim b) {
    return call->node && fx_infer_require(call, fx_dim_equal(a, b));
}

bool fx_infer_at_least(fx_call *call, fx_dim a, fx_dim b) {
    return call->node && fx_infer_require(call, fx_dim_at_least(a, b));
}

bool fx_infer_merge(fx_call *call, fx_dim *size, fx_dim other) {
    if (!fx_require_equal(call, *size, other))
        return false;
    const fx_atom *own = fx_dim_atom(*size), *atom = fx_dim_atom(other);
    const bool is_plainer = call->node && call->builder->reports && atom && atom->kind == FX_ATOM_AXIS &&
                            fx_dim_is_formula(*size) && !(own && fx_atom_is_leaf(own));
    if (fx_dim_is_number(other) || *size == FX_DIM_NONE || is_plainer)
        *size = other;
    return true;
}

bool fx_assume(fx_builder *b, fx_dim condition) {
    condition = fx_dim_resolve(condition);
    if (!fx_dim_is_formula(condition) || b->mode == FX_STRICT)
        return condition == 1 || fx_guard_condition(b, condition);
    fx_add_note(b, b->inferring, FX_ASSUMPTION, condition, NULL);
    fx_learn(condition);
    return true;
}

bool fx_infer_assume(fx_call *call, fx_dim condition) {
    return fx_assume(call->builder, condition);
}

bool fx_assume_not_empty(fx_builder *b, const fx_value *value) {
    bool assumed = value->shape.rank >= 0;
    for (int axis = 0; assumed && axis < value->shape.rank; axis++)
        assumed = fx_assume(b, fx_dim_at_least(fx_dim_resolve(value->shape.dims[axis]), 1));
    return assumed;
}

fx_dim fx_infer_extreme(fx_call *call, fx_dim a, fx_dim b, bool largest) {
    if (call->builder->mode == FX_ASSUMING) {
        fx_dim first = fx_dim_at_least(a, b), second = fx_dim_at_least(b, a);
        if (fx_dim_is_formula(first) && fx_dim_is_formula(second)) {
            if (fx_needs_empty_input(fx_dim_not(first)) && fx_infer_assume(call, first))
                return largest ? a : b;
            if (fx_needs_empty_input(fx_dim_not(second)) && fx_infer_assume(call, second))
                return largest ? b : a;
        }
    }
    return largest ? fx_dim_max(a, b) : fx_dim_min(a, b);
}

const char *fx_value_label(fx_builder *b, const fx_value *value) {
    if (value->name)
        return value->name;
    const char *name = value->node->origin->name;
    return value->index ? fx_arena_format(b->arena, "%s:%d", name, value->index) : name;
}

static const char *unique_name(fx_builder *b, const char *name, const fx_region *region) {
    struct namesake {
        const fx_region *region;
        int count;
    } *before = fx_table_named(&b->leaf_names, name);
    if (!before) {
        before = FX_NEW(b->arena, struct namesake, 1);
        fx_table_name(b->arena, &b->leaf_names, name, before);
    } else if (fx_region_is_kept(before->region)) {
        name = fx_arena_format(b->arena, "%s#%d", name, ++before->count + 1);
    }
    before->region = before->count ? &b->graph->root : region;
    return name;
}

fx_atom *fx_new_atom(fx_builder *b, fx_atom_kind kind, const char *name, fx_dim least, fx_dim greatest, int scope) {
    return fx_algebra_leaf(&b->graph->algebra, kind, unique_name(b, name, b->region), least, greatest, scope);
}

fx_dim fx_new_leaf(fx_builder *b, fx_value *value, fx_aspect aspect, int index, fx_atom_kind kind, const char *name,
                   fx_dim least, fx_dim greatest) {
    const fx_region *region = value->node->region;
    fx_leaf *leaf = FX_NEW(b->arena, fx_leaf, 1);
    *leaf = (fx_leaf){
        value->leaves, value, aspect, index,
        fx_algebra_leaf(&b->graph->algebra, kind, unique_name(b, name, region), least, greatest, region->depth)};
    leaf->atom->source = value->leaves = leaf;
    leaf->atom->range.low = aspect == FX_ASPECT_AXIS ? fx_max(leaf->atom->range.low, 0) : leaf->atom->range.low;
    return leaf->atom->dim;
}

void fx_give_shape(fx_builder *b, fx_value *value, const fx_shape *shape) {
    bool is_input = value->node->op == &fx_op_parameter && !value->node->region->parent;
    value->shape = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == FX_DIM_NONE)
            value->shape.dims[axis] =
                fx_new_leaf(b, value, FX_ASPECT_AXIS, axis, is_input ? FX_ATOM_AXIS : FX_ATOM_OPAQUE,
                            fx_arena_format(b->arena, "%s.%d", fx_value_label(b, value), axis),
                            is_input && (b->graph->is_guarded || (b->graph->is_one_batch && !axis)), FX_MAX_AXIS);
}

fx_dim fx_data_size(fx_call *call, int output, int axis, const char *measure, fx_dim least, fx_dim greatest) {
    if (!call->node || least == greatest)
        return least == greatest ? least : FX_DIM_NONE;
    fx_builder *b = call->builder;
    const char *name = fx_arena_format(b->arena, "%s(%s)", measure, fx_value_label(b, call->node->inputs[0]));
    return fx_new_leaf(b, call->node->outputs[output], FX_ASPECT_AXIS, axis, FX_ATOM_MEASURE, name, least,
                       greatest == FX_DIM_NONE ? FX_MAX_AXIS : greatest);
}

static void look_for_measure(const fx_atom *leaf, void *found) {
    *(bool *)found |= leaf->kind == FX_ATOM_MEASURE;
}

void fx_blame_data(fx_builder *b, fx_value *value, int axis, fx_dim cause) {
    fx_atom *atom = fx_dim_atom(value->shape.dims[axis]);
    bool found = false;
    fx_dim_each_leaf(cause, look_for_measure, &found);
    if (!found || !atom || atom->kind != FX_ATOM_OPAQUE || ((const fx_leaf *)atom->source)->value != value)
        return;
    atom->kind = FX_ATOM_MEASURE;
    atom->name = fx_arena_format(b->arena, "size(%s)", atom->name);
}

/* Stand-ins for tensors, with the values' dtypes and shapes. */
static fx_tensor **stand_ins(fx_builder *b, int count, fx_value *const *values) {
    fx_tensor **pointers = FX_NEW(b->arena, fx_tensor *, count), *tensors = FX_NEW(b->arena, fx_tensor, count);
    for (int i = 0; i < count; i++) {
        pointers[i] = &tensors[i];
        if (values[i]->constant)
            tensors[i] = *values[i]->constant;
        else
            tensors[i] = (fx_tensor){.dtype = values[i]->dtype, .shape = fx_shape_resolve(&values[i]->shape)};
    }
    return pointers;
}

static void make_unreachable(fx_node *node) {
    node->checks = true;
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->unreachable = true;
}

fx_call fx_call_on_graph(fx_builder *b, fx_node *node) {
    return (fx_call){.attributes = node->attributes,
                     .plan = fx_arena_array(b->arena, 1, node->op->plan_size),
                     .inputs = stand_ins(b, node->input_count, node->inputs),
                     .outputs = stand_ins(b, node->output_count, node->outputs),
                     .input_count = node->input_count,
                     .output_count = node->output_count,
                     .op = node->op,
                     .node = node,
                     .builder = b};
}

static void infer_outputs(fx_builder *b, fx_node *node) {
    fx_call call = fx_call_on_graph(b, node);
    fx_status failure = node->op->shape(&call);
    if (fx_status_code(failure) == FX_INVALID_ARGUMENT) {
        fx_text text = {0};
        fx_text_add(&text, "%s", fx_status_message(failure));
        fx_status_free(failure);
        fx_add_note(b, node, FX_PROBLEM, FX_DIM_NONE, fx_arena_text(b->arena, &text));
        make_unreachable(node);
        /* A rule may have said what it was asked to make, which tells people more than nothing does. */
        for (int i = 0; b->mode == FX_ASSUMING && i < node->output_count; i++)
            if (call.outputs[i]->shape.rank <= FX_MAX_RANK)
                fx_give_shape(b, node->outputs[i], &call.outputs[i]->shape);
        return;
    }
    fx_check(failure);
    for (int i = 0; i < node->output_count; i++) {
        fx_shape shape = fx_shape_resolve(&call.outputs[i]->shape);
        fx_give_shape(b, node->outputs[i], &shape);
    }
    if (!(node->op->flags & (FX_STATEFUL | FX_EFFECT)) && !fx_fold(&call))
        fx_infer_elements(&call);
}

void fx_infer(fx_builder *b, fx_node *node) {
    bool ranks_known = true;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]->unreachable) {
            make_unreachable(node);
            return;
        }
        ranks_known &= node->inputs[i]->shape.rank >= 0;
    }
    node->checks = !ranks_known;
    b->inferring = node;
    if (ranks_known || (node->op->flags & FX_ANY_RANK))
        infer_outputs(b, node);
}
