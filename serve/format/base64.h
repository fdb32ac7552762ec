/* Bytes in JSON, as {"b64": "aGVsbG8="}. */
#pragma once

#include "json.h"

/* Whether it is an object whose only member is a string named "b64". */
bool is_base64(const json_node *node);

/* The bytes of such an object, in the workspace. False if it is not base64. The padding may be left out, white space
 * is skipped, and the alphabet for URLs serves too. */
bool decode_base64(workspace *space, const json_node *object, fx_string *bytes);

/* Such an object, and just the text within its string. */
void put_base64(workspace *space, byte_buffer *out, fx_string bytes);
void put_base64_digits(workspace *space, byte_buffer *out, fx_string bytes);
