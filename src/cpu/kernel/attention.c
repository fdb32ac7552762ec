/* Cuts attention into tiles, and finds where each one's rows lie. */
#include "cpu/kernel/attention.h"

#include <string.h>

#include "base/stop.h"
#include "base/threads.h"

/* With less work than this, a second thread gains nothing. A few queries cost as much as this many. */
enum { PARALLEL_MULTIPLIES = 1 << 17, LEAST_QUERIES = 8 };

/* Some axes, of which the last varies fastest. */
typedef struct {
    int count, axes[FX_ATTENTION_AXES];
    int64_t size;
} axis_set;

static void add_axis(axis_set *set, const fx_attention_job *job, int axis) {
    set->axes[set->count++] = axis;
    set->size *= job->sizes[axis];
}

/* Sets the set's part of a position, and returns what is left of the index for axes before those. */
static int64_t locate(const axis_set *set, const int64_t *sizes, int64_t index, int64_t *position) {
    for (int i = set->count; i--; index /= sizes[set->axes[i]])
        position[set->axes[i]] = index % sizes[set->axes[i]];
    return index;
}

static int64_t offset_in(const fx_attention_operand *operand, const axis_set *set, const int64_t *position) {
    int64_t offset = 0;
    for (int i = 0; i < set->count; i++)
        offset += position[set->axes[i]] * operand->strides[set->axes[i]];
    return offset;
}

static bool varies_along(const fx_attention_operand *operand, const axis_set *set) {
    bool varies = false;
    for (int i = 0; i < set->count; i++)
        varies |= operand->strides[set->axes[i]] != 0;
    return varies;
}

static const void *mask_element(const fx_attention_job *job, int step, int64_t offset) {
    return (const char *)job->masks[step].data + offset * (fx_has_boolean_mask(&job->steps->at[step]) ? 1 : 4);
}

/* The flagged rows. Those of item i are from starts[i] up to starts[i + 1], and are at these positions of it. */
typedef struct {
    int64_t *starts, *positions, longest;
} row_list;

/* Returns the end of what it has used of `room`. */
static int64_t *list_rows(row_list *list, const uint8_t *flags, int64_t batch, int64_t time, int64_t *room) {
    *list = (row_list){.longest = time};
    if (!flags || !room)
        return room;
    *list = (row_list){room, room + batch + 1};
    list->starts[0] = 0;
    for (int64_t item = 0, count = 0; item < batch; item++) {
        for (int64_t at = 0; at < time; at++)
            if (*flags++)
                list->positions[count++] = at;
        list->starts[item + 1] = count;
        list->longest = fx_max(list->longest, count - list->starts[item]);
    }
    return list->positions + batch * time;
}

typedef struct {
    const fx_attention_job *job;
    const fx_attention_loops *loops;
    axis_set heads, queries; /* the first includes batches. If queries are packed, time is the last of the second. */
    row_list query_rows, key_rows;
    int64_t tiles, scratch_size; /* for each head at most, and for each worker */
    float *scratch;
} schedule;

static void find_keys(const schedule *plan, const int64_t *position, fx_attention_tile *tile) {
    const fx_attention_job *job = plan->job;
    const int64_t *starts = job->key_rows ? plan->key_rows.starts + position[job->batch_axis] : NULL;
    const int64_t first = starts ? starts[0] : 0;
    tile->positions = starts ? plan->key_rows.positions + first : NULL;
    tile->key_count = tile->part_count = 0;
    for (int i = 0; i < job->part_count; i++) {
        const fx_attention_operand *keys = &job->keys[i], *values = &job->values[i];
        struct fx_key_part part = {.count = starts ? starts[1] - first : job->part_sizes[i],
                                   .key_stride = keys->strides[FX_KEY_AXIS],
                                   .value_stride = values->strides[FX_KEY_AXIS]};
        if (!part.count)
            continue;
        part.keys = (const float *)keys->data + offset_in(keys, &plan->heads, position) + first * part.key_stride;
        part.values =
            (const float *)values->data + offset_in(values, &plan->heads, position) + first * part.value_stride;
        tile->parts[tile->part_count++] = part;
        tile->key_count += part.count;
    }
}

/* From the tile's first query, at `position`. A packed query's time is that of its sequence, from row `start` on. */
static void find_queries(const schedule *plan, const int64_t *sizes, int64_t start, int64_t *position,
                         fx_attention_tile *tile) {
    const fx_attention_job *job = plan->job;
    const axis_set *queries = &plan->queries;
    const int time = job->time_axis;
    const float *query = (const float *)job->query.data + offset_in(&job->query, &plan->heads, position);
    float *out = (float *)job->out.data + offset_in(&job->out, &plan->heads, position);
    int64_t mask_offsets[FX_MOST_SCORE_STEPS];
    for (int step = 0; step < job->steps->count; step++) {
        mask_offsets[step] = offset_in(&job->masks[step], &plan->heads, position);
        tile->masks[step].stride = job->masks[step].strides[FX_KEY_AXIS];
        tile->masks[step].is_shared = !varies_along(&job->masks[step], queries);
    }
    for (int i = 0; i < tile->query_count; i++) {
        const int64_t own_time = position[time];
        position[time] += start;
        tile->queries[i] = query + offset_in(&job->query, queries, position);
        tile->results[i] = out + offset_in(&job->out, queries, position);
        position[time] = job->query_rows ? plan->query_rows.positions[start + own_time] : own_time;
        for (int step = 0; step < job->steps->count; step++)
            if (job->steps->at[step].has_mask)
                tile->masks[step].rows[i] =
                    mask_element(job, step, mask_offsets[step] + offset_in(&job->masks[step], queries, position));
        position[time] = own_time;
        for (int k = queries->count; k-- && ++position[queries->axes[k]] == sizes[queries->axes[k]];)
            position[queries->axes[k]] = 0;
    }
}

