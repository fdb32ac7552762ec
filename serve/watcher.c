#include "watcher.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "folders.h"
#include "settings.h"
#include "versions.h"

static struct {
    workspace space; /* of the configs */
    const model_config *configs;
    char *complaint;
    pthread_t thread;
    bool started;
    pthread_mutex_t mutex;
    pthread_cond_t stop;
} watcher = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Whether a failure differs from the last one, which it replaces. */
static bool is_news(char **last, const workspace *failure) {
    const bool news = failure->code && (!*last || strcmp(*last, failure_message(failure)) != 0);
    free(*last);
    *last = failure->code ? strdup(failure_message(failure)) : NULL;
    return news;
}

typedef struct {
    workspace space;
    const model_config *configs;
} configuring;

static void read_configs(void *context) {
    configuring *work = context;
    if (settings.config_file) {
        read_config(&work->space, settings.config_file, read_models, (void *)&work->configs);
    } else {
        model_config *only = NEW(&work->space, model_config, 1);
        *only = (model_config){NULL, settings.model_name, settings.model ? settings.model : settings.base_path, 1};
        if (!only->name)
            only->name = settings.model ? name_from_path(&work->space, settings.model) : "default";
        work->configs = only;
    }
    for (const model_config *config = work->configs; config; config = config->next) {
        if (find_model(config->name))
            continue;
        if (config->logs_requests)
            say("warning: the logging_config of model '%s' is ignored. Flexor logs no requests", config->name);
        model_entry *model = needed(calloc(1, sizeof *model));
        model->name = needed(strdup(config->name));
        model->next = catalogue.models;
        catalogue.models = model;
    }
}

static void configure(bool at_start) {
    configuring work = {0};
    const bool sound = attempt(&work.space, read_configs, &work);
    if (!sound && at_start)
        give_up(EXIT_FAULT, "%s", failure_message(&work.space));
    if (is_news(&watcher.complaint, &work.space))
        say("the models stay as they are: %s", failure_message(&work.space));
    clear_workspace(sound ? &watcher.space : &work.space);
    if (sound) {
        watcher.space = work.space;
        watcher.configs = work.configs;
    }
}

typedef struct {
    workspace space;
    model_entry *model;
    const model_config *config;
    double settle;
    bool available;
} updating;

static bool is_available(const model_entry *model, int64_t number) {
    const version_entry *entry;
    LIST_FOREACH(entry, &model->versions, link)
        if (entry->number == number)
            return entry->loaded;
    return false;
}

static void update(void *context) {
    updating *work = context;
    const model_config *config = work->config;
    work->available = update_versions(&work->space, work->model, config, work->settle);
    for (size_t i = 0; config && i < config->specific_count; i++)
        if (!is_available(work->model, config->specific[i]))
            refuse(&work->space, CODE_UNAVAILABLE, "its policy names version %" PRId64 ", which is not available",
                   config->specific[i]);
    for (size_t i = 0; config && i < config->label_count; i++)
        if (!is_available(work->model, config->labels[i].version))
            refuse(&work->space, CODE_UNAVAILABLE, "the label '%s' is for version %" PRId64 ", which is not available",
                   config->labels[i].name, config->labels[i].version);
}

static bool update_model(model_entry *model, const model_config *config, bool at_start) {
    const double usual_settle = 0.25;
    updating work = {.model = model, .config = config};
    work.settle = at_start ? 0 : fmin(usual_settle, fmax(settings.poll_seconds, 0));
    attempt(&work.space, update, &work);
    if (at_start && work.space.code == CODE_NOT_FOUND)
        give_up(EXIT_FAULT, "%s", failure_message(&work.space));
    if (is_news(&model->complaint, &work.space))
        say("warning: model '%s': %s", model->name, failure_message(&work.space));
    clear_workspace(&work.space);
    return work.available;
}

static void update_models(bool at_start) {
    bool complete = true;
    for (const model_config *config = watcher.configs; config && !stopping; config = config->next)
        complete &= update_model(find_model(config->name), config, at_start);
    if (complete)
        catalogue.complete = true;
    for (model_entry *model = catalogue.models; model; model = model->next) {
        const model_config *config = watcher.configs;
        while (config && strcmp(config->name, model->name) != 0)
            config = config->next;
        if (!config)
            update_model(model, NULL, false);
    }
}

static double next_time(double interval) {
    return interval > 0 ? now() + interval : INFINITY;
}

static bool sleep_until(double time) {
    const struct timespec end = moment_at(time);
    pthread_mutex_lock(&watcher.mutex);
    while (!stopping && now() < time)
        pthread_cond_timedwait(&watcher.stop, &watcher.mutex, &end);
    pthread_mutex_unlock(&watcher.mutex);
    return !stopping;
}

static void *watch(void *context) {
    const double config_interval = settings.config_file ? settings.config_poll_seconds : 0;
    for (double config_due = next_time(config_interval);
         sleep_until(fmin(config_due, next_time(settings.poll_seconds)));) {
        if (now() >= config_due) {
            configure(false);
            config_due = next_time(config_interval);
        }
        update_models(false);
    }
    return NULL;
}

/* For a MODEL that has no versions, the library tells what it holds instead. */
static _Noreturn void give_up_on_models(void) {
    fx_model *model;
    fx_status status = settings.model && LIST_EMPTY(&catalogue.models->versions)
                           ? fx_model_load(settings.model, settings.options, &model)
                           : FX_OK;
    say("%s", status ? fx_status_message(status) : "a model has no version that can be served");
    fx_status_free(status);
    exit(EXIT_FAULT);
}

void start_watcher(void) {
    init_monotonic_condition(&watcher.stop);
    configure(true);
    update_models(true);
    const bool polls = settings.poll_seconds > 0 || (settings.config_file && settings.config_poll_seconds > 0);
    if (!catalogue.complete && !stopping && (settings.model || !polls))
        give_up_on_models();
    if (polls && !(watcher.started = !pthread_create(&watcher.thread, NULL, watch, NULL)))
        give_up(EXIT_FAULT, "cannot start a thread");
}

void stop_watcher(void) {
    pthread_mutex_lock(&watcher.mutex);
    pthread_cond_signal(&watcher.stop);
    pthread_mutex_unlock(&watcher.mutex);
    if (watcher.started)
        pthread_join(watcher.thread, NULL);
}
