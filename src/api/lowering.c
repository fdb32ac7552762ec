/* Lowering a signature: its what-ifs are applied on the way, and its tensors recorded if there is a report. */
#include "api/model.h"
#include "cpu/cpu.h"
#include "graph/infer.h"
#include "ops/shape.h"

typedef struct {
    fx_value *value;
    int axis;
} named_size;

typedef struct {
    const fx_signature *signature;
    const fx_source *source;
    const int *ranks;
    fx_report *report;
    fx_table sizes;   /* by the name that a what-if gives them */
    fx_table nodes;   /* the last entry of each node's name */
    fx_table holders; /* the last entry of each value */
} observer;

static void name_size(fx_builder *b, observer *watch, const char *name, fx_value *value, int axis) {
    fx_atom *atom = fx_dim_atom(value->shape.dims[axis]);
    if (atom && fx_atom_is_leaf(atom) && !fx_table_named(&watch->sizes, atom->name))
        atom->name = name;
    fx_table_name(b->arena, &watch->sizes, name,
                  fx_arena_copy(b->arena, &(named_size){value, axis}, sizeof(named_size)));
}

/* The checks run even if nothing uses the tensor's data. */
static fx_value *suppose_inner(fx_builder *b, observer *watch, const fx_supposition *given, fx_value *value) {
    fx_value *checked = op_ensure_shape(b, value, &given->shape);
    for (int axis = 0; axis < given->shape.rank && !checked->unreachable; axis++) {
        const named_size *known = given->names[axis] ? fx_table_named(&watch->sizes, given->names[axis]) : NULL;
        if (known && known->value->node->region->open)
            checked = op_ensure_size(b, checked, axis, op_size(b, known->value, known->axis));
        else if (given->names[axis])
            name_size(b, watch, given->names[axis], checked, axis);
    }
    checked->node->effect |= checked != value;
    return checked;
}

/* What the file records is assumed where inference falls short of a formula of the inputs' sizes. */
static bool falls_short(fx_dim dim) {
    return dim != FX_DIM_NONE && fx_dim_kind(fx_dim_resolve(dim)) != FX_ATOM_AXIS;
}

static bool could_know_more(const fx_builder *b, const fx_value *value) {
    bool could = value->shape.rank < 0;
    for (int axis = 0; axis < value->shape.rank; axis++)
        could |= falls_short(value->shape.dims[axis]);
    return could && b->mode == FX_ASSUMING && fx_is_dense(value->dtype) && !value->unreachable &&
           value->node->region == b->region;
}

static void assume_recorded(fx_builder *b, fx_value *value, const fx_shape *recorded) {
    if (value->shape.rank < 0 && recorded->rank >= 0 && value->node->op != &fx_op_parameter) {
        fx_give_shape(b, value, recorded);
        fx_add_note(b, value->node, FX_ASSUMPTION, FX_DIM_NONE,
                    fx_arena_format(b->arena, "its shape is %s, as the file records", FX_SHAPE(&value->shape)));
    }
    /* The note goes to the newest node, after which all that a formula can mention is known. */
    b->inferring = b->region->nodes.items[b->region->nodes.count - 1];
    for (int axis = 0; value->shape.rank == recorded->rank && axis < recorded->rank; axis++)
        if (fx_dim_is_number(recorded->dims[axis]) && falls_short(value->shape.dims[axis]))
            fx_assume(b, fx_dim_equal(value->shape.dims[axis], recorded->dims[axis]));
}

static int rank_from_use(const fx_signature *signature, const char *node) {
    const int *rank = fx_table_named(&signature->ranks_from_use, node);
    return rank ? *rank : FX_UNKNOWN_RANK;
}

/* An operand is found by its node's name. One that is a function's argument has none, and is found by its value. */
static fx_report_entry *find_operand(fx_builder *b, const observer *watch, const fx_named_tensor *tensor, int operand) {
    fx_report_entry *named =
        fx_table_named(&watch->nodes, watch->source->front_end->operand_node(b->arena, tensor, operand));
    fx_report_entry *holder = fx_table_get(&watch->holders, &tensor->operands[operand], sizeof(fx_value *));
    return named && !(holder && holder->origin == named->origin) && (named->output == 0 || !holder) ? named : holder;
}

