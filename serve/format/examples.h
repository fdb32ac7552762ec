/* tf.Examples from JSON objects, such as {"age": 1.5, "tags": ["a", {"b64": "Yg=="}]}. */
#pragma once

#include "json.h"

/* Appends an object's features in protobuf's wire format. Strings make a feature of bytes, integers and booleans one of
 * int64, and numbers among which is a decimal one of floats. A refusal starts with `owner` and its index, unless that
 * is negative. */
void put_example(workspace *space, byte_buffer *out, const json_node *object, const char *owner, int64_t index);
