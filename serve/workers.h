/* The queue of jobs, and the threads that decode, run and encode them. Those start as they are needed. */
#pragma once

#include "job.h"

/* Workers hand each job to `finished` when it has its reply or its failure. */
void set_up_workers(void (*finished)(job *call));

/* False if the queue is full. No worker need see it until wake_worker is called, so one call serves many jobs. */
bool queue_job(job *call);
void wake_worker(void);

/* Takes a job back, unless a worker has begun it. */
bool withdraw_job(job *call);

/* The first job, if no worker is awake and recent jobs suggest that waking one would take longer than the whole queue.
 * The caller then counts as a worker, until `work_on` returns. */
job *take_quick_job(void);

/* False if a batch has taken the job, which is then not yet finished. */
bool work_on(job *call);
