/* The functions of an eager context, and attributes that name them. A function that is removed keeps its memory until
 * the context is deleted, since a program that is running may borrow from it. */
#include "eager.h"
#include "function.h"
#include "op_definition.h"
#include "tf/lower/library.h"

typedef struct {
    fx_arena scratch;
    TFE_Context *context;
    const TF_Function *function; /* or else its bytes */
    ProtobufCBinaryData bytes;
    const char *name;
} change;

static int64_t *registrations_of(TFE_Context *context, const char *name) {
    fx_arena *arena = &context->arena;
    int64_t *count = fx_table_named(&context->registrations, name);
    if (!count)
        fx_table_name(arena, &context->registrations, fx_arena_format(arena, "%s", name),
                      count = FX_NEW(arena, int64_t, 1));
    return count;
}

/* The library checks that one which is there already is equal, and then keeps none of the bytes. */
static void add_function(void *context) {
    change *work = context;
    fx_arena *arena = &work->context->arena;
    ProtobufCBinaryData bytes = work->function ? fx_compat_function_bytes(&work->scratch, work->function) : work->bytes;
    const FxPb__Function *function = fx_pb_parse(&work->scratch, &fx_pb__function__descriptor, bytes.data, bytes.len);
    if (!function || !function->signature || !function->signature->name || !*function->signature->name)
        fx_raise(fx_reject("the %zu bytes are not a FunctionDef that has a name", bytes.len));
    if (fx_compat_op_definition(function->signature->name))
        fx_raise(fx_reject("the function '%s' has the name of an op", function->signature->name));
    int64_t *count = registrations_of(work->context, function->signature->name);
    FxPb__Library library = {.n_function = 1, .function = &bytes};
    if (!*count) {
        bytes.data = fx_arena_copy(arena, bytes.data, bytes.len);
        library = fx_compat_with_enclosed(arena, 1, &bytes);
    }
    fx_tf_library_add(*count ? &work->scratch : arena, &work->context->library, &library);
    work->context->library_version += !(*count)++;
}

static void remove_function(void *context) {
    const change *work = context;
    int64_t *count = fx_table_named(&work->context->registrations, work->name);
    if (!count || !*count)
        fx_raise(fx_reject("there is no function '%s' to remove", work->name));
    if (--*count)
        return;
    fx_table_forget(&work->context->library.functions, work->name);
    work->context->library_version++;
}

static void apply(void (*body)(void *), change work, TF_Status *status) {
    fx_compat_report(status, fx_compat_with_context(work.context, body, &work));
    fx_arena_clear(&work.scratch);
}

FX_API void TFE_ContextAddFunctionDef(TFE_Context *context, const char *bytes, size_t size, TF_Status *status) {
    apply(add_function, (change){.context = context, .bytes = {size, (uint8_t *)bytes}}, status);
}

FX_API void TFE_ContextAddFunction(TFE_Context *context, TF_Function *function, TF_Status *status) {
    apply(add_function, (change){.context = context, .function = function}, status);
}

FX_API void TFE_ContextRemoveFunction(TFE_Context *context, const char *name, TF_Status *status) {
    apply(remove_function, (change){.context = context, .name = name}, status);
}

FX_API unsigned char TFE_ContextHasFunction(TFE_Context *context, const char *name) {
    fx_lock(&context->mutex);
    const bool has = fx_table_named(&context->library.functions, name);
    fx_unlock(&context->mutex);
    return has;
}

/* ---- Attributes ---- */

typedef struct {
    TF_OperationDescription *description;
    const char *name;
    const TFE_Op *const *functions;
    int count; /* FX_SINGLE unless it is a list */
} naming;

/* An op stands for its name, with the attributes that it has now. */
static FxPb__FunctionName *name_of(fx_arena *arena, const TFE_Op *op) {
    const FxPb__Node *node = &op->description.node;
    fx_check(fx_description_failure(&op->description));
    FxPb__FunctionName *name = fx_pb_new(arena, &fx_pb__function_name__descriptor);
    name->name = fx_arena_format(arena, "%s", node->op);
    name->attr = FX_NEW(arena, ProtobufCBinaryData, node->n_attr);
    for (; name->n_attr < node->n_attr; name->n_attr++) {
        const fx_bytes bytes = fx_pb_pack(arena, node->attr[name->n_attr]);
        name->attr[name->n_attr] = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    }
    return name;
}

static void set_functions(void *context) {
    const naming *work = context;
    fx_arena *arena = &work->description->arena;
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    if (work->count == FX_SINGLE) {
        value->func = name_of(arena, *work->functions);
    } else {
        value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
        value->list->func = FX_NEW(arena, FxPb__FunctionName *, work->count);
        for (int i = 0; i < work->count; i++)
            value->list->func[value->list->n_func++] = name_of(arena, work->functions[i]);
    }
    fx_description_put(work->description, work->name, value);
}

static void name_functions(naming work) {
    if (!work.description->failure)
        work.description->failure = fx_guard(set_functions, &work);
}

FX_API void TFE_OpSetAttrFunction(TFE_Op *op, const char *name, const TFE_Op *function) {
    name_functions((naming){&op->description, name, &function, FX_SINGLE});
}

FX_API void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *name, const TFE_Op **functions, int count) {
    name_functions((naming){&op->description, name, functions, (int)fx_max(count, 0)});
}

FX_API void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *name, const char *function, size_t length) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_FUNC, FX_SINGLE, &function, &length});
}
