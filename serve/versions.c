#include "versions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "folders.h"
#include "settings.h"

static version_entry *find_entry(const model_entry *model, int64_t number) {
    version_entry *entry = LIST_FIRST(&model->versions);
    while (entry && entry->number != number)
        entry = LIST_NEXT(entry, link);
    return entry;
}

static version_entry *add_entry(workspace *space, model_entry *model, int64_t number) {
    version_entry *entry = malloc(sizeof *entry), *higher = NULL, *other;
    if (!entry)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    *entry = (version_entry){.number = number, .state = WIRE__STATE__START};
    LIST_FOREACH(other, &model->versions, link)
        higher = other->number > number ? other : higher;
    pthread_mutex_lock(&catalogue.mutex);
    if (higher)
        LIST_INSERT_AFTER(higher, entry, link);
    else
        LIST_INSERT_HEAD(&model->versions, entry, link);
    pthread_mutex_unlock(&catalogue.mutex);
    return entry;
}

/* Requests that are running keep the version that this replaces. */
static void publish(version_entry *entry, Wire__State state, servable *loaded) {
    pthread_mutex_lock(&catalogue.mutex);
    servable *old = entry->loaded;
    entry->loaded = loaded;
    entry->state = state;
    pthread_mutex_unlock(&catalogue.mutex);
    release_servable(old);
}

static void record_failure(model_entry *model, version_entry *entry, const workspace *failure) {
    if (strcmp(failure_message(failure), failure_message(&entry->failure)) != 0)
        say("model '%s' version %" PRId64 " cannot be loaded%s: %s", model->name, entry->number,
            entry->loaded ? " again, and stays as it was" : "", failure_message(failure));
    model->metrics.failed_loads++;
    pthread_mutex_lock(&catalogue.mutex);
    set_failure(&entry->failure, failure->code, "%s", failure_message(failure));
    entry->state = entry->loaded ? entry->state : WIRE__STATE__END;
    pthread_mutex_unlock(&catalogue.mutex);
}

static bool is_due(const version_entry *entry, uint64_t files) {
    if (files != entry->files)
        return true;
    return entry->failure.code && (settings.load_retries < 0 || entry->tries <= settings.load_retries) &&
           now() >= entry->tried_at + 1e-6 * (double)settings.retry_micros;
}

/* A version whose files change is loaded again. That is what mends one which was taken with half of an asset. */
static void refresh(workspace *space, model_entry *model, version_entry *entry, const char *path, double settle) {
    const file_state before = state_of_files(space, path);
    if (!is_due(entry, before.hash))
        return;
    if (settle && before.age < settle) {
        usleep((useconds_t)(1e6 * (settle - fmax(before.age, 0))));
        if (state_of_files(space, path).hash != before.hash)
            return;
    }
    if (!entry->loaded && !entry->failure.code)
        publish(entry, WIRE__STATE__LOADING, NULL);
    entry->tries = before.hash == entry->files ? entry->tries + 1 : 1;
    entry->files = before.hash;
    const double started = now();
    workspace failure = {0};
    servable *loaded = load_servable(&failure, model->name, entry->number, path);
    entry->tried_at = now();
    if (loaded && settings.poll_seconds > 0 && state_of_files(space, path).hash != before.hash) {
        release_servable(loaded);
        loaded = NULL;
        set_failure(&failure, CODE_UNAVAILABLE, "its files changed while it was being loaded");
    }
    if (loaded) {
        publish(entry, WIRE__STATE__AVAILABLE, loaded);
        clear_workspace(&entry->failure); /* which nobody reads while it is available */
        model->metrics.loads++;
        say("model '%s' version %" PRId64 " is available, after %.0f ms", model->name, entry->number,
            1e3 * (now() - started));
    } else if (!stopping) {
        record_failure(model, entry, &failure);
    }
    clear_workspace(&failure);
}

static bool is_allowed(const model_config *config, int64_t number) {
    bool allowed = !config->specific;
    for (size_t i = 0; !allowed && i < config->specific_count; i++)
        allowed |= config->specific[i] == number;
    return allowed;
}

/* A version that cannot be loaded does not count among the latest, so the one before it serves. */
static int64_t load_wanted(workspace *space, model_entry *model, const model_config *config, double settle) {
    stored_version *stored;
    const size_t count = list_versions(space, config->base_path, &stored);
    int64_t available = 0, tried = 0;
    for (size_t i = 0; i < count && available < config->latest; i++) {
        if (!is_allowed(config, stored[i].number) || (i && stored[i].number == stored[i - 1].number))
            continue;
        version_entry *entry = find_entry(model, stored[i].number);
        entry = entry ? entry : add_entry(space, model, stored[i].number);
        entry->wanted = true;
        refresh(space, model, entry, stored[i].path, settle);
        available += entry->loaded != NULL;
        tried++;
    }
    if (!tried)
        refuse(space, CODE_UNAVAILABLE, "there is no %s in '%s' yet",
               count ? "version that its policy allows" : "numbered version", config->base_path);
    return available;
}

static version_entry *available_entry(const model_entry *model, int64_t number) {
    version_entry *entry = find_entry(model, number);
    return entry && entry->loaded ? entry : NULL;
}

/* A label stays on its version, which then stays loaded, until the one that it should move to is available. */
static void move_labels(workspace *space, model_entry *model, const model_config *config) {
    const size_t count = config ? config->label_count : 0;
    size_t size = count * sizeof(version_label) + 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(config->labels[i].name) + 1;
    version_label *labels = malloc(size), *replaced = model->labels;
    if (!labels)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    char *names = (char *)(labels + count);
    for (size_t i = 0; i < count; i++) {
        labels[i] = (version_label){names, config->labels[i].version};
        names = stpcpy(names, config->labels[i].name) + 1;
        for (size_t k = 0; k < model->label_count && !available_entry(model, labels[i].version); k++) {
            version_entry *old = available_entry(model, model->labels[k].version);
            if (old && !strcmp(model->labels[k].name, labels[i].name)) {
                labels[i].version = old->number;
                old->wanted = true;
            }
        }
    }
    pthread_mutex_lock(&catalogue.mutex);
    model->labels = labels;
    model->label_count = count;
    pthread_mutex_unlock(&catalogue.mutex);
    free(replaced);
}

static void retire_unwanted(model_entry *model, bool unload) {
    int ended = 0;
    for (version_entry *entry = LIST_FIRST(&model->versions), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (entry->wanted || (entry->loaded && !unload))
            continue;
        if (entry->loaded) {
            say("model '%s' version %" PRId64 " is unloaded", model->name, entry->number);
            clear_workspace(&entry->failure);
        }
        publish(entry, WIRE__STATE__END, NULL);
        entry->files = 0;
        if (++ended <= MOST_ENDED_VERSIONS)
            continue;
        pthread_mutex_lock(&catalogue.mutex);
        LIST_REMOVE(entry, link);
        pthread_mutex_unlock(&catalogue.mutex);
        clear_workspace(&entry->failure);
        free(entry);
    }
}

bool update_versions(workspace *space, model_entry *model, const model_config *config, double settle) {
    version_entry *entry;
    LIST_FOREACH(entry, &model->versions, link)
        entry->wanted = false;
    const bool available = config && load_wanted(space, model, config, settle);
    move_labels(space, model, config);
    retire_unwanted(model, available || !config);
    return available;
}
