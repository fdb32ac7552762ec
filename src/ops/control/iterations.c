#include "ops/control/iterations.h"

#include "graph/infer.h"

static bool proved_equal(fx_dim a, fx_dim b) {
    a = fx_dim_resolve(a);
    b = fx_dim_resolve(b);
    return a != FX_DIM_NONE && (a == b || fx_holds_in_every_case(fx_dim_equal(a, b)));
}

/* A fixed step, or whatever the turn before left, as in max(length, turn). */
static fx_dim guess(const fx_course *course, const fx_atom *turn) {
    if (fx_dim_scope(course->next) < turn->scope)
        return fx_dim_add(course->start, fx_dim_mul(fx_dim_sub(course->next, course->start), turn->dim));
    return fx_varies_only_with(course->next, turn) ? fx_dim_with(course->next, turn, fx_dim_sub(turn->dim, 1))
                                                   : FX_DIM_NONE;
}

bool fx_revise_course(fx_course *course, const fx_atom *turn, fx_dim next) {
    course->next = next;
    if (course->formula == FX_DIM_NONE ||
        proved_equal(course->guessed ? fx_dim_with(course->formula, turn, fx_dim_add(turn->dim, 1)) : course->formula,
                     next))
        return false;
    course->formula = turn && !course->guessed ? guess(course, turn) : FX_DIM_NONE;
    course->guessed = true;
    return true;
}

void fx_confirm_start(fx_course *course, const fx_atom *turn) {
    if (course->guessed && course->formula != FX_DIM_NONE &&
        !proved_equal(fx_dim_with(course->formula, turn, 0), course->start))
        course->formula = FX_DIM_NONE;
}

fx_dim fx_count_turns(fx_builder *b, fx_node *loop, fx_dim condition) {
    fx_region *head = loop->inner[0];
    bool exact;
    fx_dim turns = condition == 0 ? 0 : fx_first_false(condition, head->turn, &exact);
    if (condition == 0 || exact)
        return turns;
    head->turns = fx_new_atom(b, FX_ATOM_MEASURE, fx_arena_format(b->arena, "turns(%s)", loop->origin->name), 0,
                              turns == FX_DIM_NONE ? FX_MAX_AXIS : turns, b->region->depth);
    return head->turns->dim;
}

static void check_note(fx_builder *b, fx_note *note, const fx_atom *turn, fx_dim turns) {
    fx_dim first = fx_dim_resolve(fx_dim_with(note->condition, turn, 0));
    fx_dim last = fx_dim_resolve(fx_dim_with(note->condition, turn, fx_dim_resolve(fx_dim_sub(turns, 1))));
    if (first == 0 || last == 0) {
        note->kind = FX_PROBLEM;
        note->text = fx_arena_format(b->arena, "it needs %s, which fails in the loop's %s turn, where %s is %s",
                                     FX_DIM(note->condition), first == 0 ? "first" : "last", turn->name,
                                     FX_DIM(first == 0 ? 0 : fx_dim_resolve(fx_dim_sub(turns, 1))));
    } else if (fx_is_linear_bound(note->condition, turn) && first != FX_DIM_NONE && last != FX_DIM_NONE) {
        /* One end of a linear bound is usually known to be the tighter. */
        fx_dim bound = fx_dim_atom(note->condition)->a;
        fx_dim rise = fx_dim_sub(fx_dim_with(bound, turn, 1), fx_dim_with(bound, turn, 0));
        note->condition = fx_dim_is_at_least(rise, 0) == FX_YES   ? first
                          : fx_dim_is_at_least(0, rise) == FX_YES ? last
                                                                  : fx_dim_mul(first, last);
    }
}

void fx_check_first_and_last(fx_builder *b, fx_node *loop, fx_dim turns) {
    const fx_atom *turn = loop->inner[0]->turn;
    const fx_region *body = loop->inner[1];
    int mark = b->graph->algebra.facts.count;
    fx_learn(fx_dim_at_least(turns, 1));
    for (int n = 0; turns != 0 && n < body->nodes.count; n++)
        for (fx_note *note = body->nodes.items[n]->notes; note; note = note->next)
            if (note->kind == FX_REQUIREMENT && fx_dim_scope(note->condition) == turn->scope &&
                fx_varies_only_with(note->condition, turn))
                check_note(b, note, turn, turns);
    fx_forget(&b->graph->algebra, mark);
}
