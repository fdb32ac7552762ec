/* The CPU's passes that find the layers of transformers, by their structure. cpu.c names them. */
#pragma once

#include "pass/pass.h"

/* Layer normalisation and RMS normalisation over the last axis become one step. */
fx_value *fx_rule_norms(fx_builder *b, fx_node *node);

/* GELU, exact or by tanh, becomes one function, and so does a product with a sigmoid. */
fx_value *fx_rule_activations(fx_builder *b, fx_node *node);

/* Scores, masks, softmax and the weighted sum become one step. */
fx_value *fx_rule_attention(fx_builder *b, fx_node *node);

/* Row-wise steps and attention run on only the rows that the results need. */
void fx_pack_rows(fx_graph *graph);
