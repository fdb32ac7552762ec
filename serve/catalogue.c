#include "catalogue.h"

#include <inttypes.h>
#include <stdlib.h>

struct catalogue catalogue = {PTHREAD_MUTEX_INITIALIZER};

model_entry *find_model(const char *name) {
    model_entry *model = catalogue.models;
    while (model && strcmp(model->name, name) != 0)
        model = model->next;
    return model;
}

typedef struct {
    workspace *space;
    const model_entry *model;
    model_spec spec;
    void *result;
} query;

static void *ask(void (*answer)(void *), query question) {
    if (!*question.spec.name)
        refuse(question.space, CODE_INVALID_ARGUMENT, "the request names no model");
    pthread_mutex_lock(&catalogue.mutex);
    const bool answered = attempt(question.space, answer, &question);
    pthread_mutex_unlock(&catalogue.mutex);
    if (!answered)
        refuse_again(question.space);
    return question.result;
}

static void resolve_label(query *asked) {
    model_spec *spec = &asked->spec;
    if (!spec->label || !asked->model)
        return;
    for (size_t i = 0; i < asked->model->label_count; i++)
        if (!strcmp(asked->model->labels[i].name, spec->label)) {
            spec->has_version = true;
            spec->version = asked->model->labels[i].version;
            return;
        }
    refuse(asked->space, CODE_INVALID_ARGUMENT, "Unrecognized servable version label: %s", spec->label);
}

/* The first version from this one on that the spec allows. */
static version_entry *matching(version_entry *entry, const model_spec *spec) {
    while (entry && spec->has_version && entry->number != spec->version)
        entry = LIST_NEXT(entry, link);
    return entry;
}

#define EACH(entry, asked)                                                                                             \
    for (version_entry *entry =                                                                                        \
             matching((asked)->model ? LIST_FIRST(&(asked)->model->versions) : NULL, &(asked)->spec);                  \
         entry; entry = matching(LIST_NEXT(entry, link), &(asked)->spec))

/* These failures begin as Serving's do, since clients look for those words. */
static void acquire(void *context) {
    query *asked = context;
    resolve_label(asked);
    EACH(entry, asked)
        if (entry->loaded) {
            entry->loaded->users++;
            asked->result = entry->loaded;
            return;
        }
    if (asked->spec.has_version)
        refuse(asked->space, CODE_NOT_FOUND, "Servable not found for request: Specific(%s, %" PRId64 ")",
               asked->spec.name, asked->spec.version);
    refuse(asked->space, CODE_NOT_FOUND, "Servable not found for request: Latest(%s)", asked->spec.name);
}

servable *acquire_version(workspace *space, model_entry *model, const model_spec *spec) {
    return ask(acquire, (query){space, model, *spec});
}

static void describe_entry(workspace *space, const version_entry *entry, Wire__VersionStatus *status) {
    status->version = entry->number;
    status->state = entry->state;
    status->status = new_message(space, &wire__outcome__descriptor);
    if (entry->loaded || !entry->failure.code)
        return;
    status->status->error_code = (Wire__Outcome__Code)entry->failure.code;
    char *text = escape_bytes(string_of(failure_message(&entry->failure)), true, &(size_t){0});
    defer(space, free, text);
    status->status->error_message = text;
}

static void describe(void *context) {
    query *asked = context;
    resolve_label(asked);
    Wire__StatusReply *reply = asked->result = new_message(asked->space, &wire__status_reply__descriptor);
    size_t count = 0;
    EACH(entry, asked)
        count++;
    if (!count && asked->spec.has_version)
        refuse(asked->space, CODE_NOT_FOUND, "Could not find version %" PRId64 " of model %s", asked->spec.version,
               asked->spec.name);
    if (!count)
        refuse(asked->space, CODE_NOT_FOUND, "Could not find any versions of model %s", asked->spec.name);
    reply->model_version_status = new_messages(asked->space, &wire__version_status__descriptor, count);
    EACH(entry, asked)
        describe_entry(asked->space, entry, reply->model_version_status[reply->n_model_version_status++]);
}

Wire__StatusReply *model_status(workspace *space, model_entry *model, const model_spec *spec) {
    return ask(describe, (query){space, model, *spec});
}
