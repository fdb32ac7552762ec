/* TF_ApiDefMap: how ops are to be named and documented, for programs that generate a language's bindings. */
#include "base/lock.h"
#include "op_definition.h"
#include "text_blocks.h"
#include "tf/format/text_format.h"

struct TF_ApiDefMap {
    fx_arena arena;
    pthread_mutex_t mutex;
    fx_table apis;
    bool was_read; /* after which nothing more can be put */
};

typedef struct {
    fx_arena arena;
    TF_ApiDefMap *map;
    fx_string given;
    TF_Buffer *result;
} request;

static bool perform(void (*body)(void *), request *work, TF_Status *status) {
    fx_lock(&work->map->mutex);
    fx_status failure = fx_guard(body, work);
    fx_unlock(&work->map->mutex);
    fx_arena_clear(&work->arena);
    return fx_compat_report(status, failure);
}

static bool has_text(const char *text) {
    return text && *text;
}

/* ---- Starting from the ops' definitions ---- */

static FxPb__ApiArgument **argument_apis(fx_arena *arena, size_t count, FxPb__OpArgument *const *arguments) {
    FxPb__ApiArgument **apis = FX_NEW(arena, FxPb__ApiArgument *, count);
    for (size_t i = 0; i < count; i++) {
        apis[i] = fx_pb_new(arena, &fx_pb__api_argument__descriptor);
        apis[i]->name = apis[i]->rename_to = arguments[i]->name;
        apis[i]->description = arguments[i]->description;
    }
    return apis;
}

static FxPb__Api *plain_api(fx_arena *arena, const FxPb__OpDefinition *op) {
    FxPb__Api *api = fx_pb_new(arena, &fx_pb__api__descriptor);
    api->graph_op_name = op->name;
    api->has_visibility = true;
    api->visibility = FX_PB__VISIBILITY__VISIBLE;
    api->endpoint = FX_NEW(arena, FxPb__ApiEndpoint *, api->n_endpoint = 1);
    api->endpoint[0] = fx_pb_new(arena, &fx_pb__api_endpoint__descriptor);
    api->endpoint[0]->name = op->name;
    api->in_arg = argument_apis(arena, api->n_in_arg = op->n_input_arg, op->input_arg);
    api->out_arg = argument_apis(arena, api->n_out_arg = op->n_output_arg, op->output_arg);
    api->arg_order = FX_NEW(arena, char *, api->n_arg_order = op->n_input_arg);
    for (size_t i = 0; i < op->n_input_arg; i++)
        api->arg_order[i] = op->input_arg[i]->name;
    api->attr = FX_NEW(arena, FxPb__ApiAttribute *, api->n_attr = op->n_attr);
    for (size_t i = 0; i < op->n_attr; i++) {
        api->attr[i] = fx_pb_new(arena, &fx_pb__api_attribute__descriptor);
        api->attr[i]->name = api->attr[i]->rename_to = op->attr[i]->name;
        api->attr[i]->default_value = op->attr[i]->default_value;
        api->attr[i]->description = op->attr[i]->description;
    }
    api->summary = op->summary;
    api->description = op->description;
    return api;
}

static void read_ops(void *context) {
    const request *work = context;
    fx_arena *arena = &work->map->arena;
    const FxPb__OpList *list = fx_pb_parse(arena, &fx_pb__op_list__descriptor, work->given.data, work->given.size);
    if (!list)
        fx_raise(fx_reject("the buffer's %zu bytes are not an OpList", work->given.size));
    for (size_t i = 0; i < list->n_op; i++)
        fx_table_name(arena, &work->map->apis, list->op[i]->name, plain_api(arena, list->op[i]));
}

FX_API void TF_DeleteApiDefMap(TF_ApiDefMap *map) {
    if (map)
        fx_arena_clear(&map->arena);
    fx_free(map);
}

