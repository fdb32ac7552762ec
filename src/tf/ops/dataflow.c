/* Old-style control flow. These rows only pass values on; switch.c and frame.c give them their regions. */
#include "tf/ops/families.h"

static fx_value *pass_on(fx_builder *b, fx_tf_node *n) {
    return n->input_count ? n->in[0] : NULL;
}

static fx_value *pass_to_both(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, FX_VALUES(n->in[0], n->in[0]));
}

enum {
    VALUE = FX_TF_ROUTES,
    REFERENCE = FX_TF_ROUTES | FX_TF_TAKES_REFERENCE | FX_TF_GIVES_REFERENCE,
};

static fx_tf_ports merge_ports = {{"output"}, {"value_index"}, {0}};
static fx_tf_ports switch_ports = {{"output_false"}, {"output_true"}, {0}};

const fx_tf_op fx_tf_dataflow_ops[] = {
    {"ControlTrigger", pass_on, 0, FX_TF_TRIGGER, .flags = VALUE | FX_TF_NO_OUTPUTS},
    {"Enter", pass_on, 1, FX_TF_ENTER, .flags = VALUE},
    {"Exit", fx_tf_exit, 1, FX_TF_EXIT, .flags = VALUE},
    {"LoopCond", pass_on, 1, FX_TF_LOOP_CONDITION, .flags = VALUE},
    {"Merge", fx_tf_merge, FX_TF_AT_LEAST(1), FX_TF_MERGE, .ports = merge_ports, .flags = VALUE},
    {"NextIteration", pass_on, 1, FX_TF_NEXT_ITERATION, .flags = VALUE},
    {"RefEnter", pass_on, 1, FX_TF_ENTER, .flags = REFERENCE},
    {"RefExit", fx_tf_exit, 1, FX_TF_EXIT, .flags = REFERENCE},
    {"RefIdentity", pass_on, 1, FX_TF_ORDINARY, .flags = REFERENCE},
    {"RefMerge", fx_tf_merge, FX_TF_AT_LEAST(1), FX_TF_MERGE, .ports = merge_ports,
     .flags = REFERENCE | FX_TF_TAKES_REFERENCES},
    {"RefNextIteration", pass_on, 1, FX_TF_NEXT_ITERATION, .flags = REFERENCE},
    {"RefSwitch", pass_to_both, 2, FX_TF_SWITCH, .ports = switch_ports, .flags = REFERENCE},
    {"Switch", pass_to_both, 2, FX_TF_SWITCH, .ports = switch_ports, .flags = VALUE},
    {0},
};
