/* Serving's REST API: its paths, and what each does with a body. */
#include <errno.h>
#include <event2/http.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/bodies.h"
#include "job.h"

static bool skip(const char **path, const char *word) {
    const bool found = !strncasecmp(*path, word, strlen(word));
    *path += found ? strlen(word) : 0;
    return found;
}

/* NULL if it is empty, or has a NUL. */
static const char *read_segment(workspace *space, const char **path) {
    size_t length = strcspn(*path, "/:");
    char *escaped = memcpy(allot(space, length + 1, 1), *path, length);
    escaped[length] = '\0';
    *path += length;
    char *text = evhttp_uridecode(escaped, false, &length);
    defer(space, free, text);
    return text && length && strlen(text) == length ? text : NULL;
}

static bool read_spec(job *call, const char **path) {
    model_spec *spec = &call->spec;
    if (!skip(path, "/v1/models/") || !(spec->name = read_segment(&call->space, path)))
        return false;
    if (skip(path, "/labels/"))
        return (spec->label = read_segment(&call->space, path));
    if (!(spec->has_version = skip(path, "/versions/")))
        return true;
    const size_t digits = strspn(*path, "0123456789");
    errno = 0;
    spec->version = strtoll(*path, NULL, 10);
    *path += digits;
    return digits && !errno;
}

void read_rest_path(job *call, bool is_post, const char *path) {
    static const struct {
        const char *ending;
        method kind;
    } endings[] = {{":predict", PREDICT},
                   {":classify", CLASSIFY},
                   {":regress", REGRESS},
                   {"/metadata", MODEL_METADATA},
                   {"", MODEL_STATUS}};
    const char *rest = path;
    const bool has_spec = read_spec(call, &rest);
    for (size_t i = 0; has_spec && i < COUNT(endings); i++)
        if (!strcasecmp(rest, endings[i].ending) && is_post == runs_model(endings[i].kind)) {
            call->method = endings[i].kind;
            return;
        }
    refuse(&call->space, CODE_INVALID_ARGUMENT,
           "Malformed request: %s %s. There are GET /v1/models/NAME and /v1/models/NAME/metadata, and POST "
           "/v1/models/NAME:predict, :classify and :regress. /versions/NUMBER or /labels/LABEL may follow the name",
           is_post ? "POST" : "GET", path);
}

static void put_metadata(job *call) {
    workspace *space = &call->space;
    open_version(call);
    put_text(space, &call->reply, "{\"model_spec\": {\"name\": ");
    put_json_string(space, &call->reply, string_of(call->spec.name));
    put_format(space, &call->reply,
               ", \"signature_name\": \"\", \"version\": \"%" PRId64 "\"}, \"metadata\": {\"signature_def\": ",
               call->version->number);
    put_message_as_json(space, &call->reply, call->version->definitions);
    put_text(space, &call->reply, "}}");
}

static void decode_body(job *call) {
    workspace *space = &call->space;
    open_version(call);
    size_t size;
    char *text = job_body(call, &size);
    const request_body *body = read_body(space, text, size);
    if (call->method != PREDICT) {
        open_head(call, call->method, body_signature(body), read_examples(space, body));
        return;
    }
    open_signature_of(call, body_signature(body));
    predict_form *form = call->kept = NEW(space, predict_form, 1);
    *form = read_predict_inputs(space, body, call->route->signature, call->inputs);
}

static void decode(job *call) {
    if (call->method == MODEL_STATUS)
        put_message_as_json(&call->space, &call->reply,
                            model_status(&call->space, find_model(call->spec.name), &call->spec));
    else if (call->method == MODEL_METADATA)
        put_metadata(call);
    else
        decode_body(call);
}

static void put_classes(workspace *space, byte_buffer *out, const head_results *results, size_t example) {
    put_text(space, out, "[");
    for (size_t i = 0, at = example * results->classes; i < results->classes; i++, at++) {
        put_text(space, out, i ? ", [" : "[");
        put_json_string(space, out, results->labels ? results->labels[at] : string_of(""));
        put_text(space, out, ", ");
        put_json_float(space, out, results->scores ? results->scores[at] : 0);
        put_text(space, out, "]");
    }
    put_text(space, out, "]");
}

static void encode(job *call) {
    workspace *space = &call->space;
    byte_buffer *out = &call->reply;
    if (call->method == PREDICT) {
        put_predictions(space, out, *(predict_form *)call->kept, call->route->output_count, call->route->output_names,
                        call->outputs);
        return;
    }
    const head_results results = results_of_head(call, call->method);
    put_text(space, out, "{\"results\": [");
    for (size_t i = 0; i < results.examples; i++) {
        put_text(space, out, i ? ", " : "");
        if (call->method == CLASSIFY)
            put_classes(space, out, &results, i);
        else
            put_json_float(space, out, results.scores[i]);
    }
    put_text(space, out, "]}");
}

const dialect rest_dialect = {REST, decode, encode};
