/* Serving's gRPC services and the standard health check: what each method does with its message. */
#include <arpa/inet.h>

#include "job.h"
#include "settings.h"

#define PREDICTION "tensorflow.serving.PredictionService"
#define MODELS "tensorflow.serving.ModelService"
#define HEALTH "grpc.health.v1.Health"

static bool is_text(fx_string given, const char *text) {
    return given.size == strlen(text) && !memcmp(given.data, text, given.size);
}

void read_grpc_path(job *call, fx_string path) {
    static const char *const paths[METHOD_COUNT] = {
        [PREDICT] = "/" PREDICTION "/Predict",
        [CLASSIFY] = "/" PREDICTION "/Classify",
        [REGRESS] = "/" PREDICTION "/Regress",
        [MULTI_INFERENCE] = "/" PREDICTION "/MultiInference",
        [MODEL_METADATA] = "/" PREDICTION "/GetModelMetadata",
        [MODEL_STATUS] = "/" MODELS "/GetModelStatus",
        [HEALTH_CHECK] = "/" HEALTH "/Check",
        [HEALTH_WATCH] = "/" HEALTH "/Watch",
    };
    for (method kind = PREDICT; kind < METHOD_COUNT; kind++)
        if (is_text(path, paths[kind])) {
            call->method = kind;
            return;
        }
    if (is_text(path, "/" MODELS "/HandleReloadConfigRequest"))
        refuse(&call->space, CODE_PERMISSION_DENIED,
               "no request can load a model. Change the --model_config_file, which "
               "--model_config_file_poll_wait_seconds has the server read again");
    refuse(&call->space, CODE_UNIMPLEMENTED, "there is no method %.*s", (int)path.size, path.data);
}

static void *request_of(job *call, const ProtobufCMessageDescriptor *type) {
    fx_string bytes;
    bytes.data = job_body(call, &bytes.size);
    return unpack_message(&call->space, type, bytes);
}

static void send_message(job *call, const void *message) {
    put_bytes(&call->space, &call->reply, (char[GRPC_PREFIX_BYTES]){0}, GRPC_PREFIX_BYTES);
    put_message(&call->space, &call->reply, message);
    memcpy(call->reply.data + 1, &(uint32_t){htonl((uint32_t)(call->reply.size - GRPC_PREFIX_BYTES))},
           sizeof(uint32_t));
}

/* Returns the signature's name. */
static fx_string take_spec(job *call, const Wire__Spec *spec) {
    if (!spec)
        refuse(&call->space, CODE_INVALID_ARGUMENT, "the request has no model_spec");
    call->spec = (model_spec){spec->name, *spec->version_label ? spec->version_label : NULL, spec->version != NULL,
                              spec->version ? spec->version->value : 0};
    return string_of(spec->signature_name);
}

/* Of what has served the request. */
static Wire__Spec *served_spec(job *call) {
    Wire__Spec *spec = new_message(&call->space, &wire__spec__descriptor);
    spec->name = (char *)call->spec.name;
    spec->version = new_message(&call->space, &wire__number__descriptor);
    spec->version->value = call->version->number;
    if (call->signature)
        spec->signature_name = (char *)call->signature->name;
    return spec;
}

/* ---- Predict ---- */

static const route *filtered_route(job *call, const Wire__PredictRequest *request) {
    const route *whole = &call->signature->whole;
    bool *wanted = NEW(&call->space, bool, whole->output_count);
    for (size_t i = 0; i < request->n_output_filter; i++) {
        const char *name = request->output_filter[i];
        const int index = output_index(whole, name);
        if (index < 0)
            refuse(&call->space, CODE_INVALID_ARGUMENT, "the signature '%s' has no output '%s'", call->signature->name,
                   name);
        if (wanted[index])
            refuse(&call->space, CODE_INVALID_ARGUMENT, "the output_filter has '%s' twice", name);
        wanted[index] = true;
    }
    return route_to(&call->space, call->version, call->signature, wanted);
}

static void decode_predict(job *call) {
    Wire__PredictRequest *request = call->kept = request_of(call, &wire__predict_request__descriptor);
    open_signature_of(call, take_spec(call, request->model_spec));
    if (request->n_output_filter)
        take_route(call, filtered_route(call, request));
    for (size_t i = request->n_inputs, index; i--;) { /* of a map's entries with one key, the last counts */
        const Wire__TensorEntry *input = request->inputs[i];
        check(&call->space, fx_signature_find_input(call->route->signature, input->key, &index));
        if (!call->inputs[index])
            call->inputs[index] =
                tensor_from_message(&call->space, input->key, input->value, settings.most_request_bytes);
    }
}

