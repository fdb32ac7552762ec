#include "ops/control/iterations.h"

#include "graph/infer.h"

static bool proved_equal(fx_dim a, fx_dim b) {
    a = fx_dim_resolve(a);
    b = fx_dim_resolve(b);
    return a != FX_DIM_NONE && (a == b || fx_holds_in_every_case(fx_dim_equal(a, b)));
}

/* A fixed step, or whatever the iteration before left, as in max(length, iteration). */
static fx_dim guess(const fx_recurrence *recurrence, const fx_atom *iteration) {
    if (fx_dim_scope(recurrence->next) < iteration->scope)
        return fx_dim_add(recurrence->start,
                          fx_dim_mul(fx_dim_sub(recurrence->next, recurrence->start), iteration->dim));
    return fx_varies_only_with(recurrence->next, iteration)
               ? fx_dim_with(recurrence->next, iteration, fx_dim_sub(iteration->dim, 1))
               : FX_DIM_NONE;
}

bool fx_revise_recurrence(fx_recurrence *recurrence, const fx_atom *iteration, fx_dim next) {
    recurrence->next = next;
    if (recurrence->formula == FX_DIM_NONE ||
        proved_equal(recurrence->guessed ? fx_dim_with(recurrence->formula, iteration, fx_dim_add(iteration->dim, 1))
                                         : recurrence->formula,
                     next))
        return false;
    recurrence->formula = iteration && !recurrence->guessed ? guess(recurrence, iteration) : FX_DIM_NONE;
    recurrence->guessed = true;
    return true;
}

void fx_confirm_start(fx_recurrence *recurrence, const fx_atom *iteration) {
    if (recurrence->guessed && recurrence->formula != FX_DIM_NONE &&
        !proved_equal(fx_dim_with(recurrence->formula, iteration, 0), recurrence->start))
        recurrence->formula = FX_DIM_NONE;
}

fx_dim fx_count_iterations(fx_builder *b, fx_node *loop, fx_dim condition) {
    fx_region *head = loop->inner[0];
    bool exact;
    fx_dim iterations = condition == 0 ? 0 : fx_first_false(condition, head->iteration, &exact);
    if (condition == 0 || exact)
        return iterations;
    head->iterations = fx_new_atom(b, FX_ATOM_MEASURE, fx_arena_format(b->arena, "turns(%s)", loop->origin->name), 0,
                                   iterations == FX_DIM_NONE ? FX_MAX_AXIS : iterations, b->region->depth);
    return head->iterations->dim;
}

static bool holds_between_ends(fx_dim condition, const fx_atom *iteration) {
    const fx_atom *atom = fx_dim_atom(condition);
    if (atom && atom->kind == FX_ATOM_EITHER && fx_dim_scope(atom->b) < iteration->scope)
        return holds_between_ends(atom->a, iteration);
    return atom && (atom->kind == FX_ATOM_NOT_NEGATIVE || atom->kind == FX_ATOM_ZERO) &&
           fx_is_linear_in(atom->a, iteration);
}

static void check_note(fx_builder *b, fx_note *note, const fx_atom *iteration, fx_dim iterations) {
    fx_dim first = fx_dim_resolve(fx_dim_with(note->condition, iteration, 0));
    fx_dim last = fx_dim_resolve(fx_dim_with(note->condition, iteration, fx_dim_resolve(fx_dim_sub(iterations, 1))));
    if (first == 0 || last == 0) {
        note->kind = FX_PROBLEM;
        note->fatal = true;
        note->text = fx_arena_format(b->arena, "it needs %s, which fails in the loop's %s turn, where %s is %s",
                                     FX_DIM(note->condition), first == 0 ? "first" : "last", iteration->name,
                                     FX_DIM(first == 0 ? 0 : fx_dim_resolve(fx_dim_sub(iterations, 1))));
    } else if (first != FX_DIM_NONE && last != FX_DIM_NONE && holds_between_ends(note->condition, iteration)) {
        /* One end of a linear bound is usually known to be the tighter. */
        const fx_atom *bound = fx_dim_atom(note->condition);
        const fx_dim rise = bound->kind != FX_ATOM_NOT_NEGATIVE
                                ? FX_DIM_NONE
                                : fx_dim_sub(fx_dim_with(bound->a, iteration, 1), fx_dim_with(bound->a, iteration, 0));
        note->condition = fx_dim_is_at_least(rise, 0) == FX_YES   ? first
                          : fx_dim_is_at_least(0, rise) == FX_YES ? last
                                                                  : fx_dim_mul(first, last);
    }
}

void fx_check_first_and_last(fx_builder *b, fx_node *loop, fx_dim iterations) {
    const fx_atom *iteration = loop->inner[0]->iteration;
    const fx_region *body = loop->inner[1];
    int mark = b->graph->algebra.facts.count;
    fx_learn(fx_dim_at_least(iterations, 1));
    for (int n = 0; iterations != 0 && n < body->nodes.count; n++)
        for (fx_note *note = body->nodes.items[n]->notes; note; note = note->next)
            if (note->kind == FX_REQUIREMENT && fx_dim_scope(note->condition) == iteration->scope &&
                fx_varies_only_with(note->condition, iteration))
                check_note(b, note, iteration, iterations);
    fx_forget(&b->graph->algebra, mark);
}
