/* What the text of ApiDefs adds to protobuf's text format. */
#pragma once

#include "base/arena.h"

/* A line "field: <<MARK" starts a string, which ends before a line that starts with MARK. Gives the text with each such
 * string in quotes. May raise. */
char *fx_compat_quote_blocks(fx_arena *arena, const char *text);
