/* TF_FinishOperation: completing a description from its op's definition, and adding it to the graph. */
#include <stdlib.h>

#include "arguments.h"
#include "base/text.h"
#include "description.h"
#include "lowering.h"
#include "new_nodes.h"

typedef struct {
    TF_OperationDescription *description;
    const FxPb__OpDefinition *definition;
    TF_DataType *types; /* of the inputs */
    bool are_certain;   /* none of those is a guess, as for an imported op that is not supported */
    TF_Operation *operation;
} finishing;

static void find_input_types(finishing *work) {
    TF_OperationDescription *description = work->description;
    work->types = FX_NEW(&description->arena, TF_DataType, description->inputs.count);
    work->are_certain = true;
    for (int i = 0; i < description->inputs.count; i++) {
        const TF_Output input = description->inputs.items[i];
        const int count = fx_compat_output_count(input.oper);
        if (input.index < 0 || input.index >= count)
            fx_raise(fx_reject("it takes output %d of '%s', which has %d", input.index, input.oper->def->name, count));
        work->types[i] = fx_compat_facts(input)->type;
        work->are_certain &= work->types[i] && fx_compat_definition_of(input.oper);
    }
}

static TF_DataType type_at(const void *types, int index) {
    return ((const TF_DataType *)types)[index];
}

static void complete_attributes(const finishing *work) {
    TF_OperationDescription *description = work->description;
    const FxPb__OpDefinition *definition = work->definition;
    if ((size_t)description->lengths.count != definition->n_input_arg)
        fx_raise(fx_reject("it takes %zu inputs or lists of inputs, not %d", definition->n_input_arg,
                           description->lengths.count));
    const TF_DataType *types = work->types;
    for (size_t i = 0; i < definition->n_input_arg; types += abs(description->lengths.items[i++]))
        fx_description_infer_from(description, definition->input_arg[i],
                                  (fx_argument){description->lengths.items[i], types, type_at});
    for (size_t i = 0; i < definition->n_attr; i++)
        if (definition->attr[i]->default_value)
            fx_description_offer(description, definition->attr[i]->name, definition->attr[i]->default_value);
}

/* Such a node is for the body of a function, and a call gives the value. */
static bool has_placeholder(const FxPb__Node *node) {
    for (size_t i = 0; i < node->n_attr; i++)
        if (node->attr[i]->value->placeholder)
            return true;
    return false;
}

static void check_against_definition(const finishing *work) {
    const TF_OperationDescription *description = work->description;
    const fx_op_instance op = {work->definition, {description->node.n_attr, description->node.attr}};
    fx_compat_check_attributes(op);
    if (has_placeholder(&description->node))
        return;
    for (size_t i = 0; i < op.definition->n_input_arg; i++) {
        const FxPb__OpArgument *input = op.definition->input_arg[i];
        const int wanted = fx_compat_argument_length(op, input), given = abs(description->lengths.items[i]);
        if (wanted != given)
            fx_raise(fx_reject("its input '%s' must be a list of %d, not of %d", input->name, wanted, given));
    }
    fx_compat_check_inputs(op, description->inputs.count, work->types);
}

static void complete(void *context) {
    finishing *work = context;
    find_input_types(work);
    complete_attributes(work);
    if (work->are_certain)
        check_against_definition(work);
}

/* In order, and each once. */
static void add_colocations(TF_OperationDescription *description) {
    const char **names = description->colocations.items;
    const int count = description->colocations.count;
    if (!count)
        return;
    qsort(names, (size_t)count, sizeof *names, fx_by_name);
    FxPb__Value *value = fx_pb_new(&description->arena, &fx_pb__value__descriptor);
    FxPb__List *list = value->list = fx_pb_new(&description->arena, &fx_pb__list__descriptor);
    list->s = FX_NEW(&description->arena, ProtobufCBinaryData, count);
    for (int i = 0; i < count; i++)
        if (!i || strcmp(names[i], names[i - 1]) != 0)
            list->s[list->n_s++] = (ProtobufCBinaryData){strlen(names[i]), (uint8_t *)names[i]};
    fx_description_offer(description, FX_COLOCATIONS, value);
}

/* Raises for an operation that is NULL or of another graph. */
static char **edges_of(const TF_OperationDescription *description) {
    TF_Graph *graph = description->graph;
    const int count = description->inputs.count;
    char **edges = FX_NEW(&graph->arena, char *, count + description->controls.count);
    for (int i = 0; i < count; i++)
        edges[i] = fx_compat_own_name(&graph->arena, graph, description->inputs.items[i]);
    for (int i = 0; i < description->controls.count; i++)
        edges[count + i] = fx_compat_own_name(&graph->arena, graph, (TF_Output){description->controls.items[i], -1});
    return edges;
}

static void finish(void *context) {
    finishing *work = context;
    TF_OperationDescription *description = work->description;
    TF_Graph *graph = description->graph;
    fx_check(fx_description_failure(description));
    if (!(work->definition = fx_compat_find_definition(&description->arena, &graph->tf, description->node.op)))
        fx_raise(fx_reject(FX_UNDEFINED_OP, description->node.op));
    char **edges = edges_of(description);
    fx_check(fx_compat_about(&description->node, fx_guard(complete, work)));
    add_colocations(description);

    const fx_bytes bytes = fx_pb_pack(&description->arena, &description->node);
    FxPb__Node *node = fx_pb_parse(&graph->arena, &fx_pb__node__descriptor, bytes.data, bytes.size);
    if (!node)
        fx_raise(fx_reject("'%s' is past protobuf's limit of 2 GiB", description->node.name));
    node->input = edges;
    node->n_input = (size_t)description->inputs.count + (size_t)description->controls.count;
    fx_compat_extend(graph, 1, &node, NULL);
    TF_Operation *operation = fx_compat_find(graph, node->name);
    if (!has_placeholder(node) && !fx_compat_is_checked_late(node->op))
        fx_compat_validate(operation);
    work->operation = operation;
}

FX_API TF_Operation *TF_FinishOperation(TF_OperationDescription *description, TF_Status *status) {
    finishing work = {description};
    fx_compat_report(status, fx_compat_locked(description->graph, finish, &work));
    fx_description_clear(description);
    fx_free(description);
    return work.operation;
}

/* A client has no way to take the graph's lock, so this takes it too. */
FX_API TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *description, TF_Status *status) {
    return TF_FinishOperation(description, status);
}