/* An input's or output's name finds its tensor too. */
static void add_alias(fx_builder *b, const observer *watch, const char *name, fx_value *value) {
    fx_report_entry *entry = fx_table_get(&watch->holders, &value, sizeof(fx_value *));
    if (entry && fx_region_is_kept(entry->region) && !fx_table_named(&watch->report->aliases, name))
        fx_table_name(b->arena, &watch->report->aliases, name, entry);
}

static void record(fx_builder *b, observer *watch, const fx_named_tensor *tensor, fx_value *value) {
    const fx_values *parameters = &b->graph->root.parameters;
    fx_report_entry *entry = FX_NEW(b->arena, fx_report_entry, 1);
    *entry = (fx_report_entry){.origin = tensor->origin,
                               .input = tensor->fed_by ? parameters->items[parameters->count - 1]->node->origin : NULL,
                               .output = tensor->output,
                               .definition = tensor->definition,
                               .outermost = tensor->outermost,
                               .takes_rank = tensor->takes_rank || value->node->op == &fx_op_parameter,
                               .value = value,
                               .region = tensor->region,
                               .shape = fx_shape_resolve(&value->shape)};
    FX_PUSH(b->arena, watch->report->entries, entry);
    fx_report_entry *holder = fx_table_get(&watch->holders, &tensor->value, sizeof(fx_value *));
    const fx_report_entry *sibling = fx_table_named(&watch->nodes, tensor->origin->name);
    const bool shares = sibling && sibling->origin == entry->origin && tensor->output && !tensor->is_call;
    entry->operands = shares ? sibling->operands : FX_NEW(b->arena, fx_operands, 1);
    if (holder && tensor->is_call) {
        FX_PUSH(b->arena, entry->operands->list, holder);
    } else if (!shares) {
        for (int i = 0; i < tensor->operand_count; i++) {
            fx_report_entry *operand = find_operand(b, watch, tensor, i);
            if (operand && operand->origin != entry->origin)
                FX_PUSH(b->arena, entry->operands->list, operand);
        }
    }
    fx_table_name(b->arena, &watch->nodes, tensor->origin->name, entry);
    fx_table_put(b->arena, &watch->holders, &entry->value, sizeof(fx_value *), entry);
    if (tensor->fed_by)
        add_alias(b, watch, tensor->fed_by->name, tensor->value);
}

static fx_value *observe(fx_builder *b, const fx_named_tensor *tensor, void *context) {
    observer *watch = context;
    const fx_front_end *front_end = watch->source->front_end;
    fx_value *value = tensor->value;
    for (int i = 0; i < watch->signature->suppositions.count; i++) {
        const fx_supposition *given = &watch->signature->suppositions.items[i];
        if (given->definition == tensor->definition && given->output == tensor->output &&
            !strcmp(given->node, tensor->origin->name))
            value = suppose_inner(b, watch, given, value);
    }
    if (tensor->takes_rank && value->shape.rank < 0 && could_know_more(b, value)) {
        fx_value *ranked = front_end->give_rank(b, tensor, rank_from_use(watch->signature, tensor->origin->name));
        value = ranked ? ranked : value;
    }
    if (could_know_more(b, value)) {
        fx_shape recorded = front_end->recorded_shape(watch->source, tensor);
        assume_recorded(b, value, &recorded);
    }
    if (watch->report)
        record(b, watch, tensor, value);
    return value;
}

/* Formulas call the input "x:0" x. */
static const char *atom_name(fx_arena *arena, const char *name) {
    size_t length = strlen(name);
    return length > 2 && !strcmp(name + length - 2, ":0") ? fx_arena_string(arena, name, length - 2) : name;
}

