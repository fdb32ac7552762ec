/* The number, types and shapes of an operation's outputs. Its definition gives the first two. Shapes are inferred by
 * lowering the operation when they are first wanted, and what the caller claims or the file records fills the gaps. */
#include "arguments.h"
#include "claims.h"
#include "lowering.h"
#include "ops/shape.h"
#include "ops/state.h"
#include "ops/state/primitives.h"
#include "ops/variable.h"
#include "order.h"

typedef struct {
    TF_Operation *operation;
    int index;
    fx_output_facts facts;
    bool faulty;
    fx_items held; /* by a variable or a list; otherwise it has no dtype */
} sighting;

typedef struct {
    fx_arena arena;
    TF_Operation *subject;
    bool fetches; /* one of its outputs, for its value if that is a constant */
    int fetched_index;
    fx_lowering *lowering;
    FX_VECTOR(sighting) seen;
    const char *problem;
    TF_Tensor *value;
} inquiry;

static fx_shape numbers_of(const fx_shape *formulas) {
    fx_shape shape = fx_shape_resolve(formulas);
    for (int axis = 0; axis < shape.rank; axis++)
        if (!fx_dim_is_number(shape.dims[axis]) || shape.dims[axis] < 0)
            shape.dims[axis] = FX_DIM_NONE;
    return shape;
}

static fx_items held_by(fx_builder *b, const fx_value *value) {
    if (fx_is_variable(value)) {
        const fx_variable *variable = fx_variable_of(b, value);
        return (fx_items){variable->dtype, .shape = numbers_of(&variable->declared)};
    }
    const fx_items *items = value->items;
    return !items ? (fx_items){0}
                  : (fx_items){items->dtype,
                               .shape = items->none ? (fx_shape){FX_UNKNOWN_RANK} : numbers_of(&items->shape)};
}

static fx_value *observe(fx_builder *b, const fx_tf_tensor *tensor, void *context) {
    inquiry *work = context;
    TF_Operation *operation = fx_compat_find(work->subject->graph, tensor->def->name);
    fx_value *given = tensor->value;
    if (!operation || operation->def != tensor->def)
        return given;
    const bool faulty = given->node->op == &fx_op_fault;
    const fx_shape claimed = fx_compat_claimed_shape(operation, tensor->index);
    if (claimed.rank >= 0 && fx_is_dense(given->dtype) && fx_shape_fits(&claimed, &given->shape))
        given = op_ensure_shape(b, given, &claimed);
    if (operation->described)
        return given;
    const fx_tf_op *row = fx_tf_find_op(tensor->def->op);
    const bool is_reference = row && (row->flags & FX_TF_GIVES_REFERENCE) && !faulty && given->dtype == FX_RESOURCE;
    const fx_value *value = is_reference ? fx_tf_read_variable(work->lowering, given) : given;
    const fx_output_facts facts = {
        .type = fx_compat_type(tensor->def, value->dtype) + (is_reference ? FX_PB_REFERENCE_DTYPES : 0),
        .shape = fx_is_dense(value->dtype) || !value->dtype ? numbers_of(&value->shape) : (fx_shape){0},
        .stands_alone = fx_is_float(value->dtype) && !value->constant && !is_reference && !tensor->region->parent,
        .is_list = value->dtype == FX_LIST};
    FX_PUSH(b->arena, work->seen, (sighting){operation, tensor->index, facts, faulty, held_by(b, value)});
    return given;
}

/* Stands parameters in for the nearest tensors that are known already, so that asking about each operation in turn does
 * not lower all that comes before it. */
