#pragma once

#include "workspace.h"

/* Unpacks gzip, of any number of members, or zlib's format. A NUL follows the result, which is in the workspace. What
 * would be over `limit` bytes is refused as too large, with little memory taken. */
char *decompress(workspace *space, fx_string packed, size_t limit, size_t *size);

/* The same, a piece at a time. It lasts as long as the workspace's memory. */
typedef struct inflater inflater;

inflater *new_inflater(workspace *space);

/* Advances `packed`, and returns how many bytes it wrote. That is 0 only if it needs more, or has met damage. */
size_t inflate_some(inflater *state, fx_string *packed, char *out, size_t room);

/* What is damaged, or NULL. With no more to come, an unfinished member is a fault too. */
const char *inflater_fault(const inflater *state, bool at_end);
