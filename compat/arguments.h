/* An operation's inputs and outputs, as its definition declares them. These need the graph's lock, and may raise. */
#pragma once

#include "graph.h"
#include "op_definition.h"

/* NULL for an op type that has none. It lasts as long as the graph. */
const FxPb__OpDefinition *fx_compat_definition_of(TF_Operation *operation);

/* Gives the operation the number of outputs that it declares, and their dtypes, if it has the attributes for that. */
void fx_compat_declare_outputs(TF_Operation *operation);
