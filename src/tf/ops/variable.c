/* Variables of both styles. */
#include "ops/state.h"
#include "tf/ops/families.h"

static fx_value *variable(fx_builder *b, fx_tf_node *n) {
    fx_tf_session *session = n->lowering->session;
    const char *shared = fx_tf_text(n, "shared_name"), *container = fx_tf_text(n, "container");
    const char *name =
        fx_arena_format(b->arena, "%s%s%s", container, *container ? "/" : "", *shared ? shared : b->origin->name);
    fx_variable *found = fx_table_named(&session->variables, name);
    if (!found) {
        fx_dtype dtype = fx_tf_dtype(n, "dtype");
        fx_shape shape = fx_tf_recorded_shape(b->arena, session->graph, n->def, 0);
        if (!fx_is_dense(dtype))
            fx_refuse_dtype(b, dtype);
        fx_arena *arena = fx_tf_session_arena(n->lowering);
        found = fx_variable_new(arena, fx_arena_format(arena, "%s", name), dtype, &shape);
        fx_table_name(arena, &session->variables, found->name, found);
    }
    return op_variable(b, found);
}

fx_value *fx_tf_read_variable(fx_lowering *lowering, const fx_value *handle) {
    fx_builder *b = lowering->builder;
    fx_variable *variable = fx_variable_of(b, handle);
    /* Only a program writes a variable, and none that writes this one has been built, so it needs no lock here. */
    if (lowering->setting_up || variable->changes || !variable->value.data)
        return op_read_variable(b, variable);
    return fx_constant(b, &variable->value);
}

static fx_value *read(fx_builder *b, fx_tf_node *n) {
    return fx_tf_read_variable(n->lowering, n->in[0]);
}

static fx_value *gather(fx_builder *b, fx_tf_node *n) {
    int64_t batch_axes = fx_tf_int(n, "batch_dims");
    batch_axes += batch_axes < 0 ? fx_rank(b, n->in[1]) : 0;
    return op_gather(b, read(b, n), n->in[1], batch_axes, batch_axes);
}

fx_variable *fx_tf_changed_variable(fx_lowering *lowering, const fx_value *handle) {
    fx_variable *variable = fx_variable_of(lowering->builder, handle);
    if (!lowering->setting_up && !variable->changes) {
        variable->changes = true;
        lowering->session->version++;
    }
    return variable;
}

static fx_value *assign(fx_builder *b, fx_tf_node *n) {
    op_write_variable(b, fx_tf_changed_variable(n->lowering, n->in[0]), n->in[1]);
    return n->op->flags & FX_TF_GIVES_REFERENCE ? n->in[0] : NULL;
}

#define NAMES "container='' shared_name=''"

const fx_tf_op fx_tf_variable_ops[] = {
    {"Assign", assign, 2, .flags = FX_TF_TAKES_REFERENCE | FX_TF_GIVES_REFERENCE},
    {"AssignVariableOp", assign, 2},
    {"ReadVariableOp", read, 1},
    {"ResourceGather", gather, 2, 0, "batch_dims=0"},
    {"VarHandleOp", variable, 0, 0, NAMES},
    {"Variable", variable, 0, 0, NAMES, .flags = FX_TF_GIVES_REFERENCE},
    {"VariableV2", variable, 0, 0, NAMES, .flags = FX_TF_GIVES_REFERENCE},
    {0},
};
