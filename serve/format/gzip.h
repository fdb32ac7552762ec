#pragma once

#include "workspace.h"

/* Unpacks gzip, of any number of members, or zlib's format. A NUL follows the result, which is in the workspace. What
 * would be over `limit` bytes is refused as too large, with little memory taken. */
char *decompress(workspace *space, fx_string packed, size_t limit, size_t *size);
