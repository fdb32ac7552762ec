#include "cpu/pass/layers.h"

fx_value *fx_rule_attention(fx_builder *b, fx_node *node) {
    return NULL;
}