static fx_value *make_input(fx_builder *b, int index, void *context) {
    observer *watch = context;
    const fx_signature *signature = watch->signature;
    const fx_port *port = &signature->ports.inputs.items[index];
    const fx_supposition *given = fx_supposition_for(signature, index, false);
    const fx_supposition *valued = watch->report ? fx_supposition_for(signature, index, true) : NULL;
    int rank = watch->ranks ? watch->ranks[index] : FX_UNKNOWN_RANK;
    if (rank < 0 && watch->report)
        rank = rank_from_use(signature, fx_arena_string(b->arena, port->tensor, strcspn(port->tensor, ":")));
    fx_shape shape = valued ? valued->value->shape : port->shape.rank < 0 ? fx_shape_of_rank(rank) : port->shape;
    fx_origin origin = {"input", atom_name(b->arena, port->name)};
    b->origin = fx_arena_copy(b->arena, &origin, sizeof origin);
    fx_value *input = fx_parameter(b, origin.name, port->dtype, &shape);
    const fx_shape *first = &b->graph->root.parameters.items[0]->shape;
    if (b->graph->is_one_batch && shape.rank > 0 && first->rank > 0 && shape.dims[0] == FX_DIM_NONE)
        input->shape.dims[0] = first->dims[0];
    if (!valued && port->shape.rank < 0 && rank >= 0 && watch->report) {
        fx_add_note(b, input->node, FX_REQUIREMENT, FX_DIM_NONE,
                    fx_arena_format(b->arena, "%s has rank %d", origin.name, rank));
    }
    for (int axis = 0; given && axis < shape.rank; axis++) {
        const named_size *known = given->names[axis] ? fx_table_named(&watch->sizes, given->names[axis]) : NULL;
        fx_dim tied = known ? known->value->shape.dims[known->axis] : FX_DIM_NONE;
        if (known && !fx_dim_is_number(shape.dims[axis]))
            input->shape.dims[axis] = tied;
        else if (known && b->mode == FX_ASSUMING)
            fx_learn(fx_dim_equal(tied, shape.dims[axis]));
        else if (given->names[axis])
            name_size(b, watch, given->names[axis], input, axis);
    }
    b->has_samples |= valued != NULL;
    return valued ? fx_constant(b, valued->value) : input;
}

static void take_output(fx_builder *b, int index, fx_value *output, void *context) {
    const observer *watch = context;
    const fx_port *port = &watch->signature->ports.outputs.items[index];
    if (could_know_more(b, output))
        assume_recorded(b, output, &port->shape);
    if (watch->report)
        add_alias(b, watch, port->name, output);
    FX_PUSH(b->arena, b->graph->root.results, output);
}

void fx_lower_signature(const fx_signature *signature, fx_graph *graph, fx_mode mode, const int *ranks,
                        fx_report *report) {
    const fx_source *source = &signature->model->source;
    observer watch = {.signature = signature, .source = source, .ranks = ranks, .report = report};
    fx_builder *b = fx_builder_new(graph, &fx_cpu, mode);
    b->reports = mode == FX_ASSUMING;
    graph->stretches_inputs = signature->stretches_inputs;
    source->front_end->lower(
        source, b, &signature->ports,
        &(fx_observer){.input = make_input, .output = take_output, .tensor = observe, .context = &watch});
    fx_graph_mark(graph);
}

static int highest_other_rank(const fx_report_entry *entry, int operand) {
    int highest = 0;
    for (int i = 0; i < entry->operands->list.count && highest >= 0; i++) {
        int rank = entry->operands->list.items[i]->shape.rank;
        highest = i == operand ? highest : rank < 0 ? rank : (int)fx_max(highest, rank);
    }
    return highest;
}

bool fx_find_ranks_from_use(fx_arena *arena, fx_signature *signature) {
    const fx_front_end *front_end = signature->model->source.front_end;
    const fx_report *report = signature->report;
    bool useful = false;
    for (int i = report->entries.count; i--;) {
        const fx_report_entry *entry = report->entries.items[i];
        int rank = entry->shape.rank >= 0 ? entry->shape.rank : rank_from_use(signature, entry->origin->name);
        useful |= entry->takes_rank && entry->shape.rank < 0 && rank >= 0;
        /* Another output of the same node and rank would tell nothing new. */
        const fx_report_entry *next = i + 1 < report->entries.count ? report->entries.items[i + 1] : NULL;
        if (next && next->operands == entry->operands && next->shape.rank == entry->shape.rank)
            continue;
        for (int k = 0; rank >= 0 && !entry->region->is_branch && k < entry->operands->list.count; k++) {
            const fx_report_entry *operand = entry->operands->list.items[k];
            int found = operand->shape.rank < 0 && !operand->output
                            ? front_end->operand_rank(entry->origin->op, k, rank, highest_other_rank(entry, k))
                            : -1;
            if (found >= 0)
                fx_table_name(arena, &signature->ranks_from_use, fx_arena_format(arena, "%s", operand->origin->name),
                              fx_arena_copy(arena, &found, sizeof found));
        }
    }
    return useful;
}
