/* Follows sizes back through the graph, one link for each axis or element on the way, which all sizes share. */
#include "graph/infer.h"
#include "ops/list/primitives.h"
#include "ops/ragged/primitives.h"
#include "ops/shape/primitives.h"
#include "report/report.h"

/* An axis or an element of a value. */
typedef struct {
    fx_value *value;
    int is_element, index;
} place;

typedef struct {
    place at;
    size_t index;
    fx_link link;
} numbered_link;

/* The first requirement or assumption of an equality that an atom is in. */
typedef struct {
    const fx_origin *origin;
    const fx_note *note;
} fact;

struct fx_links {
    FX_VECTOR(numbered_link *) all;
    int traced; /* the rest have only their places */
    fx_table by_place, facts;
};

/* One link in the making. */
typedef struct {
    fx_report *report;
    fx_arena *arena;
    FX_VECTOR(fx_cause) causes;
    FX_VECTOR(bool) adds;
    FX_VECTOR(size_t) earlier;
} tracing;

static fx_dim formula_at(place at) {
    if (!at.is_element)
        return at.value->shape.dims[at.index];
    return at.value->elements ? at.value->elements[at.index]
                              : fx_dim_of(fx_tensor_integer(at.value->constant, at.index));
}

static int element_count(const fx_value *value) {
    return (value->elements || value->constant) && fx_can_have_elements(value) ? (int)fx_shape_count(&value->shape) : 0;
}

static size_t number_of(fx_report *report, place at) {
    struct fx_links *links = report->links;
    numbered_link *found = fx_table_get(&links->by_place, &at, sizeof at);
    if (!found) {
        found = FX_NEW(&report->graph->arena, numbered_link, 1);
        *found = (numbered_link){at, (size_t)links->all.count};
        FX_PUSH(&report->graph->arena, links->all, found);
        fx_table_put(&report->graph->arena, &links->by_place, &found->at, sizeof at, found);
    }
    return found->index;
}

static void follow(tracing *work, place at) {
    FX_PUSH(work->arena, work->earlier, number_of(work->report, at));
}

static void tell_also(tracing *work, const fx_origin *origin, const char *text, bool also) {
    const fx_report_entry *entry = fx_table_get(&work->report->origins, &origin, sizeof(const fx_origin *));
    if (!entry)
        return;
    FX_PUSH(work->arena, work->causes, (fx_cause){entry->index, text});
    FX_PUSH(work->arena, work->adds, also);
}

static void tell(tracing *work, const fx_origin *origin, const char *text) {
    tell_also(work, origin, text, false);
}

/* A size that went into a list, or into the strings that carry a ragged tensor's pieces, is followed to where it did.
 * Returns whether the value came out of such a one. */
static bool follow_contents(tracing *work, const fx_node *node, int axis) {
    const fx_op *op = node->op;
    const bool decodes = op == &fx_op_decode_pieces;
    axis -= op == &fx_op_list_stack;
    if (axis < 0 || !(decodes || op == &fx_op_list_stack || op == &fx_op_list_get || op == &fx_op_list_concat))
        return false;
    const fx_lineage lineage = fx_lineage_of(work->arena, node->inputs[0]);
    const int before = work->earlier.count,
              piece = decodes ? 2 * (int)((const fx_pieces_attributes *)node->attributes)->record : 0;
    for (int i = 0; i < lineage.nodes.count; i++) {
        const fx_node *packer = lineage.nodes.items[i];
        place from = {NULL, false, axis + (packer->op == &fx_op_list_unstack)};
        if (decodes ? packer->op == &fx_op_encode_pieces && piece < packer->input_count
                    : packer->op == &fx_op_list_unstack || packer->op == &fx_op_list_split)
            from.value = packer->inputs[piece];
        else if (!decodes && packer->op == &fx_op_list_set)
            from.value = packer->inputs[2];
        if (!from.value || from.index >= from.value->shape.rank)
            continue;
        tell(work, packer->origin, fx_arena_format(work->arena, "stores the size %s", FX_DIM(formula_at(from))));
        follow(work, from);
    }
    return work->earlier.count > before;
}

