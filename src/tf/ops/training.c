/* The optimisers. Each rule changes its variables in one step, and a sparse form applies it to the rows that it names.
 */
#include "ops/control.h"
#include "ops/scatter.h"
#include "ops/variable.h"
#include "tf/ops/families.h"

enum { MOST_VARIABLES = 4, MOST_SETTINGS = 6 };

typedef struct step {
    const fx_tf_node *node;
    void (*rule)(fx_builder *b, struct step *s);
    int count;
    fx_value *state[MOST_VARIABLES];  /* the weights, and then their slots */
    fx_value *setting[MOST_SETTINGS]; /* scalars, in the order of the op's inputs */
    fx_value *gradient, *indices;
} step;

static fx_value *square(fx_builder *b, fx_value *x) {
    return op_mul(b, x, x);
}

static fx_value *root(fx_builder *b, fx_value *x) {
    return op_unary(b, FX_SQRT, x);
}

static fx_value *rest_of_one(fx_builder *b, fx_value *x) {
    return op_sub(b, op_like(b, x, 1), x);
}

static fx_value *average(fx_builder *b, fx_value *old, fx_value *x, fx_value *decay) {
    return op_add(b, old, op_mul(b, op_sub(b, x, old), rest_of_one(b, decay)));
}

static void descend(fx_builder *b, step *s, fx_value *rate, fx_value *direction) {
    s->state[0] = op_sub(b, s->state[0], op_mul(b, direction, rate));
}

/* Moves x towards zero by at most `amount`. */
static fx_value *shrink(fx_builder *b, fx_value *x, fx_value *amount) {
    return op_sub(b, x, op_maximum(b, op_minimum(b, x, amount), op_unary(b, FX_NEG, amount)));
}

static void descend_proximally(fx_builder *b, step *s, fx_value *rate) {
    fx_value *l1 = op_maximum(b, s->setting[1], op_like(b, rate, 0)), *l2 = s->setting[2];
    descend(b, s, rate, s->gradient);
    s->state[0] =
        op_div(b, shrink(b, s->state[0], op_mul(b, rate, l1)), op_add(b, op_like(b, rate, 1), op_mul(b, l2, rate)));
}

static void gradient_descent(fx_builder *b, step *s) {
    descend(b, s, s->setting[0], s->gradient);
}

static void proximal_descent(fx_builder *b, step *s) {
    descend_proximally(b, s, s->setting[0]);
}

/* Adds to the velocity, and returns the way to go. */
static fx_value *accelerate(fx_builder *b, step *s, fx_value *push) {
    s->state[1] = op_add(b, op_mul(b, s->state[1], s->setting[1]), push);
    return fx_tf_bool(s->node, "use_nesterov") ? op_add(b, op_mul(b, s->state[1], s->setting[1]), push) : s->state[1];
}

static void momentum(fx_builder *b, step *s) {
    descend(b, s, s->setting[0], accelerate(b, s, s->gradient));
}

static void keras_momentum(fx_builder *b, step *s) {
    s->state[0] = op_add(b, s->state[0], accelerate(b, s, op_unary(b, FX_NEG, op_mul(b, s->gradient, s->setting[0]))));
}

/* With a fourth variable, that keeps the greatest second moment so far. */
static void adam(fx_builder *b, step *s) {
    enum { POWER_1, POWER_2, RATE, BETA_1, BETA_2, EPSILON };
    fx_value **with = s->setting;
    fx_value *first = s->state[1] = average(b, s->state[1], s->gradient, with[BETA_1]);
    fx_value *second = s->state[2] = average(b, s->state[2], square(b, s->gradient), with[BETA_2]);
    if (s->count > 3)
        second = s->state[3] = op_maximum(b, s->state[3], second);
    else if (fx_tf_bool(s->node, "use_nesterov"))
        first = average(b, first, s->gradient, with[BETA_1]);
    fx_value *rate =
        op_div(b, op_mul(b, with[RATE], root(b, rest_of_one(b, with[POWER_2]))), rest_of_one(b, with[POWER_1]));
    descend(b, s, rate, op_div(b, first, op_add(b, root(b, second), with[EPSILON])));
}

