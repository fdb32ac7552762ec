#include "cpu/pass/layers.h"

fx_value *fx_rule_norms(fx_builder *b, fx_node *node) {
    return NULL;
}
