#pragma once

#include "run.h"

/* Raises if the operation is one of TF_AddGradients, and would miss a tensor that the run is fed. Needs the lock. */
void fx_compat_check_gradient_feeds(fx_arena *arena, const TF_Operation *gradient, const fx_run_request *asked);
