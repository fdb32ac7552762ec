/* An iterator is hidden variables of the session: its position, which its handle stands for, and one for each
 * component, with the elements along the first axis. */
#include "datasets.h"

#include "lowering.h"
#include "ops/control.h"
#include "ops/index.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "ops/state.h"
#include "ops/variable.h"
#include "tf/lower/scope.h"

enum { WHOLE, SLICED };

/* MakeIterator reads the components from the node, so the handle holds nothing. */
static fx_value *dataset(fx_builder *b, fx_tf_node *n) {
    return op_variable(b, fx_temporary_variable(b, FX_INT64, &(fx_shape){0}));
}

static fx_variable *declare(fx_tf_session *session, const char *name, fx_dtype dtype, const fx_shape *shape) {
    fx_variable *found = fx_table_named(&session->state.variables, name);
    if (!found) {
        found = fx_variable_new(session->arena, fx_arena_format(session->arena, "%s", name), dtype, shape);
        fx_table_name(session->arena, &session->state.variables, found->name, found);
        FX_PUSH(session->arena, session->state.all_variables, found);
    }
    return found;
}

static const char *component_name(fx_builder *b, const fx_variable *position, int index) {
    return fx_arena_format(b->arena, "component %d of %s", index, position->name);
}

static fx_value *iterator(fx_builder *b, fx_tf_node *n) {
    const FxPb__List *types = fx_tf_list(n, "output_types", FX_TF_TYPE);
    const char *shared = fx_tf_text(n, "shared_name");
    const char *name = *shared ? fx_arena_format(b->arena, "iterator %s/%s", fx_tf_text(n, "container"), shared)
                               : fx_arena_format(b->arena, "iterator %s", fx_tf_call_path(n));
    fx_tf_session *session = n->lowering->session;
    fx_variable *position = declare(session, name, FX_INT64, &(fx_shape){0});
    for (int i = 0; i < (int)types->n_type; i++) {
        const fx_dtype dtype = fx_pb_dtype(types->type[i]);
        if (!fx_is_dense(dtype))
            fx_refuse_dtype(b, dtype);
        const fx_shape element = fx_tf_recorded_shape(session->graph, n->def, i);
        fx_shape shape = element.rank < 0 ? element : fx_shape_of_rank(1);
        for (int axis = 0; axis < element.rank; axis++)
            fx_shape_append(&shape, element.dims[axis]);
        declare(session, component_name(b, position, i), dtype, &shape);
    }
    return op_variable(b, position);
}

/* The handles of the components' variables, of which there must be `count`. */
static fx_values components_of(fx_builder *b, const fx_tf_node *n, const fx_value *handle, int count) {
    const fx_variable *position = fx_variable_of(b, handle);
    const fx_table *variables = &n->lowering->session->state.variables;
    fx_values found = {0};
    for (fx_variable *each; (each = fx_table_named(variables, component_name(b, position, found.count)));)
        FX_PUSH(b->arena, found, op_variable(b, each));
    if (!count || found.count != count)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d components, but '%s' has %d", count, position->name, found.count);
    return found;
}

static fx_value *make_iterator(fx_builder *b, fx_tf_node *n) {
    const fx_tf_node *source = &((const fx_tf_state *)n)->inputs.items[0].source->node;
    if (!source->op || source->op->lower != dataset || !source->in)
        fx_build_fail(b, FX_UNSUPPORTED, "its dataset must come straight from TensorDataset or TensorSliceDataset");
    const fx_values components = components_of(b, n, n->in[1], source->input_count);
    for (int i = 0; i < components.count; i++) {
        fx_value *elements = source->op->variant == WHOLE
                                 ? op_expand_dims(b, source->in[i], 0)
                                 : op_ensure_size(b, source->in[i], 0, op_size(b, source->in[0], 0));
        op_write_variable(b, fx_tf_changed_variable(n->lowering, components.items[i]), elements, false);
    }
    op_write_variable(b, fx_tf_changed_variable(n->lowering, n->in[1]), fx_integer(b, 0), false);
    return NULL;
}

static fx_values position_or_end(fx_builder *b, bool has_next, void *position) {
    static const fx_fault end = {"End of sequence", FX_INVALID_ARGUMENT, .when_reached = true,
                                 .reason = FX_NO_SUCH_OUTPUT};
    fx_values results = {0};
    FX_PUSH(b->arena, results, has_next ? position : op_fault(b, &end, FX_INT64, &(fx_shape){0}, 0, NULL));
    if (!has_next)
        results.items[0]->node->effect = true;
    return results;
}

static fx_value *get_next(fx_builder *b, fx_tf_node *n) {
    fx_values values = components_of(b, n, n->in[0], (int)fx_tf_list(n, "output_types", FX_TF_TYPE)->n_type);
    for (int i = 0; i < values.count; i++)
        values.items[i] = fx_tf_read_variable(n->lowering, values.items[i]);
    fx_value *length = op_int64(b, op_size(b, values.items[0], 0));
    fx_loan loan = {fx_tf_changed_variable(n->lowering, n->in[0])};
    op_borrow_variables(b, 1, &loan);
    fx_value *position = loan.value;
    loan.value = op_add(b, position, fx_integer(b, 1));
    op_return_variable(b, &loan);
    position = op_if(b, op_less(b, position, length), position_or_end, position).items[0];
    for (int i = 0; i < values.count; i++)
        values.items[i] = op_gather(b, values.items[i], position, 0, 0);
    return fx_tf_give(n, values.count, values.items);
}

const fx_tf_op fx_compat_dataset_rows[] = {
    {"Iterator", iterator, 0, .port = "handle"},
    {"IteratorGetNext", get_next, 1, .flags = FX_TF_HAS_EFFECT,
     .ports = (fx_tf_ports){{"components", "output_types"}, {0}}},
    {"IteratorV2", iterator, 0, .port = "handle"},
    {"MakeIterator", make_iterator, 2, .flags = FX_TF_ONLY_EFFECT},
    {"TensorDataset", dataset, FX_TF_AT_LEAST(1), WHOLE, .port = "handle"},
    {"TensorSliceDataset", dataset, FX_TF_AT_LEAST(1), SLICED, .port = "handle"},
    {0},
};

bool fx_compat_is_dataset_op(const char *type) {
    return fx_compat_has_row(fx_compat_dataset_rows, type);
}
