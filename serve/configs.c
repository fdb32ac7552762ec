#include "configs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bounds.h"
#include "settings.h"

#define REFUSE_FIELD(space, field, format, ...)                                                                        \
    refuse(space, CODE_INVALID_ARGUMENT, "line %d: " format, (field)->line, __VA_ARGS__)

static bool is_listed(const char *name, const char *list) {
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && strchr(",", at[strlen(name)]))
            return true;
    return false;
}

/* `known` lists the fields that it may have, as "a, b". */
static void check_message(workspace *space, const text_field *message, const char *known) {
    if (message->kind != MESSAGE_FIELD)
        REFUSE_FIELD(space, message, "%s takes fields in braces", message->name);
    for (const text_field *field = message->fields; field; field = field->next)
        if (!is_listed(field->name, known))
            REFUSE_FIELD(space, field, "%s has no field '%s'. Its fields are: %s", message->name, field->name,
                         *known ? known : "none");
}

static const text_field *named(const text_field *field, const char *name) {
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    return field;
}

#define EACH(field, message, name)                                                                                     \
    for (const text_field *field = named((message)->fields, name); field; field = named(field->next, name))

static size_t count_of(const text_field *message, const char *name) {
    size_t count = 0;
    EACH(field, message, name)
        count++;
    return count;
}

static const text_field *optional(workspace *space, const text_field *message, const char *name) {
    const text_field *field = named(message->fields, name), *again = field ? named(field->next, name) : NULL;
    if (again)
        REFUSE_FIELD(space, again, "%s is given twice", name);
    return field;
}

static const text_field *required(workspace *space, const text_field *message, const char *name) {
    const text_field *field = optional(space, message, name);
    if (!field)
        REFUSE_FIELD(space, message, "%s has no %s", message->name, name);
    return field;
}

static const char *text_of(workspace *space, const text_field *field) {
    if (field->kind != STRING_FIELD || !*field->text)
        REFUSE_FIELD(space, field, "%s takes some text in quotes", field->name);
    return field->text;
}

static int64_t number_of(workspace *space, const text_field *field, int64_t least, int64_t most) {
    char *end;
    errno = 0;
    const int64_t number = strtoll(field->text, &end, 0);
    if (field->kind != WORD_FIELD || *end || errno)
        REFUSE_FIELD(space, field, "%s takes a whole number, with no quotes", field->name);
    if (number < least || number > most)
        REFUSE_FIELD(space, field, "%s must be at %s %" PRId64, field->name, number < least ? "least" : "most",
                     number < least ? least : most);
    return number;
}

static bool truth_of(workspace *space, const text_field *field) {
    const bool truth = is_listed(field->text, "true, True, t, 1");
    if (field->kind != WORD_FIELD || !(truth || is_listed(field->text, "false, False, f, 0")))
        REFUSE_FIELD(space, field, "%s takes true or false", field->name);
    return truth;
}

static void read_policy(workspace *space, const text_field *policy, model_config *model) {
    check_message(space, policy, "latest, all, specific");
    const text_field *choice = policy->fields;
    if (!choice)
        return;
    if (choice->next)
        REFUSE_FIELD(space, choice->next, "%s takes just one of latest, all and specific", policy->name);
    if (!strcmp(choice->name, "latest")) {
        check_message(space, choice, "num_versions");
        const text_field *count = optional(space, choice, "num_versions");
        if (count && number_of(space, count, 0, UINT32_MAX))
            model->latest = number_of(space, count, 0, UINT32_MAX);
        return;
    }
    model->latest = INT64_MAX;
    const bool all = !strcmp(choice->name, "all");
    check_message(space, choice, all ? "" : "versions");
    if (all)
        return;
    int64_t *versions = NEW(space, int64_t, count_of(choice, "versions"));
    EACH(version, choice, "versions")
        versions[model->specific_count++] = number_of(space, version, 0, INT64_MAX);
    model->specific = versions;
}

static void read_labels(workspace *space, const text_field *config, model_config *model) {
    version_label *labels = NEW(space, version_label, count_of(config, "version_labels"));
    EACH(label, config, "version_labels") {
        check_message(space, label, "key, value");
        const char *name = text_of(space, required(space, label, "key"));
        const text_field *version = optional(space, label, "value");
        for (size_t i = 0; i < model->label_count; i++)
            if (!strcmp(labels[i].name, name))
                REFUSE_FIELD(space, label, "the label '%s' is given twice", name);
        labels[model->label_count++] = (version_label){name, version ? number_of(space, version, 0, INT64_MAX) : 0};
    }
    model->labels = labels;
}