static void adamax(fx_builder *b, step *s) {
    enum { POWER_1, RATE, BETA_1, BETA_2, EPSILON };
    fx_value **with = s->setting;
    s->state[1] = average(b, s->state[1], s->gradient, with[BETA_1]);
    s->state[2] = op_maximum(b, op_mul(b, s->state[2], with[BETA_2]), op_unary(b, FX_ABS, s->gradient));
    descend(b, s, op_div(b, with[RATE], rest_of_one(b, with[POWER_1])),
            op_div(b, s->state[1], op_add(b, s->state[2], with[EPSILON])));
}

static void add_square(fx_builder *b, step *s) {
    s->state[1] = op_add(b, s->state[1], square(b, s->gradient));
}

static void adagrad(fx_builder *b, step *s) {
    if (fx_tf_bool(s->node, "update_slots"))
        add_square(b, s);
    fx_value *scale = root(b, s->state[1]), *epsilon = s->setting[1];
    descend(b, s, s->setting[0], op_div(b, s->gradient, epsilon ? op_add(b, scale, epsilon) : scale));
}

static void proximal_adagrad(fx_builder *b, step *s) {
    add_square(b, s);
    descend_proximally(b, s, op_div(b, s->setting[0], root(b, s->state[1])));
}

static void adadelta(fx_builder *b, step *s) {
    fx_value *decay = s->setting[1], *epsilon = s->setting[2];
    s->state[1] = average(b, s->state[1], square(b, s->gradient), decay);
    fx_value *ratio = op_div(b, root(b, op_add(b, s->state[2], epsilon)), root(b, op_add(b, s->state[1], epsilon)));
    fx_value *update = op_mul(b, ratio, s->gradient);
    descend(b, s, s->setting[0], update);
    s->state[2] = average(b, s->state[2], square(b, update), decay);
}

/* With four variables, the second is the mean gradient, on which the squares are centred. */
static void rms_prop(fx_builder *b, step *s) {
    enum { RATE, DECAY, MOMENTUM, EPSILON };
    fx_value **with = s->setting, **squares = &s->state[s->count - 2], **velocity = &s->state[s->count - 1];
    fx_value *spread = *squares = average(b, *squares, square(b, s->gradient), with[DECAY]);
    if (s->count > 3) {
        s->state[1] = average(b, s->state[1], s->gradient, with[DECAY]);
        spread = op_sub(b, spread, square(b, s->state[1]));
    }
    *velocity = op_add(b, op_mul(b, *velocity, with[MOMENTUM]),
                       op_div(b, op_mul(b, s->gradient, with[RATE]), root(b, op_add(b, spread, with[EPSILON]))));
    s->state[0] = op_sub(b, s->state[0], *velocity);
}

static void ftrl(fx_builder *b, step *s) {
    enum { RATE, L1, L2, SHRINKAGE };
    fx_value **with = s->setting, *weights = s->state[0], *two = op_like(b, weights, 2), *one = op_like(b, weights, 1);
    bool shrinks = with[SHRINKAGE + 1], scaled = fx_tf_bool(s->node, "multiply_linear_by_lr");
    fx_value *power = op_unary(b, FX_NEG, with[SHRINKAGE + shrinks]), *gradient = s->gradient;
    fx_value *times = scaled ? with[RATE] : one, *over = scaled ? one : with[RATE];
    if (shrinks)
        gradient = op_add(b, gradient, op_mul(b, op_mul(b, two, with[SHRINKAGE]), weights));
    fx_value *before = op_binary(b, FX_POW, s->state[1], power);
    add_square(b, s);
    fx_value *after = op_binary(b, FX_POW, s->state[1], power);
    fx_value *drag = op_mul(b, op_div(b, op_sub(b, after, before), over), weights);
    s->state[2] = op_add(b, s->state[2], op_sub(b, op_mul(b, gradient, times), drag));
    fx_value *pull = shrink(b, op_unary(b, FX_NEG, s->state[2]), op_mul(b, with[L1], times));
    fx_value *quadratic = op_add(b, op_div(b, after, over), op_mul(b, op_mul(b, two, with[L2]), times));
    s->state[0] = op_select(b, op_equal(b, pull, op_like(b, pull, 0)), pull, op_div(b, pull, quadratic));
}

