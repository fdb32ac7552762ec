#include "pass/finishes.h"

#include <math.h>

#include "ops/map.h"

/* Enough for any spelling of a parametric ReLU. */
enum { MOST_MAPS = 8 };

static fx_function function_of(const fx_node *map) {
    return ((const fx_map_attributes *)map->attributes)->function;
}

static fx_dim channels_of(const fx_value *value) {
    return value->shape.rank > 0 ? value->shape.dims[value->shape.rank - 1] : FX_DIM_NONE;
}

typedef struct {
    const fx_node *last;
    fx_value *source;
    int maps_left, uses;
} search;

static bool varies_by_channel(const fx_tensor *constant, const fx_value *result) {
    return constant->dtype == FX_FLOAT32 &&
           (constant->count == 1 || (constant->count == channels_of(result) &&
                                     constant->shape.dims[constant->shape.rank - 1] == constant->count));
}

static bool find_source(search *state, const fx_node *map) {
    state->maps_left--;
    for (int i = 0; i < map->input_count; i++) {
        fx_value *input = map->inputs[i];
        const fx_node *maker = fx_sole_maker(input, &fx_op_map);
        if (input->constant) {
            if (!varies_by_channel(input->constant, state->last->outputs[0]))
                return false;
        } else if (maker && state->maps_left > 0 && maker->region == map->region) {
            if (maker->checks || !find_source(state, maker))
                return false;
        } else if (state->source && state->source != input) {
            return false;
        } else {
            state->source = input;
            state->uses++;
        }
    }
    return true;
}

static fx_value *source_within(const fx_node *map, int most_maps) {
    const fx_value *result = map->outputs[0];
    search state = {map, .maps_left = most_maps};
    if (map->op != &fx_op_map || map->checks || result->dtype != FX_FLOAT32 || !fx_dim_is_number(channels_of(result)) ||
        !find_source(&state, map) || !state.source)
        return NULL;
    bool suits = state.source->dtype == FX_FLOAT32 && fx_shape_same(&state.source->shape, &result->shape);
    return suits && (most_maps == 1 || state.uses >= state.source->uses) ? state.source : NULL;
}

fx_value *fx_source_of_maps(const fx_node *map) {
    return source_within(map, MOST_MAPS);
}

fx_value *fx_source_of_map(const fx_node *map) {
    return source_within(map, 1);
}

/* offset + x * (x < 0 ? below : above). One that is not of this form holds NaN. */
typedef struct {
    double below, above, offset;
} bend;

static const bend crooked = {NAN, NAN, NAN};

static bool is_finite(bend f) {
    return isfinite((float)f.below) && isfinite((float)f.above) && isfinite((float)f.offset);
}

static bend scaled(bend f, double factor) {
    return (bend){f.below * factor, f.above * factor, f.offset * factor};
}

static bend sum(bend f, bend g) {
    return (bend){f.below + g.below, f.above + g.above, f.offset + g.offset};
}

/* g where the test is positive, and h elsewhere. */
static bend choice(bend test, bend g, bend h) {
    if (test.offset != 0 || g.offset != 0 || h.offset != 0 || !is_finite(sum(test, sum(g, h))))
        return crooked;
    return (bend){test.below < 0 ? g.below : h.below, test.above > 0 ? g.above : h.above};
}

/* Of a comparison, this is the difference that is positive where it holds. */
static bend bend_of(const fx_value *value, const fx_value *source, int64_t channel) {
    if (value == source)
        return (bend){1, 1};
    if (value->constant)
        return (bend){.offset = ((const float *)value->constant->data)[value->constant->count > 1 ? channel : 0]};
    fx_value *const *inputs = value->node->inputs;
    bend f = bend_of(inputs[0], source, channel);
    bend g = value->node->input_count > 1 ? bend_of(inputs[1], source, channel) : (bend){0};
    switch (function_of(value->node)) {
    case FX_NEG: return scaled(f, -1);
    case FX_ABS: return choice(f, f, scaled(f, -1));
    case FX_ADD: return sum(f, g);
    case FX_SUB: return sum(f, scaled(g, -1));
    case FX_LESS: return sum(g, scaled(f, -1));
    case FX_MUL: return inputs[0]->constant ? scaled(g, f.offset) : inputs[1]->constant ? scaled(f, g.offset) : crooked;
    case FX_DIV: return inputs[1]->constant ? scaled(f, 1 / g.offset) : crooked;
    case FX_RELU:
    case FX_MAXIMUM: return choice(sum(f, scaled(g, -1)), f, g);
    case FX_MINIMUM: return choice(sum(f, scaled(g, -1)), g, f);
    case FX_SELECT: /* a constant branch would stop a NaN */
        return inputs[1]->constant || inputs[2]->constant ? crooked : choice(f, g, bend_of(inputs[2], source, channel));
    default: return crooked;
    }
}

static bool extend_clamp(fx_finish *finish, const fx_node *map, const fx_value *source) {
    const fx_function function = function_of(map);
    float bound = 0;
    if (function == FX_MINIMUM || function == FX_MAXIMUM) {
        const fx_tensor *constant = map->inputs[map->inputs[0] == source]->constant;
        if (!constant || constant->count != 1 || isnan(bound = *(const float *)constant->data))
            return false;
    } else if (function != FX_RELU) {
        return false;
    }
    if (map->inputs[0] != source && map->inputs[map->input_count - 1] != source)
        return false;
    float (*limit)(float, float) = function == FX_MINIMUM ? fminf : fmaxf;
    finish->low = limit(finish->clamps ? finish->low : -INFINITY, bound);
    finish->high = limit(finish->clamps ? finish->high : INFINITY, bound);
    finish->clamps = true;
    return true;
}

bool fx_extend_finish(fx_arena *arena, fx_finish *finish, const fx_node *map, const fx_value *source) {
    if (extend_clamp(finish, map, source))
        return true;
    if (finish->slopes || finish->clamps)
        return false;
    const int64_t channels = channels_of(source), length = channels + FX_FINISH_SLACK;
    float *factors = FX_NEW(arena, float, length), *biases = FX_NEW(arena, float, length);
    bool straight = true, sloped = true, unscaled = true;
    for (int64_t c = 0; c < channels; c++) {
        bend f = bend_of(map->outputs[0], source, c);
        straight &= f.below == f.above;
        sloped &= f.above == 1 && f.offset == 0;
        if (!is_finite(f) || !(straight || sloped))
            return false;
        factors[c] = (float)f.below;
        biases[c] = (float)((finish->biases ? finish->biases[c] : 0) * f.above + f.offset);
        unscaled &= f.above == 1;
    }
    if (!straight) {
        finish->slopes = factors;
        return true;
    }
    for (int64_t c = 0; finish->scales && c < channels; c++)
        factors[c] *= finish->scales[c];
    finish->scales = unscaled ? finish->scales : factors;
    finish->biases = biases;
    return true;
}