/* The lengths of a ragged tensor's rows come from its pieces through a few steps of arithmetic. */
static void follow_row_lengths(tracing *work, const fx_value *value) {
    enum { MOST_STEPS = 16 };
    for (int step = 0; step < MOST_STEPS && value && fx_is_integer(value->dtype); step++) {
        const fx_node *node = value->node;
        if (node->op == &fx_op_decode_pieces) {
            follow_contents(work, node, 0);
            return;
        }
        value = NULL;
        for (int i = node->input_count; i--;)
            value = node->inputs[i]->constant ? value : node->inputs[i];
    }
}

static void tell_of_leaf(const fx_atom *atom, void *context) {
    tracing *work = context;
    const fx_leaf *leaf = atom->source;
    if (!leaf)
        return;
    const char *text;
    if (atom->kind == FX_ATOM_AXIS)
        text = fx_arena_format(work->arena, "its axis %d is %s", leaf->index, atom->name);
    else if (atom->kind == FX_ATOM_OPAQUE)
        text = fx_arena_format(work->arena, "nothing is known of its axis %d, which is called %s", leaf->index,
                               atom->name);
    else
        text = fx_arena_format(work->arena, "%s %s",
                               leaf->aspect == FX_ASPECT_AXIS ? "the data decides" : "its data gives", atom->name);
    tell(work, leaf->value->node->origin, text);
    if (leaf->aspect != FX_ASPECT_AXIS)
        follow_row_lengths(work, leaf->value);
}

/* A requirement may have given an atom another formula. */
static void tell_of_fact(const fx_atom *leaf, void *context) {
    tracing *work = context;
    const fact *found = leaf->replacement == FX_DIM_NONE
                            ? NULL
                            : fx_table_get(&work->report->links->facts, &leaf->dim, sizeof leaf->dim);
    if (!found)
        return;
    const fx_note *note = found->note;
    tell_also(work, found->origin,
              fx_arena_format(work->arena, "%s %s", note->kind == FX_REQUIREMENT ? "requires" : "assumes",
                              FX_DIM(note->condition)),
              true);
    fx_dim_each_leaf(note->condition, tell_of_leaf, work);
}

/* Among the sources' axes or elements, one that equals `dim`, or with `leaf` one that has that in it. The one that
 * lines up with `at` from the end is tried first. */
static place find_place(fx_values sources, place at, bool is_element, fx_dim dim, const fx_atom *leaf) {
    for (int aligned = !at.is_element; aligned >= 0; aligned--)
        for (int s = 0; s < sources.count; s++) {
            fx_value *source = sources.items[s];
            for (int i = 0, count = is_element ? element_count(source) : source->shape.rank; i < count; i++) {
                place there = {source, is_element, i};
                if (aligned && count - i != at.value->shape.rank - at.index)
                    continue;
                if (leaf ? fx_dim_mentions(formula_at(there), leaf) : fx_dim_resolve(formula_at(there)) == dim)
                    return there;
            }
        }
    return (place){0};
}

typedef struct {
    tracing *work;
    fx_values sources;
    place at;
} computation;

static void follow_leaf(const fx_atom *leaf, void *context) {
    const computation *made = context;
    place from = find_place(made->sources, made->at, true, FX_DIM_NONE, leaf);
    if (!from.value)
        from = find_place(made->sources, made->at, false, FX_DIM_NONE, leaf);
    if (from.value) {
        follow(made->work, from);
    } else {
        tell_of_leaf(leaf, made->work);
        tell_of_fact(leaf, made->work);
    }
}

static bool is_own_leaf(fx_dim dim, place at) {
    const fx_atom *atom = fx_dim_atom(dim);
    return atom && fx_atom_is_leaf(atom) && atom->source && ((const fx_leaf *)atom->source)->value == at.value;
}