static void encode_predict(job *call) {
    const Wire__PredictRequest *request = call->kept;
    Wire__PredictReply reply = WIRE__PREDICT_REPLY__INIT;
    reply.model_spec = served_spec(call);
    reply.n_outputs = request->n_output_filter ? request->n_output_filter : call->route->output_count;
    reply.outputs = new_messages(&call->space, &wire__tensor_entry__descriptor, reply.n_outputs);
    for (size_t i = 0; i < reply.n_outputs; i++) {
        const size_t index =
            request->n_output_filter ? (size_t)output_index(call->route, request->output_filter[i]) : i;
        reply.outputs[i]->key = (char *)call->route->output_names[index];
        reply.outputs[i]->value = tensor_message(&call->space, call->outputs[index], settings.tensor_content);
    }
    send_message(call, &reply);
}

/* ---- Classify, Regress and MultiInference ---- */

/* Examples that are concatenated are merged, so each follows a copy of the context. */
static fx_tensor *examples_of(workspace *space, const Wire__Input *input) {
    const Wire__Examples *list = !input                ? NULL
                                 : input->example_list ? input->example_list
                                                       : input->example_list_with_context;
    if (!list || !list->n_examples)
        refuse(space, CODE_INVALID_ARGUMENT, "the request has no examples");
    fx_string *examples = NEW(space, fx_string, list->n_examples);
    for (size_t i = 0; i < list->n_examples; i++) {
        examples[i] = string_in(list->examples[i]);
        if (!list->context.len)
            continue;
        char *merged =
            memcpy(allot(space, list->context.len + examples[i].size, 1), list->context.data, list->context.len);
        if (examples[i].size)
            memcpy(merged + list->context.len, examples[i].data, examples[i].size);
        examples[i] = (fx_string){merged, list->context.len + examples[i].size};
    }
    return wrap_tensor(space, FX_STRING, 1, &(int64_t){(int64_t)list->n_examples}, examples);
}

static Wire__Classifications *classifications_of(job *call) {
    workspace *space = &call->space;
    const head_results results = results_of_head(call, CLASSIFY);
    Wire__Classifications *all = new_message(space, &wire__classifications__descriptor);
    all->classifications = new_messages(space, &wire__classes__descriptor, all->n_classifications = results.examples);
    Wire__Class **classes = new_messages(space, &wire__class__descriptor, results.examples * results.classes);
    for (size_t i = 0; i < results.examples; i++) {
        all->classifications[i]->classes = classes + i * results.classes;
        all->classifications[i]->n_classes = results.classes;
    }
    for (size_t i = 0; i < results.examples * results.classes; i++) {
        classes[i]->label = bytes_of(results.labels ? results.labels[i] : (fx_string){0});
        classes[i]->score = results.scores ? results.scores[i] : 0;
    }
    return all;
}

static Wire__Regressions *regressions_of(job *call) {
    const head_results results = results_of_head(call, REGRESS);
    Wire__Regressions *all = new_message(&call->space, &wire__regressions__descriptor);
    all->regressions = new_messages(&call->space, &wire__regression__descriptor, all->n_regressions = results.examples);
    for (size_t i = 0; i < results.examples; i++)
        all->regressions[i]->value = results.scores[i];
    return all;
}

static void decode_examples(job *call) {
    const Wire__ExampleRequest *request = request_of(call, &wire__example_request__descriptor);
    const fx_string signature = take_spec(call, request->model_spec);
    open_version(call);
    open_head(call, call->method, signature, examples_of(&call->space, request->input));
}

static method method_of_task(job *call, const Wire__Task *task) {
    if (!strcmp(task->method_name, "tensorflow/serving/classify"))
        return CLASSIFY;
    if (!strcmp(task->method_name, "tensorflow/serving/regress"))
        return REGRESS;
    refuse(&call->space, CODE_UNIMPLEMENTED,
           "a task's method_name must be tensorflow/serving/classify or tensorflow/serving/regress, not '%s'",
           task->method_name);
}

