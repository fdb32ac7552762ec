/* Room for one costly thing, such as the tables of a Fourier transform, that a node's kernel makes and keeps for all
 * runs and threads. The graph owns the room, and only the kernel knows what is in it. */
#pragma once

#include "graph/op.h"

typedef struct fx_memo fx_memo;

/* An empty one that belongs to the arena. May raise. */
fx_memo *fx_memo_new(fx_arena *arena);

/* Gives a reference to what it holds. `make` first replaces that, unless it was made for this key. */
fx_status fx_memo_get(fx_memo *memo, int64_t key, fx_status (*make)(const fx_call *call, fx_buffer **made),
                      const fx_call *call, fx_buffer **held);