FX_API TF_ApiDefMap *TF_NewApiDefMap(TF_Buffer *ops, TF_Status *status) {
    TF_ApiDefMap *map = fx_allocate(sizeof *map);
    if (!fx_compat_report(status, map ? FX_OK : fx_out_of_memory()) || !map)
        return NULL;
    *map = (TF_ApiDefMap){.mutex = PTHREAD_MUTEX_INITIALIZER};
    if (perform(read_ops, &(request){.map = map, .given = {ops->data, ops->length}}, status))
        return map;
    TF_DeleteApiDefMap(map);
    return NULL;
}

/* ---- Overriding ---- */

static void override(char **text, char *newer) {
    *text = has_text(newer) ? newer : *text;
}

static _Noreturn void refuse_name(const FxPb__Api *api, const char *what, const char *name) {
    fx_raise(fx_compat_fail(TF_FAILED_PRECONDITION, "%s has no %s '%s'", api->graph_op_name, what, name));
}

static void merge_argument(const FxPb__Api *api, size_t count, FxPb__ApiArgument *const *arguments,
                           const FxPb__ApiArgument *newer) {
    while (count && strcmp((*arguments)->name, newer->name) != 0)
        count--, arguments++;
    if (!count)
        refuse_name(api, "argument", newer->name);
    override(&(*arguments)->rename_to, newer->rename_to);
    override(&(*arguments)->description, newer->description);
}

static void merge_attribute(const FxPb__Api *api, const FxPb__ApiAttribute *newer) {
    size_t at = 0;
    while (at < api->n_attr && strcmp(api->attr[at]->name, newer->name) != 0)
        at++;
    if (at == api->n_attr)
        refuse_name(api, "attribute", newer->name);
    override(&api->attr[at]->rename_to, newer->rename_to);
    override(&api->attr[at]->description, newer->description);
    if (newer->default_value)
        api->attr[at]->default_value = newer->default_value;
}

static void merge_order(FxPb__Api *api, const FxPb__Api *newer) {
    bool is_permutation = newer->n_arg_order == api->n_arg_order;
    for (size_t i = 0; is_permutation && i < api->n_arg_order; i++) {
        is_permutation = false;
        for (size_t k = 0; k < newer->n_arg_order; k++)
            is_permutation |= !strcmp(api->arg_order[i], newer->arg_order[k]);
    }
    if (!is_permutation)
        fx_raise(fx_compat_fail(TF_FAILED_PRECONDITION, "the arg_order of %s must name each of its %zu inputs once",
                                api->graph_op_name, api->n_arg_order));
    api->arg_order = newer->arg_order;
}

static char *joined_lines(fx_arena *arena, const char *first, const char *second) {
    return fx_arena_format(arena, "%s\n%s", first ? first : "", second ? second : "");
}

static void merge(fx_arena *arena, FxPb__Api *api, const FxPb__Api *newer) {
    api->visibility = newer->visibility ? newer->visibility : api->visibility;
    if (newer->n_endpoint) {
        api->n_endpoint = newer->n_endpoint;
        api->endpoint = newer->endpoint;
    }
    for (size_t i = 0; i < newer->n_in_arg; i++)
        merge_argument(api, api->n_in_arg, api->in_arg, newer->in_arg[i]);
    for (size_t i = 0; i < newer->n_out_arg; i++)
        merge_argument(api, api->n_out_arg, api->out_arg, newer->out_arg[i]);
    if (newer->n_arg_order)
        merge_order(api, newer);
    for (size_t i = 0; i < newer->n_attr; i++)
        merge_attribute(api, newer->attr[i]);
    override(&api->summary, newer->summary);
    override(&api->description, newer->description);
    if (has_text(newer->description_prefix))
        api->description = joined_lines(arena, newer->description_prefix, api->description);
    if (has_text(newer->description_suffix))
        api->description = joined_lines(arena, api->description, newer->description_suffix);
}

