/* Loading a model, and running it by names. */
#include "api/model.h"

#include <stdio.h>
#include <stdlib.h>

#include "tf/tf.h"

fx_status fx_model_locked(fx_model *model, void (*body)(void *), void *context) {
    fx_watch watch;
    fx_watch_begin(&watch, &model->bounds);
    fx_status status = fx_lock_unless_stopped(&model->mutex);
    if (!status) {
        status = fx_guard(body, context);
        fx_drop_outdated_programs(&model->programs);
        fx_unlock(&model->mutex);
    }
    return fx_watch_end(&watch, status);
}

fx_status fx_model_build(fx_model *model, void (*body)(void *), void *context) {
    fx_watch watch;
    fx_watch_begin(&watch, &model->bounds);
    for (int64_t patience = FX_FOLDING_NANOSECONDS;; patience *= 4) {
        fx_watch_pause_after(patience);
        fx_status status = fx_model_locked(model, body, context);
        if (!fx_watch_resume(&status))
            return fx_watch_end(&watch, status);
    }
}

static fx_status guard_programs(void *model, void (*body)(void *), void *context) {
    return fx_model_build(model, body, context);
}

typedef struct {
    fx_model *model;
    const char *path;
    const fx_options *options;
} loading;

static void load(void *context) {
    const loading *work = context;
    fx_model *model = work->model;
    model->source = fx_tf_open(&model->arena, work->path, work->options->tag_count, work->options->tags);
    model->programs.version = &model->source.state->version;
    model->source.state->weights.drop_programs = fx_drop_programs;
    model->source.state->weights.rounds_to = work->options->weights;
    model->source.state->weights.programs = &model->programs;
    for (int i = 0; i < model->source.state->all_tables.count; i++)
        atomic_store(&model->source.state->all_tables.items[i]->changed, false);
}

fx_status fx_model_load(const char *path, const fx_options *options, fx_model **model) {
    loading work = {fx_allocate(sizeof(fx_model)), path, fx_options_or_defaults(options)};
    if (!work.model)
        return fx_out_of_memory();
    *work.model =
        (fx_model){.mutex = PTHREAD_MUTEX_INITIALIZER,
                   .threads = work.options->threads,
                   .checks_formulas = getenv("FLEXOR_CHECK_SHAPES") != NULL,
                   .programs = {.guard = guard_programs, .owner = work.model, .mutex = PTHREAD_MUTEX_INITIALIZER}};
    fx_status status = fx_make_bounds(work.options, &work.model->bounds);
    if (!status && work.options->device && work.options->weights != FX_FLOAT32)
        status = fx_fail(FX_UNSUPPORTED, "weights can be narrowed to %s only on the CPU, and not on a GPU",
                         fx_dtype_name(work.options->weights));
    if (!status)
        status = fx_backend_for(work.options->device, &work.model->backend);
    if (!status) {
        fx_watch watch;
        fx_watch_begin(&watch, &work.model->bounds);
        status = fx_watch_end(&watch, fx_guard(load, &work));
    }
    if (status)
        fx_model_free(work.model);
    else
        *model = work.model;
    return status;
}

void fx_model_free(fx_model *model) {
    if (!model)
        return;
    fx_program_cache_clear(&model->programs);
    fx_clear_past_cache(&model->arena);
    fx_budget_release(model->bounds.budget);
    fx_free(model);
}

typedef struct {
    fx_arena arena;
    const char *path, *found;
} searching;

static void find_latest_version(void *context) {
    searching *work = context;
    work->found = fx_tf_latest_version(&work->arena, work->path);
}

fx_status fx_find_latest_version(const char *path, char name[FX_FOLDER_NAME_SIZE]) {
    searching work = {.path = path};
    fx_status status = fx_guard(find_latest_version, &work);
    if (!status)
        snprintf(name, FX_FOLDER_NAME_SIZE, "%s", work.found ? work.found : "");
    fx_arena_clear(&work.arena);
    return status;
}

const char *fx_model_signature_name(const fx_model *model, size_t index) {
    return index < (size_t)model->source.signatures.count ? model->source.signatures.items[index].name : NULL;
}

typedef struct {
    const fx_source *source;
    size_t index;
    const fx_serialised_signature *found;
} serialising;

static void serialise_signature(void *context) {
    serialising *work = context;
    const fx_front_end *front_end = work->source->front_end;
    if (front_end->serialised_signature_at)
        work->found = front_end->serialised_signature_at(work->source, work->index);
}

fx_status fx_model_signature_def(fx_model *model, size_t index, const char **name, fx_string *serialised) {
    serialising work = {&model->source, index};
    FX_TRY(fx_model_locked(model, serialise_signature, &work));
    *name = work.found ? work.found->name : NULL;
    *serialised = work.found ? work.found->bytes : (fx_string){0};
    return FX_OK;
}

static fx_status run_chosen(fx_signature *signature, size_t count, const fx_call_argument *arguments,
                            const bool *is_constant, fx_tensor **outputs) {
    fx_tensor **placed = fx_allocate_zeroed((size_t)signature->ports.inputs.count + 1, sizeof(fx_tensor *));
    if (!placed)
        return fx_out_of_memory();
    fx_status status = FX_OK;
    for (size_t i = 0, index; !status && i < count; i++) {
        if (is_constant[i] || (status = fx_signature_find_input(signature, arguments[i].name, &index)))
            continue;
        if (placed[index])
            status = fx_reject("the input '%s' is given twice", signature->inputs[index].name);
        placed[index] = (fx_tensor *)arguments[i].value;
    }
    if (!status)
        status = fx_signature_run(signature, placed, outputs);
    fx_free(placed);
    return status;
}

static fx_status run_by_names(fx_model *model, const char *name, size_t input_count, const char *const *input_names,
                              fx_tensor *const *inputs, size_t output_count, const char *const *output_names,
                              fx_tensor **outputs) {
    static const char *const none[1];
    fx_signature *signature;
    FX_TRY(fx_model_select(model, name, 0, NULL, output_count, output_count ? output_names : none, &signature));
    fx_call_argument *arguments = fx_allocate_zeroed(input_count + 1, sizeof *arguments + sizeof(bool));
    if (!arguments)
        return fx_out_of_memory();
    bool *is_constant = (bool *)(arguments + input_count);
    for (size_t i = 0; i < input_count; i++)
        arguments[i] = fx_argument_for(input_names[i], inputs[i]);
    fx_status status = fx_signature_choose(signature, input_count, arguments, &signature, is_constant);
    if (!status)
        status = run_chosen(signature, input_count, arguments, is_constant, outputs);
    fx_free(arguments);
    return status;
}

fx_status fx_model_run(fx_model *model, const char *name, size_t input_count, const char *const *input_names,
                       fx_tensor *const *inputs, size_t output_count, const char *const *output_names,
                       fx_tensor **outputs) {
    fx_watch watch;
    fx_watch_begin(&watch, &model->bounds);
    return fx_watch_end(
        &watch, run_by_names(model, name, input_count, input_names, inputs, output_count, output_names, outputs));
}
