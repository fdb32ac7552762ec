/* What an eager op's definition says of its attributes, inputs and outputs. */
#include "eager.h"

FX_API TFE_Op *TFE_NewOp(TFE_Context *context, const char *type, TF_Status *status);
FX_API void TFE_DeleteOp(TFE_Op *op);

typedef struct {
    fx_op_instance instance;
    int count;
    const TF_DataType *types;
} checking;

static void check(void *context) {
    const checking *work = context;
    fx_compat_check_attributes(work->instance);
    fx_compat_check_inputs(work->instance, work->count, work->types);
}

/* Resources and lists are left to lowering. */
void fx_compat_check_eager_op(fx_arena *arena, const TFE_Op *op) {
    const FxPb__Node *node = &op->description.node;
    const FxPb__OpDefinition *definition = fx_compat_op_definition(node->op);
    TF_DataType *types = FX_NEW(arena, TF_DataType, op->inputs.count);
    for (int i = 0; i < op->inputs.count; i++)
        types[i] = op->inputs.items[i]->tensor ? op->inputs.items[i]->type : 0;
    checking work = {{definition, {node->n_attr, node->attr}, .variants_are_tensors = true}, op->inputs.count, types};
    if (definition)
        fx_check(fx_compat_about(node, fx_guard(check, &work)));
}

typedef struct {
    const FxPb__Node *node;
    const char *name;
    int (*length_of)(fx_op_instance op, const char *name);
    int length;
    const FxPb__OpAttribute *attribute;
} question;

/* A function has only the attributes that say how to run it. */
static void find_attribute(void *context) {
    static const FxPb__OpAttribute text = {.kind = FX_TF_STRING};
    question *asked = context;
    const FxPb__OpDefinition *definition = fx_compat_op_definition(asked->node->op);
    if (definition)
        asked->attribute = fx_compat_declared_attribute(definition, asked->name);
    else if (!strcmp(asked->name, "executor_type") || !strcmp(asked->name, "config_proto"))
        asked->attribute = &text;
    if (!asked->attribute)
        fx_raise(fx_reject("%s has no attribute '%s'", asked->node->op, asked->name));
}

FX_API TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *name, unsigned char *is_list, TF_Status *status) {
    question asked = {&op->description.node, name};
    if (!fx_compat_report(status, fx_guard(find_attribute, &asked)))
        return TF_ATTR_INT;
    *is_list = (asked.attribute->kind & FX_TF_LIST_OF) != 0;
    return fx_compat_attribute_type(asked.attribute);
}

FX_API TF_AttrType TFE_OpNameGetAttrType(TFE_Context *context, const char *type, const char *name,
                                         unsigned char *is_list, TF_Status *status) {
    TFE_Op *op = TFE_NewOp(context, type, status);
    const TF_AttrType found = op ? TFE_OpGetAttrType(op, name, is_list, status) : TF_ATTR_INT;
    TFE_DeleteOp(op);
    return found;
}

static void measure(void *context) {
    question *asked = context;
    const FxPb__Node *node = asked->node;
    const FxPb__OpDefinition *definition = fx_compat_op_definition(node->op);
    if (!definition)
        fx_raise(fx_fail(FX_NOT_FOUND, "'%s' is a function, and only an op's arguments can be measured", node->op));
    asked->length = asked->length_of((fx_op_instance){definition, {node->n_attr, node->attr}}, asked->name);
}

static int measured(question asked, TF_Status *status) {
    return fx_compat_report(status, fx_guard(measure, &asked)) ? asked.length : -1;
}

FX_API int TFE_OpGetInputLength(TFE_Op *op, const char *name, TF_Status *status) {
    return measured((question){&op->description.node, name, fx_compat_input_length}, status);
}

FX_API int TFE_OpGetOutputLength(TFE_Op *op, const char *name, TF_Status *status) {
    return measured((question){&op->description.node, name, fx_compat_output_length}, status);
}