static void feed_known(fx_lowering *lowering, TF_Operation *subject) {
    fx_builder *b = lowering->builder;
    bool *reached = FX_NEW(b->arena, bool, subject->graph->operations.count);
    FX_VECTOR(TF_Operation *) pending = {0};
    fx_table fed = {0};
    FX_PUSH(b->arena, pending, subject);
    while (pending.count) {
        const TF_Operation *operation = pending.items[--pending.count];
        if (reached[operation->index])
            continue;
        reached[operation->index] = true;
        for (int i = 0; i < operation->controls.count; i++)
            FX_PUSH(b->arena, pending, operation->controls.items[i]);
        for (int i = 0; i < operation->inputs.count; i++) {
            TF_Output input = operation->inputs.items[i];
            const fx_output_facts *facts =
                input.index < input.oper->outputs.count ? &input.oper->outputs.items[input.index] : NULL;
            if (!facts || !facts->stands_alone) {
                FX_PUSH(b->arena, pending, input.oper);
                continue;
            }
            char *name = fx_compat_edge_name(b->arena, input.oper->def->name, input.index);
            if (fx_table_named(&fed, name))
                continue;
            fx_table_name(b->arena, &fed, name, name);
            b->origin = fx_arena_copy(b->arena, &(fx_origin){"input", name}, sizeof(fx_origin));
            fx_lower_feed(lowering, name, fx_parameter(b, name, fx_pb_dtype(facts->type), &facts->shape));
        }
    }
}

static void note_problem(fx_node *node, void *context) {
    inquiry *work = context;
    const fx_fault *fault = node->op == &fx_op_fault ? node->attributes : NULL;
    if (work->problem || !node->origin || node->origin->name != work->subject->def->name)
        return;
    if (fault && (fault->code == FX_INVALID_ARGUMENT || fault->code == FX_INVALID_MODEL))
        work->problem = fault->message;
    for (const fx_note *note = node->notes; note; note = note->next)
        work->problem = note->kind == FX_PROBLEM ? note->text : work->problem;
}

static void lower_subject(fx_lowering *lowering, void *context) {
    inquiry *work = context;
    fx_builder *b = lowering->builder;
    const char *name = work->subject->def->name;
    work->lowering = lowering;
    lowering->placeholders_free = lowering->setting_up = true;
    fx_compat_put_off_failures(lowering);
    feed_known(lowering, work->subject);
    lowering->observe = observe;
    lowering->observer = work;
    fx_lower_target(lowering, name);
    fx_region_walk(&b->graph->root, note_problem, work);
    const fx_value *value =
        work->fetches ? fx_lower_fetch(lowering, fx_compat_edge_name(b->arena, name, work->fetched_index)) : NULL;
    fx_tensor copy;
    if (value && value->constant && fx_is_dense(value->dtype)) {
        fx_check(fx_tensor_copy(&copy, value->constant, NULL));
        work->value = fx_compat_hand_out(&copy, fx_compat_type(work->subject->def, copy.dtype));
        fx_tensor_release(&copy, NULL);
    }
}

static void lower_in_new_session(void *context) {
    inquiry *work = context;
    fx_tf_session *session = FX_NEW(&work->arena, fx_tf_session, 1);
    *session = (fx_tf_session){.arena = &work->arena, .graph = &work->subject->graph->tf};
    fx_compat_lower(&work->arena, session, FX_ASSUMING, lower_subject, work);
}

/* For an operation that has no definition, or lacks the attributes that count its outputs. */
static int guess_output_count(const TF_Operation *operation) {
    int64_t count = fx_tf_flags(operation->def->op) & FX_TF_NO_OUTPUTS ? 0 : 1;
    static const char *const lists[] = {"_output_shapes", "Tout", "dtypes", "num", "num_split", "num_partitions"};
    for (size_t i = 0; i < FX_COUNT(lists); i++) {
        const FxPb__Value *value = fx_tf_find_attribute(operation->def, lists[i]);
        if (value && count)
            count = fx_max(count, value->list ? (int64_t)(value->list->n_shape + value->list->n_type) : value->i);
    }
    for (int i = 0; i < operation->consumers.count; i++) {
        TF_Input consumer = operation->consumers.items[i];
        count = consumer.index < 0 ? count : fx_max(count, consumer.oper->inputs.items[consumer.index].index + 1);
    }
    return (int)fx_min(count, FX_MAX_OUTPUTS);
}

