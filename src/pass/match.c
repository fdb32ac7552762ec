#include "pass/match.h"

#include "ops/map/primitives.h"

static bool match_inputs(const fx_node *node, const fx_pattern *pattern, bool swapped) {
    for (int i = 0; i < (int)FX_COUNT(pattern->inputs); i++) {
        const fx_pattern *wanted = pattern->inputs[i];
        const int input = swapped && i < 2 ? 1 - i : i;
        if (wanted && (input >= node->input_count || !fx_match(node->inputs[input], wanted)))
            return false;
        if (wanted && wanted->capture)
            *wanted->capture = node->inputs[input];
    }
    return true;
}

fx_node *fx_match(const fx_value *value, const fx_pattern *pattern) {
    fx_node *node = value->node;
    if ((pattern->op && (node->op != pattern->op || fx_is_known(value))) ||
        (pattern->function && (fx_function_of(node) != pattern->function || fx_is_known(value))) ||
        (pattern->region && node->region != pattern->region) || (pattern->sole_use && value->uses > 1) ||
        (pattern->cannot_fail && node->checks) || (pattern->where && !pattern->where(value)))
        return NULL;
    return match_inputs(node, pattern, false) || (pattern->commutes && match_inputs(node, pattern, true)) ? node : NULL;
}