/* Whether the gradient agrees with its running mean, times the decay of that. */
static fx_value *agreement(fx_builder *b, step *s) {
    s->state[1] = average(b, s->state[1], s->gradient, s->setting[3]);
    return op_mul(b, s->setting[2], op_mul(b, op_unary(b, FX_SIGN, s->gradient), op_unary(b, FX_SIGN, s->state[1])));
}

static void add_sign(fx_builder *b, step *s) {
    descend(b, s, s->setting[0], op_mul(b, op_add(b, s->setting[1], agreement(b, s)), s->gradient));
}

static void power_sign(fx_builder *b, step *s) {
    descend(b, s, s->setting[0],
            op_mul(b, op_unary(b, FX_EXP, op_mul(b, s->setting[1], agreement(b, s))), s->gradient));
}

static void apply_rule(fx_builder *b, step *s) {
    fx_dtype dtype = s->gradient->dtype;
    s->gradient = op_widen(b, s->gradient);
    for (int i = 0; i < s->count; i++)
        s->state[i] = op_widen(b, s->state[i]);
    s->rule(b, s);
    for (int i = 0; i < s->count; i++)
        s->state[i] = op_cast(b, s->state[i], dtype);
}

static fx_value **apply_to_rows(fx_builder *b, const step *whole, fx_value *const *state, fx_value *indices,
                                fx_value *gradient) {
    step rows = *whole;
    rows.gradient = gradient;
    for (int i = 0; i < rows.count; i++)
        rows.state[i] = op_ensure_same_shape(b, op_gather(b, state[i], indices, 0, 0), gradient);
    apply_rule(b, &rows);
    fx_value **changed = FX_NEW(b->arena, fx_value *, rows.count + 1);
    for (int i = 0; i < rows.count; i++)
        changed[i] = op_scatter(b, FX_UPDATE_SET, state[i], indices, rows.state[i]);
    return changed;
}

/* The loop carries the variables, and then its position in the indices. */
static fx_value *has_rows_left(fx_builder *b, fx_value **carried, void *context) {
    const step *s = context;
    return op_less(b, carried[s->count], op_size(b, s->indices, 0));
}

static fx_value **apply_to_one_row(fx_builder *b, fx_value **carried, void *context) {
    const step *s = context;
    fx_value *at = carried[s->count];
    fx_value **next = apply_to_rows(b, s, carried, op_take(b, s->indices, 0, at), op_take(b, s->gradient, 0, at));
    next[s->count] = op_add(b, at, fx_integer(b, 1));
    return next;
}

/* A row that is named twice takes two steps, one after the other. */
static fx_values apply_sparsely(fx_builder *b, bool distinct, void *context) {
    const step *s = context;
    if (distinct)
        return (fx_values){apply_to_rows(b, s, s->state, s->indices, s->gradient), s->count, s->count};
    fx_value *initial[MOST_VARIABLES + 1];
    memcpy(initial, s->state, sizeof s->state);
    initial[s->count] = fx_integer(b, 0);
    fx_loop_parts parts = {has_rows_left, apply_to_one_row, context};
    return (fx_values){op_while(b, s->count + 1, initial, &parts), s->count, s->count};
}

/* A row's variant. */
enum {
    ADAMAX,
    ADADELTA,
    ADAGRAD,
    ADAGRAD_V2,
    ADAM,
    ADAM_AMSGRAD,
    ADD_SIGN,
    CENTRED_RMS_PROP,
    FTRL,
    FTRL_V2,
    GRADIENT_DESCENT,
    KERAS_MOMENTUM,
    MOMENTUM,
    POWER_SIGN,
    PROXIMAL_ADAGRAD,
    PROXIMAL_GRADIENT_DESCENT,
    RMS_PROP
};

