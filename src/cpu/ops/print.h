#pragma once

#include "ops/state.h"

/* If set, it is given each message that has no details, in place of the stream. */
typedef fx_status fx_print_receiver(fx_string message, const char *end);
extern _Atomic(fx_print_receiver *) fx_receiver_of_prints;
