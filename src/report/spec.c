#include "report/spec.h"

#include <stdlib.h>

#include "base/memory.h"

fx_formula fx_make_formula(fx_arena *arena, fx_dim dim) {
    fx_text text = {0};
    fx_dim_print(&text, dim);
    return (fx_formula){dim, fx_arena_text(arena, &text), NULL};
}

fx_spec fx_make_spec(fx_arena *arena, const char *name, fx_dtype dtype, const fx_shape *shape) {
    fx_spec spec = {name, name, dtype, shape->rank, FX_NEW(arena, fx_formula, fx_max(shape->rank, 0))};
    for (int axis = 0; axis < shape->rank; axis++)
        spec.sizes[axis] = fx_make_formula(arena, shape->dims[axis]);
    return spec;
}

const char *fx_spec_name(const fx_spec *spec) {
    return spec->name;
}

const char *fx_spec_tensor(const fx_spec *spec) {
    return spec->tensor;
}

fx_dtype fx_spec_dtype(const fx_spec *spec) {
    return spec->dtype;
}

int fx_spec_rank(const fx_spec *spec) {
    return spec->rank;
}

const fx_formula *fx_spec_size(const fx_spec *spec, int axis) {
    return axis >= 0 && axis < spec->rank ? &spec->sizes[axis] : NULL;
}

const char *fx_formula_text(const fx_formula *formula) {
    return formula->text;
}

bool fx_formula_value(const fx_formula *formula, int64_t *value) {
    if (fx_dim_is_number(formula->dim))
        *value = formula->dim;
    return fx_dim_is_number(formula->dim);
}

fx_formula_kind fx_formula_depends_on(const fx_formula *formula) {
    static const fx_formula_kind kinds[] = {[FX_ATOM_AXIS] = FX_FORMULA_OF_SHAPES,
                                            [FX_ATOM_MEASURE] = FX_FORMULA_OF_DATA,
                                            [FX_ATOM_OPAQUE] = FX_FORMULA_ANONYMOUS};
    return fx_dim_is_number(formula->dim) ? FX_FORMULA_NUMBER : kinds[fx_dim_kind(formula->dim)];
}

/* A formula with an algebra of its own, so that the one it came from is only read. */
typedef struct {
    fx_formula formula;
    fx_arena arena;
    fx_algebra algebra;
} owned_formula;

typedef struct {
    const fx_formula *source;
    size_t count;
    const char *const *atoms;
    const int64_t *values;
    owned_formula *result;
    FX_VECTOR(const fx_atom *) leaves;
    fx_table replacements;
} substitution;

static void collect_leaf(const fx_atom *leaf, void *context) {
    substitution *work = context;
    FX_PUSH(&work->result->arena, work->leaves, leaf);
}

static int by_age(const void *a, const void *b) {
    return (*(const fx_atom *const *)a)->id - (*(const fx_atom *const *)b)->id;
}

static fx_dim replacement_for(substitution *work, const fx_atom *leaf) {
    for (size_t i = 0; i < work->count; i++)
        if (!strcmp(work->atoms[i], leaf->name))
            return fx_dim_is_number(work->values[i]) ? work->values[i] : FX_DIM_NONE;
    fx_arena *arena = &work->result->arena;
    return fx_algebra_leaf(&work->result->algebra, leaf->kind, fx_arena_format(arena, "%s", leaf->name),
                           fx_dim_is_number(leaf->a) ? leaf->a : FX_DIM_NONE,
                           fx_dim_is_number(leaf->b) ? leaf->b : FX_DIM_NONE, 0)
        ->dim;
}

static fx_dim replace_leaf(const fx_atom *leaf, void *context) {
    return *(const fx_dim *)fx_table_named(&((substitution *)context)->replacements, leaf->name);
}

static void substitute(void *context) {
    substitution *work = context;
    fx_arena *arena = &work->result->arena;
    /* Leaves are made again in their own order, which decides how the result prints. */
    fx_dim_each_leaf(work->source->dim, collect_leaf, work);
    if (work->leaves.count)
        qsort(work->leaves.items, (size_t)work->leaves.count, sizeof(const fx_atom *), by_age);
    for (int i = 0; i < work->leaves.count; i++) {
        const fx_atom *leaf = work->leaves.items[i];
        if (!fx_table_named(&work->replacements, leaf->name))
            fx_table_name(arena, &work->replacements, leaf->name,
                          fx_arena_copy(arena, &(fx_dim){replacement_for(work, leaf)}, sizeof(fx_dim)));
    }
    fx_dim dim = fx_dim_rewrite(work->source->dim, replace_leaf, work);
    if (dim == FX_DIM_NONE && work->source->dim != FX_DIM_NONE)
        fx_raise(fx_reject("with those values, %s divides by zero or overflows", work->source->text));
    work->result->formula = fx_make_formula(arena, dim);
    work->result->formula.arena = arena;
}

fx_status fx_formula_substitute(const fx_formula *formula, size_t count, const char *const *atoms,
                                const int64_t *values, fx_formula **result) {
    substitution work = {formula, count, atoms, values, fx_allocate_zeroed(1, sizeof(owned_formula))};
    if (!work.result)
        return fx_out_of_memory();
    work.result->formula.arena = work.result->algebra.arena = &work.result->arena;
    fx_status status = fx_guard(substitute, &work);
    if (status)
        fx_formula_free(&work.result->formula);
    else
        *result = &work.result->formula;
    return status;
}

void fx_formula_free(fx_formula *formula) {
    if (formula && formula->arena) {
        fx_arena_clear(formula->arena);
        fx_free(formula);
    }
}