/* A letter for each input: variable, setting or gradient. In a sparse form the indices follow the gradient. */
static const struct optimiser {
    void (*rule)(fx_builder *b, step *s);
    const char *inputs;
} optimisers[] = {
    [ADAMAX] = {adamax, "vvvsssssg"},
    [ADADELTA] = {adadelta, "vvvsssg"},
    [ADAGRAD] = {adagrad, "vvsg"},
    [ADAGRAD_V2] = {adagrad, "vvssg"},
    [ADAM] = {adam, "vvvssssssg"},
    [ADAM_AMSGRAD] = {adam, "vvvvssssssg"},
    [ADD_SIGN] = {add_sign, "vvssssg"},
    [CENTRED_RMS_PROP] = {rms_prop, "vvvvssssg"},
    [FTRL] = {ftrl, "vvvgssss"},
    [FTRL_V2] = {ftrl, "vvvgsssss"},
    [GRADIENT_DESCENT] = {gradient_descent, "vsg"},
    [KERAS_MOMENTUM] = {keras_momentum, "vvsgs"},
    [MOMENTUM] = {momentum, "vvsgs"},
    [POWER_SIGN] = {power_sign, "vvssssg"},
    [PROXIMAL_ADAGRAD] = {proximal_adagrad, "vvsssg"},
    [PROXIMAL_GRADIENT_DESCENT] = {proximal_descent, "vsssg"},
    [RMS_PROP] = {rms_prop, "vvvssssg"},
};

static fx_value *readable(const fx_tf_node *n, fx_value *value) {
    return fx_is_variable(value) ? fx_tf_read_variable(n->lowering, value) : value;
}

static step read_inputs(fx_builder *b, const fx_tf_node *n, fx_loan *loans) {
    const struct optimiser *optimiser = &optimisers[n->op->variant];
    const bool sparse = (size_t)n->input_count > strlen(optimiser->inputs);
    step s = {n, optimiser->rule};
    fx_value **input = n->in, **setting = s.setting;
    const size_t gradient = strcspn(optimiser->inputs, "g");
    s.gradient = readable(n, n->in[gradient]);
    s.indices = sparse ? op_ensure_rank(b, op_index(b, readable(n, n->in[gradient + 1])), 1) : NULL;
    for (const char *kind = optimiser->inputs; *kind; kind++) {
        if (*kind == 'v') {
            loans[s.count++].variable = fx_tf_changed_variable(n->lowering, *input++);
        } else if (*kind == 's') {
            *setting++ = op_widen(b, op_ensure_rank(b, readable(n, *input++), 0));
        } else {
            input += sparse ? 2 : 1;
        }
    }
    return s;
}

static fx_value *train(fx_builder *b, fx_tf_node *n) {
    fx_loan loans[MOST_VARIABLES] = {0};
    step s = read_inputs(b, n, loans);
    op_borrow_variables(b, s.count, loans);
    for (int i = 0; i < s.count; i++) {
        fx_expect_dtype(b, loans[i].value, s.gradient->dtype);
        s.state[i] = op_ensure_same_shape(b, loans[i].value, s.indices ? loans[0].value : s.gradient);
    }
    fx_value **changed = s.state;
    if (s.indices) {
        fx_value *rows = op_size(b, s.indices, 0), *distinct = op_size(b, op_unique(b, s.indices, FX_INT64)[0], 0);
        s.gradient = op_ensure_size(b, s.gradient, 0, rows);
        changed = op_if(b, op_equal(b, distinct, rows), apply_sparsely, &s).items;
    } else {
        apply_rule(b, &s);
    }
    for (int i = 0; i < s.count; i++) {
        loans[i].value = changed[i];
        op_return_variable(b, &loans[i]);
    }
    return n->op->flags & FX_TF_GIVES_REFERENCE ? n->in[0] : NULL;
}

enum { CHANGES = FX_TF_TAKES_REFERENCES | FX_TF_GIVES_REFERENCE };

static fx_tf_defaults slots = {BOOL("update_slots", true), {0}};
static fx_tf_defaults nesterov = {BOOL("use_nesterov", false), {0}};
static fx_tf_defaults linear = {BOOL("multiply_linear_by_lr", false), {0}};