static void attend_tile(void *context, int64_t index, int worker) {
    const schedule *plan = context;
    const fx_attention_job *job = plan->job;
    int64_t position[FX_ATTENTION_AXES] = {0}, sizes[FX_ATTENTION_AXES], start = 0, count = plan->queries.size;
    memcpy(sizes, job->sizes, sizeof sizes);
    locate(&plan->heads, sizes, index / plan->tiles, position);
    if (job->query_rows) {
        start = plan->query_rows.starts[position[job->batch_axis]];
        sizes[job->time_axis] = plan->query_rows.starts[position[job->batch_axis] + 1] - start;
        count = count / job->sizes[job->time_axis] * sizes[job->time_axis];
    }
    /* The tiles of a head get whole vectors of queries, as evenly as can be. */
    const int64_t lanes = plan->loops->lanes, vectors = fx_ceil_div(count, lanes);
    const int64_t tiles = fx_ceil_div(count, plan->loops->tile_queries), own = index % plan->tiles;
    if (own >= tiles)
        return;
    const int64_t first = own * vectors / tiles * lanes;
    fx_attention_tile tile; /* which is large, and so is filled in field by field */
    tile.steps = job->steps;
    tile.scale = job->scale;
    tile.depth = sizes[FX_DEPTH_AXIS];
    tile.width = sizes[FX_WIDTH_AXIS];
    tile.query_count = (int)(fx_min(count, (own + 1) * vectors / tiles * lanes) - first);
    tile.scratch = plan->scratch + worker * plan->scratch_size;
    find_keys(plan, position, &tile);
    locate(&plan->queries, sizes, first, position);
    find_queries(plan, sizes, start, position, &tile);
    for (int i = 0; !tile.key_count && i < tile.query_count; i++)
        memset(tile.results[i], 0, (size_t)tile.width * sizeof(float));
    if (tile.key_count && !fx_must_stop(tile.query_count * tile.key_count * (tile.depth + tile.width)))
        plan->loops->attend(&tile);
}

static void sort_axes(schedule *plan) {
    const fx_attention_job *job = plan->job;
    const bool is_packed = job->query_rows || job->key_rows;
    if (is_packed)
        add_axis(&plan->heads, job, job->batch_axis);
    for (int axis = job->axis_count; axis-- > FX_FIRST_OTHER_AXIS;) {
        bool in_keys = false;
        for (int i = 0; i < job->part_count; i++)
            in_keys |= job->keys[i].strides[axis] || job->values[i].strides[axis];
        if (job->sizes[axis] == 1 || (is_packed && axis == job->batch_axis) ||
            (job->query_rows && axis == job->time_axis))
            continue;
        add_axis(in_keys ? &plan->heads : &plan->queries, job, axis);
    }
    if (job->query_rows)
        add_axis(&plan->queries, job, job->time_axis);
    /* Heads go in the order of the result, so that each thread stays with its own rows. */
    for (int i = 1; i < plan->heads.count; i++)
        for (int *axis = plan->heads.axes + i;
             axis > plan->heads.axes + is_packed && job->out.strides[axis[0]] > job->out.strides[axis[-1]]; axis--) {
            const int outer = axis[0];
            axis[0] = axis[-1];
            axis[-1] = outer;
        }
}