static model_config *read_model(workspace *space, const text_field *config) {
    check_message(space, config,
                  "name, base_path, model_platform, model_type, model_version_policy, version_labels, logging_config");
    model_config *model = NEW(space, model_config, 1);
    model->name = text_of(space, required(space, config, "name"));
    model->base_path = text_of(space, required(space, config, "base_path"));
    model->latest = 1;
    model->logs_requests = optional(space, config, "logging_config");
    const text_field *platform = optional(space, config, "model_platform");
    platform = platform ? platform : optional(space, config, "model_type");
    if (platform && strcasecmp(platform->text, "tensorflow") != 0)
        REFUSE_FIELD(space, platform, "the platform '%s' is not supported, only 'tensorflow'", platform->text);
    const text_field *policy = optional(space, config, "model_version_policy");
    if (policy)
        read_policy(space, policy, model);
    read_labels(space, config, model);
    return model;
}

void read_models(workspace *space, const text_field *file, void *first) {
    check_message(space, file, "model_config_list");
    const text_field *list = required(space, file, "model_config_list");
    check_message(space, list, "config");
    model_config before = {0}, *last = &before;
    EACH(config, list, "config") {
        model_config *model = read_model(space, config);
        for (const model_config *other = before.next; other; other = other->next)
            if (!strcmp(other->name, model->name))
                REFUSE_FIELD(space, config, "two models are called '%s'", model->name);
        last->next = model;
        last = model;
    }
    *(const model_config **)first = before.next;
}

/* As in `max_batch_size { value: 32 }`. */
static void read_wrapped(workspace *space, const text_field *file, const char *name, int64_t least, int64_t most,
                         int64_t *number) {
    const text_field *field = optional(space, file, name);
    if (!field)
        return;
    check_message(space, field, "value");
    const text_field *value = optional(space, field, "value");
    *number = number_of(space, &(text_field){.name = name, .text = value ? value->text : "0", .line = field->line},
                        least, most);
}

#define USED_IN_BATCHING "max_batch_size, batch_timeout_micros, max_enqueued_batches, num_batch_threads"

void read_batching(workspace *space, const text_field *file, void *changed) {
    enum { MOST_THREADS = 4096 };
    server_settings *to = changed;
    check_message(space, file,
                  USED_IN_BATCHING ", thread_pool_name, allowed_batch_sizes, pad_variable_length_inputs, "
                                   "enable_large_batch_splitting, max_execution_batch_size");
    read_wrapped(space, file, "max_batch_size", 1, INT32_MAX, &to->most_batch_rows);
    read_wrapped(space, file, "batch_timeout_micros", 0, INT64_MAX, &to->batch_timeout_micros);
    read_wrapped(space, file, "max_enqueued_batches", 1, INT32_MAX, &to->most_waiting_batches);
    read_wrapped(space, file, "num_batch_threads", 1, MOST_THREADS, &to->batch_threads);
    for (const text_field *field = file->fields; field; field = field->next)
        if (!is_listed(field->name, USED_IN_BATCHING) && !named(field->next, field->name))
            say("warning: %s is ignored. Flexor neither pads nor splits a request", field->name);
}

void read_monitoring(workspace *space, const text_field *file, void *changed) {
    server_settings *to = changed;
    check_message(space, file, "prometheus_config");
    const text_field *prometheus = required(space, file, "prometheus_config");
    check_message(space, prometheus, "enable, path");
    const text_field *enable = optional(space, prometheus, "enable"), *path = optional(space, prometheus, "path");
    if (path && (path->kind != STRING_FIELD || (*path->text && *path->text != '/')))
        REFUSE_FIELD(space, path, "%s takes text in quotes that starts with /", path->name);
    if (!enable || !truth_of(space, enable))
        to->metrics_path = NULL;
    else if (path && *path->text)
        to->metrics_path = path->text;
}

typedef struct {
    workspace *space;
    const char *path;
    void (*read)(workspace *, const text_field *file, void *result);
    void *result;
} reading;

static void close_file(void *file) {
    fclose(file);
}

static void read_file(void *context) {
    const reading *work = context;
    FILE *file = fopen(work->path, "rbe");
    if (!file)
        refuse(work->space, CODE_NOT_FOUND, "%m");
    defer(work->space, close_file, file);
    char *text = allot(work->space, MOST_CONFIG_BYTES + 1, 1); /* of which only what is read takes memory */
    const size_t size = fread(text, 1, MOST_CONFIG_BYTES + 1, file);
    if (ferror(file))
        refuse(work->space, CODE_INTERNAL, "%m");
    if (size > MOST_CONFIG_BYTES)
        refuse(work->space, CODE_INVALID_ARGUMENT, "it has over %d bytes", MOST_CONFIG_BYTES);
    text[size] = '\0';
    work->read(work->space, parse_fields(work->space, text, size), work->result);
}

void read_config(workspace *space, const char *path, void (*read)(workspace *, const text_field *file, void *result),
                 void *result) {
    if (!attempt(space, read_file, &(reading){space, path, read, result}))
        refuse(space, space->code, "cannot read '%s': %s", path, failure_message(space));
}
