/* For the ops on lists: the shape of the items, from the list, a hint and the items themselves. */
#pragma once

#include "graph/builder.h"

/* An input as a hint. A size that could be -1 is left unknown. */
fx_status fx_read_hint(fx_call *call, int input, fx_shape *hint);

/* Takes every size that `other` gives. False if the two disagree. */
bool fx_complete_shape(fx_shape *shape, const fx_shape *other);

/* On a graph: what is known of the items that an op reads from its first input. */
fx_status fx_known_items(fx_call *call, int hint_input, fx_shape *shape);

/* A size in which the items may differ is one that the data decides. */
fx_status fx_set_items_output(fx_call *call, fx_shape *shape);

/* At run time: what the list and the hint say of the items' shape. */
fx_status fx_stated_items(fx_call *call, int hint_input, fx_shape *shape);

/* Completes a stated shape with that of the items, which must agree. With `ragged`, but for their first axis. */
fx_status fx_complete_from_items(fx_call *call, bool ragged, fx_shape *shape);

void fx_expect_list_of(fx_builder *b, const fx_value *list, fx_dtype dtype);
