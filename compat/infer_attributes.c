/* The attributes that follow from an op's inputs: their dtypes, and the lengths of lists. */
#include <limits.h>

#include "description.h"

static void offer_dtypes(TF_OperationDescription *description, const char *name, fx_argument argument, bool is_list) {
    if (fx_tf_find_attribute(&description->node, name))
        return;
    fx_arena *arena = &description->arena;
    const int count = is_list ? argument.count : 1;
    int32_t *types = FX_NEW(arena, int32_t, count);
    for (int i = 0; i < count; i++)
        if (!(types[i] = (int32_t)argument.type_of(argument.items, i) % FX_PB_REFERENCE_DTYPES))
            return; /* it comes from an op that is not supported */
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    if ((value->has_type = !is_list)) {
        value->type = *types;
    } else {
        value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
        value->list->n_type = (size_t)count;
        value->list->type = types;
    }
    fx_description_offer(description, name, value);
}

static bool is_list(const FxPb__OpArgument *declared) {
    return declared->number_attr || declared->type_list_attr;
}

void fx_description_infer_from(TF_OperationDescription *description, const FxPb__OpArgument *declared,
                               fx_argument argument) {
    if (is_list(declared) != (argument.count != FX_SINGLE))
        fx_raise(
            fx_reject("its input '%s' is %s", declared->name,
                      is_list(declared) ? "a list, and was given one tensor" : "one tensor, and was given a list"));
    if (declared->number_attr && !fx_tf_find_attribute(&description->node, declared->number_attr)) {
        FxPb__Value *length = fx_pb_new(&description->arena, &fx_pb__value__descriptor);
        length->has_i = true;
        length->i = argument.count;
        fx_description_offer(description, declared->number_attr, length);
    }
    if (declared->type_list_attr)
        offer_dtypes(description, declared->type_list_attr, argument, true);
    else if (declared->type_attr && argument.count)
        offer_dtypes(description, declared->type_attr, argument, false);
}

typedef struct {
    TF_OperationDescription *description;
    fx_argument argument;
} inference;

static void infer_next(void *context) {
    const inference *work = context;
    TF_OperationDescription *description = work->description;
    const FxPb__OpDefinition *definition = fx_compat_op_definition(description->node.op);
    if (!definition || (size_t)description->argument_count >= definition->n_input_arg)
        return;
    const FxPb__OpArgument *declared = definition->input_arg[description->argument_count++];
    /* A list may be given one tensor at a time. Its end is then unknown, and the caller sets the attributes. */
    if (is_list(declared) && work->argument.count == FX_SINGLE)
        description->argument_count = INT_MAX;
    else
        fx_description_infer_from(description, declared, work->argument);
}

void fx_description_infer(TF_OperationDescription *description, fx_argument argument) {
    if (!description->failure)
        description->failure =
            fx_compat_about(&description->node, fx_guard(infer_next, &(inference){description, argument}));
}