const fx_tf_op fx_tf_training_ops[] = {
    {"ApplyAdaMax", train, 9, ADAMAX, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyAdadelta", train, 7, ADADELTA, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyAdagrad", train, 4, ADAGRAD, .defaults = slots, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyAdagradV2", train, 5, ADAGRAD_V2, .defaults = slots, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyAdam", train, 10, ADAM, .defaults = nesterov, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyAddSign", train, 7, ADD_SIGN, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyCenteredRMSProp", train, 9, CENTRED_RMS_PROP, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyFtrl", train, 8, FTRL, .defaults = linear, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyFtrlV2", train, 9, FTRL_V2, .defaults = linear, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyGradientDescent", train, 3, GRADIENT_DESCENT, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyMomentum", train, 5, MOMENTUM, .defaults = nesterov, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyPowerSign", train, 7, POWER_SIGN, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyProximalAdagrad", train, 6, PROXIMAL_ADAGRAD, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyProximalGradientDescent", train, 5, PROXIMAL_GRADIENT_DESCENT, .port = "out",
     .flags = CHANGES | FX_TF_NO_RESULT},
    {"ApplyRMSProp", train, 8, RMS_PROP, .port = "out", .flags = CHANGES | FX_TF_NO_RESULT},
    {"ResourceApplyAdaMax", train, 9, ADAMAX, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAdadelta", train, 7, ADADELTA, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAdagrad", train, 4, ADAGRAD, .defaults = slots, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAdagradV2", train, 5, ADAGRAD_V2, .defaults = slots, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAdam", train, 10, ADAM, .defaults = nesterov, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAdamWithAmsgrad", train, 11, ADAM_AMSGRAD, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyAddSign", train, 7, ADD_SIGN, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyCenteredRMSProp", train, 9, CENTRED_RMS_PROP, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyFtrl", train, 8, FTRL, .defaults = linear, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyFtrlV2", train, 9, FTRL_V2, .defaults = linear, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyGradientDescent", train, 3, GRADIENT_DESCENT, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyKerasMomentum", train, 5, KERAS_MOMENTUM, .defaults = nesterov, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyMomentum", train, 5, MOMENTUM, .defaults = nesterov, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyPowerSign", train, 7, POWER_SIGN, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyProximalAdagrad", train, 6, PROXIMAL_ADAGRAD, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyProximalGradientDescent", train, 5, PROXIMAL_GRADIENT_DESCENT, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceApplyRMSProp", train, 8, RMS_PROP, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyAdadelta", train, 8, ADADELTA, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyAdagrad", train, 5, ADAGRAD, .defaults = slots, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyAdagradV2", train, 6, ADAGRAD_V2, .defaults = slots, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyCenteredRMSProp", train, 10, CENTRED_RMS_PROP, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyFtrl", train, 9, FTRL, .defaults = linear, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyFtrlV2", train, 10, FTRL_V2, .defaults = linear, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyKerasMomentum", train, 6, KERAS_MOMENTUM, .defaults = nesterov, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyMomentum", train, 6, MOMENTUM, .defaults = nesterov, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyProximalAdagrad", train, 7, PROXIMAL_ADAGRAD, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyProximalGradientDescent", train, 6, PROXIMAL_GRADIENT_DESCENT, .flags = FX_TF_ONLY_EFFECT},
    {"ResourceSparseApplyRMSProp", train, 9, RMS_PROP, .flags = FX_TF_ONLY_EFFECT},
    {"SparseApplyAdadelta", train, 8, ADADELTA, .port = "out", .flags = CHANGES},
    {"SparseApplyAdagrad", train, 5, ADAGRAD, .defaults = slots, .port = "out", .flags = CHANGES},
    {"SparseApplyAdagradV2", train, 6, ADAGRAD_V2, .defaults = slots, .port = "out", .flags = CHANGES},
    {"SparseApplyCenteredRMSProp", train, 10, CENTRED_RMS_PROP, .port = "out", .flags = CHANGES},
    {"SparseApplyFtrl", train, 9, FTRL, .defaults = linear, .port = "out", .flags = CHANGES},
    {"SparseApplyFtrlV2", train, 10, FTRL_V2, .defaults = linear, .port = "out", .flags = CHANGES},
    {"SparseApplyMomentum", train, 6, MOMENTUM, .defaults = nesterov, .port = "out", .flags = CHANGES},
    {"SparseApplyProximalAdagrad", train, 7, PROXIMAL_ADAGRAD, .port = "out", .flags = CHANGES},
    {"SparseApplyProximalGradientDescent", train, 6, PROXIMAL_GRADIENT_DESCENT, .port = "out", .flags = CHANGES},
    {"SparseApplyRMSProp", train, 9, RMS_PROP, .port = "out", .flags = CHANGES},
    {0},
};