static void put(void *context) {
    request *work = context;
    TF_ApiDefMap *map = work->map;
    if (map->was_read)
        fx_raise(fx_compat_fail(TF_FAILED_PRECONDITION, "TF_ApiDefMapPut cannot follow TF_ApiDefMapGet"));
    const char *given = fx_arena_string(&work->arena, work->given.data, work->given.size);
    if (strlen(given) != work->given.size)
        fx_raise(fx_reject("the text of the ApiDefs holds a NUL"));
    const char *text = fx_compat_quote_blocks(&work->arena, given);
    const FxPb__ApiList *list =
        fx_pb_parse_text(&map->arena, &fx_pb__api_list__descriptor, "ApiDefs", text, strlen(text));
    for (size_t i = 0; i < list->n_op; i++) {
        FxPb__Api *api = fx_table_named(&map->apis, list->op[i]->graph_op_name);
        if (api)
            merge(&map->arena, api, list->op[i]);
    }
}

FX_API void TF_ApiDefMapPut(TF_ApiDefMap *map, const char *text, size_t size, TF_Status *status) {
    perform(put, &(request){.map = map, .given = {text, size}}, status);
}

/* ---- Reading ---- */

static void replace_all(fx_arena *arena, char **text, const char *old, const char *new) {
    if (!*text || !strstr(*text, old))
        return;
    fx_text changed = {0};
    const char *rest = *text;
    for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
        fx_text_add(&changed, "%.*s%s", (int)(found - rest), rest, new);
    fx_text_add(&changed, "%s", rest);
    *text = fx_arena_text(arena, &changed);
}

/* The documentation has names in backquotes. */
static void rename_in_documentation(fx_arena *arena, FxPb__Api *api, const char *old, const char *new) {
    if (!new || !strcmp(old, new))
        return;
    old = fx_arena_format(arena, "`%s`", old);
    new = fx_arena_format(arena, "`%s`", new);
    for (size_t i = 0; i < api->n_in_arg; i++)
        replace_all(arena, &api->in_arg[i]->description, old, new);
    for (size_t i = 0; i < api->n_out_arg; i++)
        replace_all(arena, &api->out_arg[i]->description, old, new);
    for (size_t i = 0; i < api->n_attr; i++)
        replace_all(arena, &api->attr[i]->description, old, new);
    replace_all(arena, &api->summary, old, new);
    replace_all(arena, &api->description, old, new);
}

static void get(void *context) {
    request *work = context;
    fx_arena *arena = &work->arena;
    work->map->was_read = true;
    const FxPb__Api *stored = fx_table_get(&work->map->apis, work->given.data, work->given.size);
    if (!stored)
        return;
    const fx_bytes bytes = fx_pb_pack(arena, stored);
    FxPb__Api *api = fx_pb_parse(arena, &fx_pb__api__descriptor, bytes.data, bytes.size);
    if (!api)
        fx_raise(fx_reject("the ApiDef of %s is past protobuf's limit of 2 GiB", stored->graph_op_name));
    rename_in_documentation(arena, api, api->graph_op_name, api->endpoint[0]->name);
    for (size_t i = 0; i < api->n_in_arg; i++)
        rename_in_documentation(arena, api, api->in_arg[i]->name, api->in_arg[i]->rename_to);
    for (size_t i = 0; i < api->n_out_arg; i++)
        rename_in_documentation(arena, api, api->out_arg[i]->name, api->out_arg[i]->rename_to);
    for (size_t i = 0; i < api->n_attr; i++)
        rename_in_documentation(arena, api, api->attr[i]->name, api->attr[i]->rename_to);
    if (!(work->result = TF_NewBuffer()))
        fx_raise(fx_out_of_memory());
    fx_check(fx_compat_serialize(api, work->result));
}

/* NULL, with no failure, for an op that the map lacks. */
FX_API TF_Buffer *TF_ApiDefMapGet(TF_ApiDefMap *map, const char *name, size_t size, TF_Status *status) {
    request work = {.map = map, .given = {name, size}};
    if (perform(get, &work, status))
        return work.result;
    TF_DeleteBuffer(work.result);
    return NULL;
}
