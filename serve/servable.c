#include "servable.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>

#include "settings.h"

#define DEFAULT_SIGNATURE "serving_default"

/* Compiles it. What the route points to is in `lasting`. */
static route make_route(workspace *space, workspace *lasting, fx_signature *signature) {
    route made = {signature};
    check(space, fx_signature_prepare(signature));
    while (fx_signature_input(signature, made.input_count))
        made.input_count++;
    while (fx_signature_output(signature, made.output_count))
        made.output_count++;
    const char *obstacle = "";
    if (settings.batching)
        check(space, fx_signature_batch_obstacle(signature, &obstacle));
    made.joins = !obstacle;
    if (!(made.output_names = try_allot(lasting, made.output_count * sizeof *made.output_names)))
        refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    for (size_t i = 0; i < made.output_count; i++)
        made.output_names[i] = fx_spec_name(fx_signature_output(signature, i));
    return made;
}

int output_index(const route *way, const char *name) {
    for (size_t i = 0; i < way->output_count; i++)
        if (!strcmp(way->output_names[i], name))
            return (int)i;
    return -1;
}

static void free_outputs(void *context) {
    fx_tensor **outputs = context;
    while (*outputs)
        fx_tensor_free(*outputs++);
}

fx_tensor **new_outputs(workspace *space, const route *way) {
    fx_tensor **outputs = NEW(space, fx_tensor *, way->output_count + 1);
    defer(space, free_outputs, (void *)outputs);
    return outputs;
}

/* The name by which the library knows it. A model that declares none has only its default. */
static const char *own_name(const servable *version, const served_signature *signature) {
    return fx_model_signature_name(version->model, 0) ? signature->name : NULL;
}

typedef struct {
    servable *version;
    const char *path;
    served_signature *signature;
} loading;

static void compile_signature(void *context) {
    const loading *work = context;
    workspace *space = &work->version->space;
    fx_signature *signature;
    check(space, fx_model_signature(work->version->model, own_name(work->version, work->signature), &signature));
    work->signature->whole = make_route(space, space, signature);
}

/* A signature that cannot run is refused when it is called. That fails the version only for its default or its last. */
static void compile_signatures(loading *work) {
    servable *version = work->version;
    workspace *space = &version->space;
    size_t declared = 0, faults = 0;
    while (fx_model_signature_name(version->model, declared))
        declared++;
    version->signature_count = declared ? declared : 1;
    version->signatures = NEW(space, served_signature, version->signature_count);
    for (size_t i = 0; i < version->signature_count; i++) {
        served_signature *signature = work->signature = &version->signatures[i];
        signature->name = declared ? fx_model_signature_name(version->model, i) : DEFAULT_SIGNATURE;
        if (attempt(space, compile_signature, work))
            continue;
        signature->code = space->code;
        signature->fault =
            text_in_space(space, "the signature '%s' cannot run: %s", signature->name, failure_message(space));
        if (!strcmp(signature->name, DEFAULT_SIGNATURE) || ++faults == declared ||
            space->code == CODE_RESOURCE_EXHAUSTED || space->code == CODE_DEADLINE_EXCEEDED)
            refuse(space, signature->code, "%s", signature->fault);
    }
    /* One that writes a variable has outdated the programs of those before it, and what is known of their rows. */
    for (size_t i = 0; i + 1 < version->signature_count; i++)
        if (!version->signatures[i].fault)
            version->signatures[i].whole = make_route(space, space, version->signatures[i].whole.signature);
}

static Wire__PortEntry **describe_ports(workspace *space, const fx_signature *signature,
                                        const fx_spec *(*spec_at)(const fx_signature *, size_t), size_t count) {
    Wire__PortEntry **entries = new_messages(space, &wire__port_entry__descriptor, count);
    for (size_t i = 0; i < count; i++) {
        const fx_spec *spec = spec_at(signature, i);
        int64_t sizes[MOST_AXES];
        for (int axis = 0; axis < fx_spec_rank(spec); axis++)
            if (!fx_formula_value(fx_spec_size(spec, axis), &sizes[axis]))
                sizes[axis] = -1;
        entries[i]->key = (char *)fx_spec_name(spec);
        Wire__Port *port = entries[i]->value = new_message(space, &wire__port__descriptor);
        port->encoding_case = WIRE__PORT__ENCODING_NAME;
        port->name = (char *)fx_spec_tensor(spec);
        port->dtype = wire_dtype(fx_spec_dtype(spec));
        port->tensor_shape = shape_message(space, fx_spec_rank(spec), sizes);
    }
    return entries;
}

static Wire__Signature *describe_route(workspace *space, const route *way) {
    Wire__Signature *signature = new_message(space, &wire__signature__descriptor);
    signature->method_name = "tensorflow/serving/predict";
    signature->inputs =
        describe_ports(space, way->signature, fx_signature_input, signature->n_inputs = way->input_count);
    signature->outputs =
        describe_ports(space, way->signature, fx_signature_output, signature->n_outputs = way->output_count);
    return signature;
}

