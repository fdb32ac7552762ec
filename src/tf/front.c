/* TensorFlow as a front end. */
#include "base/file.h"
#include "graph/infer.h"
#include "ops/shape.h"
#include "tf/format/model_file.h"
#include "tf/lower/scope.h"
#include "tf/objects.h"
#include "tf/tf.h"

typedef struct {
    const fx_tf_body *body;
    const fx_observer *observer;
    const fx_port *feeding;
} relay;

static fx_value *tell_observer(fx_builder *b, const fx_tf_tensor *tensor, void *context) {
    const relay *work = context;
    const FxPb__Node *def = tensor->def;
    const fx_tf_entry *outer = fx_table_named(&work->body->names, def->name);
    const fx_named_tensor named = {.origin = tensor->origin,
                                   .definition = def,
                                   .output = tensor->index,
                                   .value = tensor->value,
                                   .region = tensor->region,
                                   .fed_by = work->feeding,
                                   .operand_count = (int)fx_min(tensor->input_count, (int64_t)def->n_input),
                                   .operands = tensor->inputs,
                                   .outermost = outer && outer->def == def,
                                   .is_call = fx_tf_flags(def->op) & FX_TF_IS_CALL,
                                   .takes_rank = tensor->input_count == 1 && !strcmp(def->op, "Squeeze")};
    return work->observer->tensor(b, &named, work->observer->context);
}

static void lower(const fx_source *source, fx_builder *b, const fx_signature_ports *ports,
                  const fx_observer *observer) {
    fx_tf_model *model = source->model;
    fx_lowering *lowering = fx_lowering_new(b, &model->session);
    if (ports->trace)
        lowering->root = fx_tf_new_scope(lowering, &model->objects->body, "");
    relay work = {lowering->root->body, observer};
    lowering->observe = observer->tensor ? tell_observer : NULL;
    lowering->observer = &work;
    for (int i = 0; i < ports->inputs.count; i++) {
        work.feeding = &ports->inputs.items[i];
        fx_value *input = observer->input(b, i, observer->context);
        if (input)
            fx_lower_feed(lowering, work.feeding->tensor, input);
    }
    work.feeding = NULL;
    for (int i = 0; i < ports->outputs.count; i++)
        fx_lower_expect(lowering, ports->outputs.items[i].tensor);
    for (int i = 0; i < ports->outputs.count; i++)
        observer->output(b, i, fx_lower_fetch(lowering, ports->outputs.items[i].tensor), observer->context);
    if (ports->target)
        fx_lower_target(lowering, ports->target);
}

/* An edge names a node of the same function, so the two have the same prefix. */
static const char *operand_node(fx_arena *arena, const fx_named_tensor *tensor, int operand) {
    const FxPb__Node *def = tensor->definition;
    const char *edge = def->input[operand], *name = tensor->origin->name;
    size_t own = strlen(def->name), length = strlen(name);
    return fx_arena_format(arena, "%.*s%.*s", (int)(length > own ? length - own : 0), name, (int)strcspn(edge, ":"),
                           edge);
}

static fx_shape recorded_shape(const fx_source *source, const fx_named_tensor *tensor) {
    const fx_tf_model *model = source->model;
    return fx_tf_recorded_shape(&model->graph, tensor->definition, tensor->output);
}

static int operand_rank(const char *op, int input, int output_rank, int others) {
    const fx_tf_op *row = fx_tf_find_op(op);
    switch (row ? row->ranks : FX_TF_UNRELATED) {
    case FX_TF_DATA_ALIKE: return input == row->data_input ? output_rank : FX_UNKNOWN_RANK;
    case FX_TF_ALL_ALIKE: return output_rank;
    case FX_TF_BROADCASTS: return others >= 0 && others < output_rank ? output_rank : FX_UNKNOWN_RANK;
    case FX_TF_EXPANDS_DATA: return input == row->data_input ? output_rank - 1 : FX_UNKNOWN_RANK;
    case FX_TF_EXPANDS_ALL: return output_rank - 1;
    case FX_TF_DATA_IS_VECTOR: return input == row->data_input ? 1 : FX_UNKNOWN_RANK;
    default: return FX_UNKNOWN_RANK;
    }
}

/* A Squeeze that names no axes drops those that are 1. If it is known how many, they are taken to be the first that can
 * be. */
static fx_value *squeeze_to_rank(fx_builder *b, const fx_named_tensor *squeezed, int rank) {
    fx_value *x = squeezed->operands[0];
    fx_shape shape = fx_shape_resolve(&x->shape);
    int spare = shape.rank - rank;
    for (int axis = 0; axis < shape.rank; axis++)
        spare -= shape.dims[axis] == 1;
    if (rank < 0 || shape.rank < 0 || spare < 0)
        return NULL;
    fx_axes axes = {0};
    b->inferring = squeezed->value->node;
    for (int axis = 0; axis < shape.rank; axis++) {
        fx_dim is_one = fx_dim_equal(shape.dims[axis], 1);
        if (shape.dims[axis] == 1 || (is_one != 0 && spare-- > 0))
            axes.at[axes.count++] = axis;
        else
            fx_assume(b, fx_dim_not(is_one));
    }
    return shape.rank - axes.count == rank ? op_squeeze(b, x, axes) : NULL;
}

static const fx_serialised_signature *serialised_signature_at(const fx_source *source, size_t index) {
    fx_tf_model *model = source->model;
    if (model->meta && !model->serialised.count)
        model->serialised = fx_tf_serialise_signatures(model->session.arena, model->meta);
    return index < (size_t)model->serialised.count ? &model->serialised.items[index] : NULL;
}

static const fx_front_end tensorflow = {.choose_ports = fx_tf_choose_ports,
                                        .lower = lower,
                                        .trace_at = fx_tf_trace_at,
                                        .serialised_signature_at = serialised_signature_at,
                                        .operand_node = operand_node,
                                        .recorded_shape = recorded_shape,
                                        .operand_rank = operand_rank,
                                        .give_rank = squeeze_to_rank};

typedef struct {
    fx_arena *arena;
    const char *path;
    int tag_count;
    const char *const *tags;
    fx_tf_model *model;
} opening;

static void open_model(void *context) {
    opening *work = context;
    work->model = fx_tf_read_model(work->arena, work->path, work->tag_count, work->tags, false);
    fx_check(fx_tf_set_up(work->model));
}

const char *fx_tf_latest_version(fx_arena *arena, const char *path) {
    return fx_pick_version(arena, path);
}

fx_source fx_tf_open(fx_arena *arena, const char *path, int tag_count, const char *const *tags) {
    const char *version = fx_pick_version(arena, path);
    opening work = {arena, version ? fx_join_path(arena, path, version) : fx_arena_format(arena, "%s", path), tag_count,
                    tags};
    fx_status status = fx_guard(open_model, &work);
    fx_check(status && version ? fx_in_context(status, FX_IN_LATEST_VERSION, work.path) : status);
    fx_tf_model *model = work.model;
    return (fx_source){
        .front_end = &tensorflow, .model = model, .signatures = model->signatures, .state = &model->session.state};
}

const char *fx_supported_op(size_t index) {
    const fx_tf_op *row = fx_tf_op_at(index);
    return row ? row->name : NULL;
}
