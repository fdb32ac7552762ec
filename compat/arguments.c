#include "arguments.h"

const FxPb__OpDefinition *fx_compat_definition_of(TF_Operation *operation) {
    TF_Graph *graph = operation->graph;
    if (!operation->definition)
        operation->definition = fx_compat_find_definition(&graph->arena, &graph->tf, operation->def->op);
    return operation->definition;
}

static fx_op_instance instance_of(TF_Operation *operation) {
    const FxPb__Node *node = operation->def;
    if (!fx_compat_definition_of(operation))
        fx_raise(fx_fail(FX_UNSUPPORTED, FX_UNKNOWN_OP, node->op));
    return (fx_op_instance){operation->definition, {node->n_attr, node->attr}};
}

static TF_DataType full_type(fx_op_instance op, const FxPb__OpArgument *argument, int index) {
    return fx_compat_argument_type(op, argument, index) + (argument->is_ref ? FX_PB_REFERENCE_DTYPES : 0);
}

/* It changes nothing until all the attributes have been read once. */
static void declare_outputs(void *context) {
    TF_Operation *operation = context;
    const fx_op_instance op = instance_of(operation);
    FxPb__OpArgument *const *outputs = op.definition->output_arg;
    int64_t count = 0;
    for (size_t i = 0; i < op.definition->n_output_arg; i++) {
        const int length = fx_compat_argument_length(op, outputs[i]);
        if ((count += length) > FX_MAX_OUTPUTS)
            return;
        if (length)
            fx_compat_argument_type(op, outputs[i], 0);
    }
    while (operation->outputs.count < count)
        FX_PUSH(&operation->graph->arena, operation->outputs, (fx_output_facts){.shape = {FX_UNKNOWN_RANK}});
    operation->outputs.count = (int)count;
    fx_output_facts *facts = operation->outputs.items;
    for (size_t i = 0; i < op.definition->n_output_arg; i++) {
        for (int k = 0, length = fx_compat_argument_length(op, outputs[i]); k < length; k++, facts++) {
            const TF_DataType type = full_type(op, outputs[i], k);
            facts->stands_alone &= facts->type == type;
            facts->type = type;
        }
    }
}

void fx_compat_declare_outputs(TF_Operation *operation) {
    fx_status failure = fx_guard(declare_outputs, operation);
    if (fx_status_code(failure) == FX_OUT_OF_MEMORY)
        fx_raise(failure);
    fx_status_free(failure);
}

typedef struct {
    TF_Input input;
    TF_DataType type;
} typing;

static void find_input_type(void *context) {
    typing *work = context;
    const fx_op_instance op = instance_of(work->input.oper);
    for (size_t i = 0, index = (size_t)work->input.index; !work->type && i < op.definition->n_input_arg; i++) {
        const size_t length = (size_t)fx_compat_argument_length(op, op.definition->input_arg[i]);
        if (index < length)
            work->type = full_type(op, op.definition->input_arg[i], (int)index);
        index -= length;
    }
}

FX_API TF_DataType TF_OperationInputType(TF_Input input) {
    if (input.index < 0 || input.index >= input.oper->inputs.count)
        return 0;
    typing work = {input};
    fx_status_free(fx_compat_locked(input.oper->graph, find_input_type, &work));
    return work.type ? work.type
                     : TF_OperationOutputType(input.oper->inputs.items[input.index]) % FX_PB_REFERENCE_DTYPES;
}

typedef struct {
    TF_Operation *operation;
    const char *name;
    int (*length_of)(fx_op_instance op, const char *name);
    int length;
} measuring;

static void measure(void *context) {
    measuring *work = context;
    work->length = work->length_of(instance_of(work->operation), work->name);
}

static int measured(measuring work, TF_Status *status) {
    return fx_compat_report(status, fx_compat_locked(work.operation->graph, measure, &work)) ? work.length : -1;
}

FX_API int TF_OperationInputListLength(TF_Operation *operation, const char *name, TF_Status *status) {
    return measured((measuring){operation, name, fx_compat_input_length}, status);
}

FX_API int TF_OperationOutputListLength(TF_Operation *operation, const char *name, TF_Status *status) {
    return measured((measuring){operation, name, fx_compat_output_length}, status);
}