static void grow_outputs(TF_Operation *operation, int count) {
    while (operation->outputs.count < count)
        FX_PUSH(&operation->graph->arena, operation->outputs, (fx_output_facts){.shape = {FX_UNKNOWN_RANK}});
}

static void fill_gaps(TF_Operation *operation) {
    if (operation->described)
        return;
    fx_compat_declare_outputs(operation);
    for (int i = 0; i < operation->outputs.count; i++) {
        fx_output_facts *facts = &operation->outputs.items[i];
        if (i == 1 && fx_compat_route(operation) == FX_TF_MERGE) /* lowering passes over a loop's */
            facts->shape = (fx_shape){0};
        if (!facts->type)
            facts->type = fx_compat_type(operation->def, fx_tf_recorded_dtype(operation->def, i));
        const FxPb__HandleData *contents = fx_compat_claimed_contents((TF_Output){operation, i});
        facts->contents = contents ? contents : facts->contents;
        const fx_shape claimed = fx_compat_claimed_shape(operation, i);
        fx_compat_refine(&facts->shape, &claimed);
        if (fx_is_dense(fx_pb_dtype(facts->type)) || !facts->type) {
            const fx_shape recorded = fx_tf_recorded_shape(&operation->graph->tf, operation->def, i);
            fx_compat_refine(&facts->shape, &recorded);
        } else if (fx_tf_find_attribute(operation->def, "output_shapes")) { /* which are those of what it holds */
            facts->shape = (fx_shape){0};
        }
    }
    operation->described = true;
}

static void record(void *context) {
    const inquiry *work = context;
    for (int i = 0; i < work->seen.count; i++) {
        const sighting *seen = &work->seen.items[i];
        grow_outputs(seen->operation,
                     seen->faulty ? (int)fx_max(guess_output_count(seen->operation), seen->index) : seen->index + 1);
        if (seen->index >= seen->operation->outputs.count)
            continue;
        fx_output_facts *facts = &seen->operation->outputs.items[seen->index];
        *facts = seen->facts;
        facts->contents = seen->held.dtype ? fx_compat_contents_of(&seen->operation->graph->arena, &seen->held) : NULL;
    }
    for (int i = 0; i < work->seen.count; i++)
        fill_gaps(work->seen.items[i].operation);
    fill_gaps(work->subject);
}

/* Describes the subject, and all that had to be lowered for it. False if it cannot be lowered by itself. */
static bool inquire(inquiry *work) {
    fx_arena *arena = &work->subject->graph->arena;
    fx_status failure = fx_guard(lower_in_new_session, work);
    bool lowered = !failure;
    if (failure && fx_status_code(failure) != FX_OUT_OF_MEMORY) {
        fx_status_free(failure);
        failure = FX_OK;
    } else if (!failure) {
        failure = fx_guard(record, work);
    }
    fx_text problem = {0};
    if (lowered && !failure && work->problem)
        fx_text_add(&problem, "%s", work->problem);
    fx_arena_clear(&work->arena);
    fx_check(failure);
    work->problem = problem.length ? fx_arena_text(arena, &problem) : NULL;
    return lowered;
}

static void describe(TF_Operation *operation) {
    const TF_Graph *graph = operation->graph;
    if (operation->described || inquire(&(inquiry){.subject = operation}))
        return;
    /* What is inside an old-style loop is lowered only with the whole loop. */
    for (int i = graph->operations.count; i-- && !operation->described;) {
        TF_Operation *exit = graph->operations.items[i];
        if (!exit->described && fx_compat_route(exit) == FX_TF_EXIT && !inquire(&(inquiry){.subject = exit})) {
            grow_outputs(exit, 1);
            fill_gaps(exit);
        }
    }
    if (!operation->described)
        grow_outputs(operation, guess_output_count(operation));
    fill_gaps(operation);
}