fx_status fx_attend(const fx_attention_job *job, int threads, fx_pool *pool) {
    schedule plan = {job, fx_chosen_kernels()->attention, .heads.size = 1, .queries.size = 1};
    sort_axes(&plan);
    const int64_t batch = job->sizes[job->batch_axis], time = job->sizes[job->time_axis];
    const int64_t keys = job->sizes[FX_KEY_AXIS], depth = job->sizes[FX_DEPTH_AXIS], width = job->sizes[FX_WIDTH_AXIS];
    const int64_t listed =
        (job->query_rows ? batch * (time + 1) + 1 : 0) + (job->key_rows ? batch * (keys + 1) + 1 : 0);
    fx_buffer *lists = listed ? fx_buffer_new(pool, (size_t)listed * sizeof(int64_t)) : NULL;
    if (listed && !lists)
        return fx_out_of_memory();
    int64_t *room = lists ? (int64_t *)lists->data : NULL;
    list_rows(&plan.key_rows, job->key_rows, batch, keys,
              list_rows(&plan.query_rows, job->query_rows, batch, time, room));
    const int64_t queries = job->query_rows ? plan.queries.size / time * plan.query_rows.longest : plan.queries.size;
    if ((double)plan.heads.size * (double)fx_max(queries, LEAST_QUERIES) * (double)plan.key_rows.longest *
            (double)(depth + width) <
        PARALLEL_MULTIPLIES)
        threads = 1;
    plan.tiles = fx_ceil_div(queries, plan.loops->tile_queries);
    threads = (int)fx_min(threads, plan.heads.size * plan.tiles);
    plan.scratch_size =
        fx_round_up(plan.loops->scratch_size(queries, plan.key_rows.longest, depth, width), FX_ALIGNMENT);
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)(threads * plan.scratch_size) * sizeof(float));
    if (scratch) {
        plan.scratch = (float *)scratch->data;
        fx_parallel(threads, plan.heads.size * plan.tiles, attend_tile, &plan);
    }
    fx_status status = scratch ? FX_OK : fx_out_of_memory();
    fx_buffer_release(scratch, pool);
    fx_buffer_release(lists, pool);
    return status;
}

/* ---- Which keys are seen ---- */

typedef struct {
    const fx_attention_job *job;
    axis_set place, others; /* batch and time; and those of the rest along which some mask varies */
    float *scratch;
    bool has_nan;
} probing;

/* Flags the keys that one query sees, unless `seen` is NULL. */
static void look_from(probing *work, int64_t *position, uint8_t *seen) {
    const fx_attention_job *job = work->job;
    fx_attention_tile tile;
    tile.steps = job->steps;
    tile.key_count = job->sizes[FX_KEY_AXIS];
    tile.positions = NULL;
    tile.scratch = work->scratch;
    for (int64_t index = 0; index < work->others.size && !fx_must_stop(tile.key_count); index++) {
        locate(&work->others, job->sizes, index, position);
        for (int step = 0; step < job->steps->before_softmax; step++) {
            const fx_attention_operand *mask = &job->masks[step];
            if (!job->steps->at[step].has_mask)
                continue;
            tile.masks[step].stride = mask->strides[FX_KEY_AXIS];
            tile.masks[step].rows[0] = mask_element(
                job, step, offset_in(mask, &work->place, position) + offset_in(mask, &work->others, position));
        }
        work->has_nan |= !fx_chosen_kernels()->attention->look(&tile, seen);
    }
}

static void find_seen_in_item(probing *work, int64_t item, bool closes, uint8_t *seen, uint8_t *done) {
    const fx_attention_job *job = work->job;
    const int64_t time = job->sizes[job->time_axis];
    const uint8_t *flagged = job->query_rows + item * time;
    int64_t position[FX_ATTENTION_AXES] = {0};
    position[job->batch_axis] = item;
    bool varies = false;
    for (int step = 0; step < job->steps->before_softmax; step++)
        varies |= job->masks[step].strides[job->time_axis] != 0;
    if (closes)
        flagged = memcpy(seen, flagged, (size_t)time);
    if (!varies) {
        look_from(work, position, memchr(flagged, true, (size_t)time) ? seen : NULL);
        return;
    }
    /* From the end, since under a causal mask the last query sees all that the others do. */
    memset(done, false, (size_t)time);
    for (bool more = true; more;) {
        more = false;
        for (int64_t at = time; at--;)
            if (flagged[at] && !done[at]) {
                position[job->time_axis] = at;
                look_from(work, position, seen);
                done[at] = true;
                more = true;
            }
    }
    for (int64_t at = 0; at < time; at++) {
        position[job->time_axis] = at;
        if (!done[at])
            look_from(work, position, NULL);
    }
}

fx_status fx_find_seen_keys(const fx_attention_job *job, bool closes, uint8_t *seen, bool *has_nan, fx_pool *pool) {
    const int64_t batch = job->sizes[job->batch_axis], time = job->sizes[job->time_axis];
    const int64_t keys = job->sizes[FX_KEY_AXIS],
                  room = 2 * fx_chosen_kernels()->attention->scratch_size(1, keys, 1, 1);
    probing work = {job, .place = {2, {job->batch_axis, job->time_axis}}, .others.size = 1};
    for (int axis = FX_FIRST_OTHER_AXIS; axis < job->axis_count; axis++) {
        bool varies = false;
        for (int step = 0; step < job->steps->before_softmax; step++)
            varies |= job->masks[step].strides[axis] != 0;
        if (varies && axis != job->batch_axis && axis != job->time_axis)
            add_axis(&work.others, job, axis);
    }
    *has_nan = false;
    if (!batch || !keys)
        return FX_OK;
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)room * sizeof(float) + (size_t)time);
    if (!scratch)
        return fx_out_of_memory();
    work.scratch = (float *)scratch->data;
    memset(seen, false, (size_t)(batch * keys));
    for (int64_t item = 0; time && item < batch; item++)
        find_seen_in_item(&work, item, closes, seen + item * keys, (uint8_t *)(work.scratch + room));
    *has_nan = work.has_nan;
    fx_buffer_release(scratch, pool);
    return FX_OK;
}
