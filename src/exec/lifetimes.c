/* Liveness of slots, in one backward walk with one set. Memory is linear in the steps, and time in the steps times the
 * depth of nesting. It relies on how compile.c lays out an `if` and a `while`:
 *
 *     JUMP_UNLESS a, LANDING, then..., JUMP b, a: LANDING, else..., b: LANDING
 *     b: head..., JUMP_UNLESS a, LANDING, body..., JUMP b, a: LANDING
 *
 * So each JUMP_UNLESS forks into two paths that join again, and a loop's second path is empty. */
#include "exec/program.h"

typedef struct {
    fx_arena *arena;
    fx_step *steps;
    const fx_slot *slots;
    int *jump_to;         /* by step: the forward jump that lands on it, or -1 */
    int *set_from;        /* by slot: the step after the first that writes it, or 0 */
    bool *live, *odd;     /* by slot; `odd` is all false between uses */
    FX_VECTOR(int) flips; /* each change to `live`, so that a path can be undone */
} liveness;

static void set_live(liveness *state, int slot, bool live) {
    if (state->live[slot] == live || state->slots[slot].constant)
        return;
    state->live[slot] = live;
    FX_PUSH(state->arena, state->flips, slot);
}

/* Takes the set from after a step to before it, and notes what dies there. */
static void step_back(liveness *state, fx_step *step) {
    for (int i = 0; i < step->output_count; i++) {
        if (!state->live[step->outputs[i]])
            FX_PUSH(state->arena, step->releases, step->outputs[i]);
        set_live(state, step->outputs[i], false);
    }
    for (int i = 0; i < step->input_count; i++) {
        int slot = step->inputs[i];
        if (state->live[slot]) {
            /* A step that reads one slot twice must not write over it. */
            for (int k = 0; k < i && k < 32; k++)
                step->dying &= ~((uint32_t)(step->inputs[k] == slot) << k);
        } else if (!state->slots[slot].constant) {
            FX_PUSH(state->arena, step->releases, slot);
            step->dying |= i < 32 ? 1U << i : 0;
            set_live(state, slot, true);
        }
    }
}

/* The next iteration needs all that the loop reads and that was there before it, which includes the carried values. */
static void keep_for_next_iteration(liveness *state, int begin, int end) {
    for (const fx_step *step = state->steps + begin; step < state->steps + end; step++)
        for (int i = 0; i < step->input_count; i++)
            if (state->set_from[step->inputs[i]] <= begin)
                set_live(state, step->inputs[i], true);
}

/* Marks the slots that the flips from `first` on name an odd number of times. */
static void mark_odd(const liveness *state, int first) {
    for (int i = first; i < state->flips.count; i++)
        state->odd[state->flips.items[i]] ^= true;
}

static void walk(liveness *state, int begin, int end);

/* Walks a path and then restores the set. One flip stays for each slot that the path had changed. */
static void try_path(liveness *state, int begin, int end) {
    int kept = state->flips.count;
    walk(state, begin, end);
    mark_odd(state, kept);
    for (int i = kept; i < state->flips.count; i++) {
        int slot = state->flips.items[i];
        if (!state->odd[slot])
            continue;
        state->odd[slot] = false;
        state->live[slot] ^= true;
        state->flips.items[kept++] = slot;
    }
    state->flips.count = kept;
}

/* The set becomes the union of what two paths need. The landing of each releases what only the other needs. */
static void walk_fork(liveness *state, int fork, int join) {
    const int landings[] = {fork + 1, state->steps[fork].target}, first = state->flips.count;
    try_path(state, landings[0] + 1, landings[1]);
    const int second = state->flips.count;
    try_path(state, landings[1] + 1, join);
    const int end = state->flips.count;
    mark_odd(state, first);
    state->flips.count = first; /* new flips overwrite only those that have been read */
    for (int i = first; i < end; i++) {
        const int slot = state->flips.items[i], path = i < second ? 0 : 1;
        if (state->odd[slot]) {
            FX_PUSH(state->arena, state->steps[landings[state->live[slot] ? path : 1 - path]].releases, slot);
            state->odd[slot] = false;
            set_live(state, slot, true);
        } else if (path == 0) { /* both changed it */
            set_live(state, slot, !state->live[slot]);
        }
    }
}

static void walk(liveness *state, int begin, int end) {
    for (int at = end - 1; at >= begin; at--) {
        const int jump = state->jump_to[at];
        if (jump >= 0) {
            const int fork = state->steps[jump].kind == FX_STEP_JUMP ? state->jump_to[jump + 1] : jump;
            walk_fork(state, fork, at);
            at = fork;
        } else if (state->steps[at].kind == FX_STEP_JUMP && state->steps[at].target < at) {
            keep_for_next_iteration(state, state->steps[at].target, at);
        }
        step_back(state, &state->steps[at]);
    }
}

void fx_plan_lifetimes(fx_program *program) {
    fx_arena *arena = &program->graph->arena;
    const int steps = program->steps.count, slots = program->slots.count;
    liveness state = {.arena = arena,
                      .steps = program->steps.items,
                      .slots = program->slots.items,
                      .jump_to = FX_NEW(arena, int, steps),
                      .set_from = FX_NEW(arena, int, slots),
                      .live = FX_NEW(arena, bool, slots),
                      .odd = FX_NEW(arena, bool, slots)};
    for (int at = steps; at--;) {
        const fx_step *step = &state.steps[at];
        state.jump_to[at] = -1;
        if (step->target > at)
            state.jump_to[step->target] = at;
        for (int i = 0; i < step->output_count; i++)
            state.set_from[step->outputs[i]] = at + 1;
    }
    for (int i = 0; i < program->graph->root.results.count; i++)
        set_live(&state, program->outputs[i], true);
    walk(&state, 0, steps);
}