/* The first task's spec picks the version for all. */
static void run_tasks(job *call) {
    workspace *space = &call->space;
    const Wire__TasksRequest *request = request_of(call, &wire__tasks_request__descriptor);
    if (!request->n_tasks)
        refuse(space, CODE_INVALID_ARGUMENT, "the request has no tasks");
    take_spec(call, request->tasks[0]->model_spec);
    open_version(call);
    const char *model_name = call->spec.name;
    fx_tensor *examples = examples_of(space, request->input);
    bool *done = NEW(space, bool, call->version->signature_count);
    Wire__TasksReply reply = WIRE__TASKS_REPLY__INIT;
    reply.results = new_messages(space, &wire__task_result__descriptor, reply.n_results = request->n_tasks);
    for (size_t i = 0; i < request->n_tasks; i++) {
        const fx_string signature = take_spec(call, request->tasks[i]->model_spec);
        if (strcmp(call->spec.name, model_name) != 0)
            refuse(space, CODE_INVALID_ARGUMENT, "all tasks must be for one model, not for '%s' and '%s'", model_name,
                   call->spec.name);
        const method kind = method_of_task(call, request->tasks[i]);
        open_head(call, kind, signature, examples);
        if (done[call->signature - call->version->signatures])
            refuse(space, CODE_INVALID_ARGUMENT, "two tasks are for the signature '%s'", call->signature->name);
        done[call->signature - call->version->signatures] = true;
        run_route(call);
        reply.results[i]->model_spec = served_spec(call);
        if (kind == CLASSIFY)
            reply.results[i]->classification_result = classifications_of(call);
        else
            reply.results[i]->regression_result = regressions_of(call);
    }
    call->route = NULL;
    send_message(call, &reply);
}

/* ---- The rest ---- */

static void send_metadata(job *call) {
    workspace *space = &call->space;
    const Wire__ModelRequest *request = request_of(call, &wire__model_request__descriptor);
    take_spec(call, request->model_spec);
    bool sound = request->n_metadata_field;
    for (size_t i = 0; i < request->n_metadata_field; i++)
        sound &= !strcmp(request->metadata_field[i], "signature_def");
    if (!sound)
        refuse(space, CODE_INVALID_ARGUMENT, "metadata_field must list 'signature_def', which is the only one");
    open_version(call);
    Wire__MetadataReply reply = WIRE__METADATA_REPLY__INIT;
    reply.model_spec = served_spec(call);
    reply.metadata = new_messages(space, &wire__any_entry__descriptor, reply.n_metadata = 1);
    reply.metadata[0]->key = "signature_def";
    Wire__Any *any = reply.metadata[0]->value = new_message(space, &wire__any__descriptor);
    any->type_url = "type.googleapis.com/tensorflow.serving.SignatureDefMap";
    any->value.data = allot(space, wire__signatures__get_packed_size(call->version->definitions), 1);
    any->value.len = wire__signatures__pack(call->version->definitions, any->value.data);
    send_message(call, &reply);
}

static void send_status(job *call) {
    const Wire__ModelRequest *request = request_of(call, &wire__model_request__descriptor);
    take_spec(call, request->model_spec);
    send_message(call, model_status(&call->space, find_model(call->spec.name), &call->spec));
}

/* The short names are those that Serving registers. */
static void send_health(job *call) {
    static const char *const services[] = {"", PREDICTION, MODELS, HEALTH, "PredictionService", "ModelService"};
    const Wire__HealthRequest *request = request_of(call, &wire__health_request__descriptor);
    Wire__HealthReply reply = WIRE__HEALTH_REPLY__INIT;
    reply.status = WIRE__HEALTH_REPLY__HEALTH__SERVICE_UNKNOWN;
    for (size_t i = 0; i < COUNT(services); i++)
        if (!strcmp(request->service, services[i]))
            reply.status = is_healthy() ? WIRE__HEALTH_REPLY__HEALTH__SERVING : WIRE__HEALTH_REPLY__HEALTH__NOT_SERVING;
    if (reply.status == WIRE__HEALTH_REPLY__HEALTH__SERVICE_UNKNOWN && call->method == HEALTH_CHECK)
        refuse(&call->space, CODE_NOT_FOUND, "there is no service '%s'", request->service);
    send_message(call, &reply);
}

static void decode(job *call) {
    switch (call->method) {
    case PREDICT: decode_predict(call); break;
    case CLASSIFY:
    case REGRESS: decode_examples(call); break;
    case MULTI_INFERENCE: run_tasks(call); break;
    case MODEL_METADATA: send_metadata(call); break;
    case MODEL_STATUS: send_status(call); break;
    default: send_health(call);
    }
}

static void encode(job *call) {
    if (call->method == PREDICT) {
        encode_predict(call);
    } else if (call->method == CLASSIFY) {
        Wire__ClassifyReply reply = WIRE__CLASSIFY_REPLY__INIT;
        reply.model_spec = served_spec(call);
        reply.result = classifications_of(call);
        send_message(call, &reply);
    } else {
        Wire__RegressReply reply = WIRE__REGRESS_REPLY__INIT;
        reply.model_spec = served_spec(call);
        reply.result = regressions_of(call);
        send_message(call, &reply);
    }
}

const dialect grpc_dialect = {GRPC, decode, encode};