static void gather_definitions(servable *version) {
    workspace *space = &version->space;
    const char *name = "";
    fx_string bytes;
    size_t count = 0;
    for (; name; count += name != NULL)
        check(space, fx_model_signature_def(version->model, count, &name, &bytes));
    Wire__Signatures *all = version->definitions = new_message(space, &wire__signatures__descriptor);
    all->n_signature_def = count + !own_name(version, version->signatures);
    all->signature_def = new_messages(space, &wire__signature_entry__descriptor, all->n_signature_def);
    for (size_t i = 0; i < all->n_signature_def; i++) {
        if (i < count)
            check(space, fx_model_signature_def(version->model, i, &name, &bytes));
        all->signature_def[i]->key = (char *)(i < count ? name : DEFAULT_SIGNATURE);
        all->signature_def[i]->value = i < count ? unpack_message(space, &wire__signature__descriptor, bytes)
                                                 : describe_route(space, &version->signatures->whole);
    }
}

static void tell_of_signatures(servable *version) {
    for (size_t i = 0; i < version->signature_count; i++) {
        const served_signature *signature = &version->signatures[i];
        const char *obstacle = NULL;
        if (signature->fault) {
            say("warning: model '%s' version %" PRId64 ": %s", version->model_name, version->number, signature->fault);
        } else if (settings.batching) {
            check(&version->space, fx_signature_batch_obstacle(signature->whole.signature, &obstacle));
            say("model '%s' version %" PRId64 ": batching is %s for '%s': %s", version->model_name, version->number,
                obstacle ? "off" : "on", signature->name, obstacle ? obstacle : "its rows are independent");
        }
    }
}

static void load(void *context) {
    loading *work = context;
    servable *version = work->version;
    check(&version->space, fx_model_load(work->path, settings.options, &version->model));
    compile_signatures(work);
    gather_definitions(version);
    if (settings.warm_up)
        warm_up(version, work->path);
    tell_of_signatures(version);
}

static bool is_stopping(void *context) {
    return stopping;
}

static fx_status try_loading(void *context) {
    workspace *space = &((loading *)context)->version->space;
    if (attempt(space, load, context))
        space->code = CODE_OK;
    return FX_OK;
}

servable *load_servable(workspace *failure, const char *model_name, int64_t number, const char *path) {
    servable *version = malloc(sizeof *version);
    if (!version) {
        set_failure(failure, CODE_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    *version = (servable){1, model_name, number, .mutex = PTHREAD_MUTEX_INITIALIZER};
    set_failure(&version->space, CODE_CANCELLED, "the server is stopping");
    fx_status_free(fx_with_deadline(INFINITY, is_stopping, try_loading, &(loading){version, path}));
    if (!version->space.code)
        return version;
    set_failure(failure, version->space.code, "%s", failure_message(&version->space));
    release_servable(version);
    return NULL;
}

void release_servable(servable *version) {
    if (!version || --version->users)
        return;
    fx_model_free(version->model);
    clear_workspace(&version->space);
    free(version);
    malloc_trim(0); /* or the heap would keep the peak of the old version beside the new */
}

served_signature *find_signature(workspace *space, servable *version, fx_string name) {
    if (!name.size && version->signature_count > 1)
        name = string_of(DEFAULT_SIGNATURE);
    for (size_t i = 0; i < version->signature_count; i++) {
        served_signature *signature = &version->signatures[i];
        if (name.size && (strlen(signature->name) != name.size || memcmp(signature->name, name.data, name.size) != 0))
            continue;
        if (signature->fault)
            refuse(space, signature->code, "%s", signature->fault);
        return signature;
    }
    const char *names = "";
    for (size_t i = 0; i < version->signature_count; i++)
        names = text_in_space(space, "%.*s%s%s", MOST_MESSAGE_BYTES, names, i ? ", " : "", version->signatures[i].name);
    refuse(space, CODE_INVALID_ARGUMENT, "Serving signature name: \"%.*s\" not found. The signatures are: %s",
           (int)(name.size < MOST_MESSAGE_BYTES ? name.size : MOST_MESSAGE_BYTES), name.data, names);
}

typedef struct {
    workspace *space;
    servable *version;
    served_signature *signature;
    const char **names;
    size_t count;
} selecting;

static const route *find_selection(const selecting *work) {
    const served_signature *signature = work->signature;
    const size_t made = signature->selection_count;
    for (size_t i = 0; i < made; i++) {
        const route *way = &signature->selections[i];
        bool same = way->output_count == work->count;
        for (size_t k = 0; same && k < work->count; k++)
            same = !strcmp(way->output_names[k], work->names[k]);
        if (same)
            return way;
    }
    return made == MOST_SELECTIONS || work->count == signature->whole.output_count ? &signature->whole : NULL;
}

static void add_selection(void *context) {
    const selecting *work = context;
    if (find_selection(work))
        return;
    fx_signature *selected;
    check(work->space, fx_model_select(work->version->model, own_name(work->version, work->signature), 0, NULL,
                                       work->count, work->names, &selected));
    work->signature->selections[work->signature->selection_count] =
        make_route(work->space, &work->version->space, selected);
    work->signature->selection_count++;
}

const route *route_to(workspace *space, servable *version, served_signature *signature, const bool *wanted) {
    selecting work = {space, version, signature, NEW(space, const char *, signature->whole.output_count)};
    for (size_t i = 0; i < signature->whole.output_count; i++)
        if (wanted[i])
            work.names[work.count++] = signature->whole.output_names[i];
    if (!find_selection(&work)) {
        pthread_mutex_lock(&version->mutex);
        const bool added = attempt(space, add_selection, &work);
        pthread_mutex_unlock(&version->mutex);
        if (!added)
            refuse_again(space);
    }
    const route *way = find_selection(&work);
    return way ? way : &signature->whole;
}
