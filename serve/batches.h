/* Joins decoded jobs into one run, on threads of its own. */
#pragma once

#include "job.h"

bool start_batch_threads(void (*finished)(job *call));

/* Takes the job, which is later finished. False if it must run alone, or has failed for want of room. */
bool join_batch(job *call);
