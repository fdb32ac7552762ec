/* The CPU's back end. It has a kernel for every primitive, so it is also the host that folds constants. */
#pragma once

#include "graph/backend.h"

extern const fx_backend fx_cpu;