static void step_back(tracing *work, place at) {
    const fx_origin *origin = at.value->node->origin;
    fx_dim own = formula_at(at), dim = fx_dim_resolve(own);
    const fx_node *node = at.value->node;
    const fx_values sources = fx_sources_of(work->arena, at.value);
    const bool unpacked = !at.is_element && !at.value->index && follow_contents(work, node, at.index);
    if (is_own_leaf(own, at)) {
        tell_of_leaf(fx_dim_atom(own), work);
        tell_of_fact(fx_dim_atom(own), work);
        for (int i = 0; !node->op->shape && !at.is_element && i < sources.count; i++) /* of a branch or loop */
            if (sources.items[i]->shape.rank == at.value->shape.rank)
                follow(work, (place){sources.items[i], false, at.index});
        return;
    }
    if (unpacked) {
        tell(work, origin, fx_arena_format(work->arena, "takes %s from what was stored", FX_DIM(own)));
        return;
    }
    /* A reshape is given its size, even where its input happens to have it. */
    place as_element = find_place(sources, at, true, dim, NULL), as_axis = find_place(sources, at, false, dim, NULL);
    bool given =
        as_element.value && (at.is_element || !as_axis.value || formula_at(as_axis) != own ||
                             (element_count(as_element.value) == at.value->shape.rank && as_element.index == at.index &&
                              as_element.value->shape.rank == 1 && at.value->node->op == &fx_op_reshape));
    place from = given ? as_element : as_axis;
    if (from.value && from.value->node->op == &fx_op_constant) {
        tell(work, origin,
             fx_arena_format(work->arena,
                             from.is_element ? "is given the constant %s" : "takes %s from the shape of a constant",
                             FX_DIM(dim)));
    } else if (from.value) {
        if (from.is_element != at.is_element)
            tell(work, origin,
                 fx_arena_format(work->arena, at.is_element ? "reads the size %s" : "is given the size %s",
                                 FX_DIM(formula_at(from))));
        follow(work, from);
    } else {
        bool is_input = at.value->node->op == &fx_op_parameter && !at.value->node->region->parent;
        tell(work, origin,
             is_input ? fx_arena_format(work->arena, "its axis %d is declared as %s", at.index, FX_DIM(own))
                      : fx_arena_format(work->arena, at.is_element ? "computes %s" : "makes the size %s", FX_DIM(own)));
        fx_dim_each_leaf(own, follow_leaf, &(computation){work, sources, at});
        if (fx_dim_is_number(own) && !at.is_element && sources.count && !sources.items[0]->constant &&
            sources.items[0]->shape.rank == at.value->shape.rank)
            follow(work, (place){sources.items[0], false, at.index});
    }
}

typedef struct {
    fx_arena *arena;
    fx_table *facts;
    fact current;
} indexing;

static void index_leaf(const fx_atom *leaf, void *context) {
    const indexing *work = context;
    if (!fx_table_get(work->facts, &leaf->dim, sizeof leaf->dim))
        fx_table_put(work->arena, work->facts, &leaf->dim, sizeof leaf->dim,
                     fx_arena_copy(work->arena, &work->current, sizeof work->current));
}

static struct fx_links *new_links(fx_graph *graph) {
    struct fx_links *links = FX_NEW(&graph->arena, struct fx_links, 1);
    for (int n = 0; n < graph->root.nodes.count; n++) {
        const fx_node *node = graph->root.nodes.items[n];
        for (const fx_note *note = node->notes; note; note = note->next) {
            const fx_atom *equality = fx_dim_atom(note->condition);
            if (note->kind != FX_PROBLEM && equality && equality->kind == FX_ATOM_ZERO)
                fx_dim_each_leaf(note->condition, index_leaf,
                                 &(indexing){&graph->arena, &links->facts, {node->origin, note}});
        }
    }
    return links;
}

size_t fx_find_link(fx_report *report, const fx_report_entry *entry, int axis) {
    if (!report->links)
        report->links = new_links(report->graph);
    const size_t index = number_of(report, (place){entry->value, false, axis});
    for (struct fx_links *links = report->links; links->traced < links->all.count; links->traced++) {
        numbered_link *next = links->all.items[links->traced];
        tracing work = {report, &report->graph->arena};
        step_back(&work, next->at);
        next->link = (fx_link){(size_t)work.causes.count, (size_t)work.earlier.count, work.causes.items,
                               work.adds.items, work.earlier.items};
    }
    return index;
}

const fx_link *fx_link_at(const fx_report *report, size_t index) {
    return report->links && index < (size_t)report->links->traced ? &report->links->all.items[index]->link : NULL;
}