/* The operations that are reached form a queue, in which the last points to itself. */
void fx_compat_forget_facts(TF_Operation *operation) {
    TF_Operation *last = operation->next_outdated = operation;
    for (const TF_Operation *at = operation;; at = at->next_outdated) {
        for (int i = 0; i < at->consumers.count; i++) {
            TF_Operation *consumer = at->consumers.items[i].oper;
            if (!consumer->next_outdated)
                last = last->next_outdated = consumer->next_outdated = consumer;
        }
        if (at == last)
            break;
    }
    for (TF_Operation *next; (next = operation->next_outdated); operation = next) {
        operation->next_outdated = NULL;
        operation->described = false;
        operation->outputs.count = 0;
    }
}

void fx_compat_validate(TF_Operation *operation) {
    for (int i = 0; i < operation->inputs.count; i++) {
        TF_Output input = operation->inputs.items[i];
        describe(input.oper);
        if (input.index >= input.oper->outputs.count)
            fx_raise(fx_reject("'%s' takes output %d of '%s', which has %d", operation->def->name, input.index,
                               input.oper->def->name, input.oper->outputs.count));
    }
    inquiry work = {.subject = operation};
    if (inquire(&work) && work.problem)
        fx_raise(fx_reject("%s '%s': %s", operation->def->op, operation->def->name, work.problem));
}

int fx_compat_output_count(TF_Operation *operation) {
    describe(operation);
    return operation->outputs.count;
}

static void check_index(TF_Output output, TF_Code code) {
    const int count = fx_compat_output_count(output.oper);
    if (output.index < 0 || output.index >= count)
        fx_raise(fx_compat_fail(code, "%s '%s' has no output %d, since it has %d", output.oper->def->op,
                                output.oper->def->name, output.index, count));
}

const fx_output_facts *fx_compat_facts(TF_Output output) {
    check_index(output, TF_OUT_OF_RANGE);
    return &output.oper->outputs.items[output.index];
}

void fx_compat_expect_output(const TF_Graph *graph, TF_Output output) {
    fx_compat_expect_own(graph, output.oper);
    check_index(output, TF_INVALID_ARGUMENT);
}

typedef struct {
    TF_Graph *graph;
    TF_Output output;
    fx_output_facts facts;
    int count;
    TF_Tensor *value;
} question;

static void find_facts(void *context) {
    question *asked = context;
    fx_compat_expect_own(asked->graph, asked->output.oper);
    asked->facts = *fx_compat_facts(asked->output);
}

static void count_outputs(void *context) {
    question *asked = context;
    asked->count = fx_compat_output_count(asked->output.oper);
}

FX_API int TF_OperationNumOutputs(TF_Operation *operation) {
    question asked = {operation->graph, {operation}};
    fx_status_free(fx_compat_locked(operation->graph, count_outputs, &asked));
    return asked.count;
}

FX_API TF_DataType TF_OperationOutputType(TF_Output output) {
    question asked = {output.oper ? output.oper->graph : NULL, output};
    if (asked.graph)
        fx_status_free(fx_compat_locked(asked.graph, find_facts, &asked));
    return asked.facts.type;
}

FX_API int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
    question asked = {graph, output};
    return fx_compat_report(status, fx_compat_locked(graph, find_facts, &asked)) ? asked.facts.shape.rank : -1;
}

FX_API void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank, TF_Status *status) {
    question asked = {graph, output};
    const fx_shape *shape = &asked.facts.shape;
    fx_status failure = fx_compat_locked(graph, find_facts, &asked);
    if (!failure && shape->rank != rank)
        failure =
            fx_reject("'%s' has the shape %s, whose rank is not %d", output.oper->def->name, FX_SHAPE(shape), rank);
    for (int axis = 0; !failure && axis < rank; axis++)
        dims[axis] = shape->dims[axis] == FX_DIM_NONE ? -1 : shape->dims[axis];
    fx_compat_report(status, failure);
}

static void find_value(void *context) {
    question *asked = context;
    find_facts(asked);
    inquiry work = {.subject = asked->output.oper, .fetches = true, .fetched_index = asked->output.index};
    inquire(&work);
    asked->value = work.value;
}

FX_API unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result, TF_Status *status) {
    question asked = {graph, output};
    fx_compat_report(status, fx_compat_locked(graph, find_value, &asked));
    *result = asked.value;
    return asked.value != NULL;
}
