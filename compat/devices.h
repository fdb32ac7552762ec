/* The one device. */
#pragma once

#include "status.h"

#define FX_DEVICE_NAME "/job:localhost/replica:0/task:0/device:CPU:0"

/* Refuses a name that is of another. An empty one, or NULL, leaves the choice open. */
fx_status fx_compat_check_device(const char *name);
