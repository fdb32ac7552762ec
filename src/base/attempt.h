/* Work that keeps its memory only if it succeeds, so that refused requests cost a long-lived arena nothing. */
#pragma once

#include "base/arena.h"

/* Runs body under a guard, with a scratch arena to which it must keep no pointer. On success `owner` takes over what is
 * in that arena. That can fail too, so the caller, and not the body, makes the result known. */
fx_status fx_attempt(fx_arena *owner, void (*body)(fx_arena *arena, void *context), void *context);
