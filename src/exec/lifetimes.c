/* Liveness of slots, by the usual backward flow over blocks of steps that have no jump inside. */
#include "exec/program.h"

typedef struct {
    int begin, end;
    uint64_t *live; /* on entry */
} block;

typedef struct {
    fx_program *program;
    fx_arena *arena;
    size_t words;
    FX_VECTOR(block) blocks;
    int *block_at; /* for a step that starts one */
} flow;

static bool has(const uint64_t *set, int slot) {
    return set[slot / 64] >> slot % 64 & 1;
}

static void put(uint64_t *set, int slot, bool member) {
    set[slot / 64] = (set[slot / 64] & ~(UINT64_C(1) << slot % 64)) | (uint64_t)member << slot % 64;
}

static bool jumps(const fx_step *step) {
    return step->kind == FX_STEP_JUMP || step->kind == FX_STEP_JUMP_UNLESS;
}

static void find_blocks(flow *f) {
    int count = f->program->steps.count;
    bool *starts = FX_NEW(f->arena, bool, count + 1);
    for (int i = 0; i < count; i++)
        if (jumps(&f->program->steps.items[i]))
            starts[i + 1] = starts[f->program->steps.items[i].target] = true;
    /* The last block has no steps, and stands for the end of the run. */
    for (int begin = 0, end = 1; begin <= count; end++)
        if (end >= count || starts[end]) {
            f->block_at[begin] = f->blocks.count;
            FX_PUSH(f->arena, f->blocks, (block){begin, (int)fx_min(end, count), FX_NEW(f->arena, uint64_t, f->words)});
            begin = end;
        }
}

static const uint64_t *live_at(const flow *f, int step) {
    return f->blocks.items[f->block_at[step]].live;
}

static void live_after(const flow *f, const block *b, uint64_t *live) {
    const fx_step *last = &f->program->steps.items[b->end - 1];
    const uint64_t *next = live_at(f, last->kind == FX_STEP_JUMP ? last->target : b->end);
    const uint64_t *other = jumps(last) ? live_at(f, last->target) : next;
    for (size_t i = 0; i < f->words; i++)
        live[i] = next[i] | other[i];
}

/* Takes `live` from after a step to before it. With `record`, notes what dies there. */
static void step_back(const flow *f, fx_step *step, uint64_t *live, bool record) {
    for (int i = 0; i < step->output_count; i++) {
        if (record && !has(live, step->outputs[i]))
            FX_PUSH(f->arena, step->releases, step->outputs[i]);
        put(live, step->outputs[i], false);
    }
    for (int i = 0; i < step->input_count; i++) {
        int slot = step->inputs[i];
        if (f->program->slots.items[slot].constant)
            continue;
        if (record && !has(live, slot)) {
            FX_PUSH(f->arena, step->releases, slot);
            step->dying |= i < 32 ? 1U << i : 0;
        } else if (record) {
            /* A step that reads one slot twice must not write over it. */
            for (int k = 0; k < i && k < 32; k++)
                step->dying &= ~((uint32_t)(step->inputs[k] == slot) << k);
        }
        put(live, slot, true);
    }
}

static void release_on_landing(const flow *f, int landing, const uint64_t *before) {
    const uint64_t *after = live_at(f, landing);
    for (size_t i = 0; i < f->words; i++)
        for (uint64_t dead = before[i] & ~after[i]; dead; dead &= dead - 1)
            FX_PUSH(f->arena, f->program->steps.items[landing].releases, (int)i * 64 + __builtin_ctzll(dead));
}

/* Returns whether any block's entry changed. */
static bool sweep(const flow *f, uint64_t *live, bool record) {
    bool changed = false;
    for (int n = f->blocks.count - 1; n--;) {
        const block *b = &f->blocks.items[n];
        fx_step *steps = f->program->steps.items;
        live_after(f, b, live);
        if (record && steps[b->end - 1].kind == FX_STEP_JUMP_UNLESS) {
            release_on_landing(f, b->end, live);
            release_on_landing(f, steps[b->end - 1].target, live);
        }
        for (int i = b->end; i-- > b->begin;)
            step_back(f, &steps[i], live, record);
        changed |= memcmp(b->live, live, f->words * sizeof *live) != 0;
        memcpy(b->live, live, f->words * sizeof *live);
    }
    return changed;
}

void fx_plan_lifetimes(fx_program *program) {
    fx_arena *arena = &program->graph->arena;
    flow f = {program, arena, (size_t)program->slots.count / 64 + 1,
              .block_at = FX_NEW(arena, int, program->steps.count + 1)};
    find_blocks(&f);
    if (!f.blocks.items)
        __builtin_unreachable(); /* There is always the last one. */
    for (int i = 0; i < program->graph->root.results.count; i++)
        if (!program->slots.items[program->outputs[i]].constant)
            put(f.blocks.items[f.blocks.count - 1].live, program->outputs[i], true);
    uint64_t *live = FX_NEW(arena, uint64_t, f.words);
    while (sweep(&f, live, false))
        continue;
    sweep(&f, live, true);
}
