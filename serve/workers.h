/* The threads that decode, run and encode jobs. They start as they are needed. */
#pragma once

#include "job.h"

/* Workers hand each job to `finished` when it has its reply or its failure. */
void set_up_workers(void (*finished)(job *call));
int64_t most_workers(void);

/* No worker need see it until wake_worker is called, so one call of that serves many jobs. */
void queue_job(job *call);
void wake_worker(void);

/* Takes a job back, unless a worker has begun it. */
bool withdraw_job(job *call);
