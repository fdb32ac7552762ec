/* The CPU's back end. It has a kernel for every primitive, so it is also the host that folds constants. */
#pragma once

#include "graph/backend.h"

extern const fx_backend fx_cpu;

/* If set, it is given each printed message that has no details, in place of the stream. */
typedef fx_status fx_print_receiver(fx_string message, const char *end);
extern _Atomic(fx_print_receiver *) fx_receiver_of_prints;
