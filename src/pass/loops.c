/* Rules that take work out of loops. */
#include "ops/control.h"
#include "ops/layout.h"
#include "ops/layout/primitives.h"
#include "ops/list.h"
#include "ops/list/primitives.h"
#include "ops/map/primitives.h"
#include "ops/product.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape.h"
#include "ops/shape/primitives.h"
#include "pass/rewrite.h"

/* With more rows than this, an item's own product already keeps the multipliers busy. */
enum { FEW_ROWS = 4 };

/* The region around the loop whose head or body this is; else NULL. */
static fx_region *around_loop(const fx_region *region) {
    return region->owner && region->owner->op == &fx_op_while ? region->owner->region : NULL;
}

static bool is_visible_in(const fx_region *region, const fx_value *value) {
    return fx_is_known(value) || value->node->region->depth <= region->depth;
}

/* A loop may have no iteration, so what leaves it must be unable to fail. */
static bool can_leave(const fx_node *node) {
    const fx_op *op = node->op;
    if (op == &fx_op_map)
        return !node->checks && !fx_map_can_fail(node);
    return !node->checks &&
           (op == &fx_op_matmul || op == &fx_op_transpose || fx_is_reshaped(node->outputs[0]) ||
            op == &fx_op_formulas || op == &fx_op_concat || op == &fx_op_reduce || op == &fx_op_strided_slice);
}

static fx_value *hoist(fx_builder *b, fx_node *node, fx_region *outer) {
    for (int i = 0; i < node->input_count; i++)
        if (!is_visible_in(outer, node->inputs[i]))
            return NULL;
    fx_move_node(b->arena, node, outer);
    return node->outputs[0];
}

typedef struct {
    const fx_node *product;
    fx_value *products; /* a list */
} projection;

static fx_values project(fx_builder *b, bool ahead, void *context) {
    const projection *work = context;
    const fx_node *get = work->product->inputs[0]->node;
    fx_value *result;
    if (ahead) {
        result = op_list_get(b, work->products, get->outputs[0]->dtype, get->inputs[1], fx_integer(b, -1));
    } else {
        /* The branch has a read of its own, so that the other need not make one. */
        fx_value *item = op_list_get(b, get->inputs[0], get->outputs[0]->dtype, get->inputs[1], get->inputs[2]);
        result = fx_emit_like(b, work->product, (fx_value *[]){item, work->product->inputs[1]});
    }
    return (fx_values){fx_arena_copy(b->arena, &result, sizeof(fx_value *)), 1, 1};
}

/* The input projection of a recurrent layer. It is taken ahead only on runs with few rows, which bounds its memory. */
static fx_value *project_all_items(fx_builder *b, fx_node *product, fx_region *outer) {
    fx_node *get = FX_MATCH(product->inputs[0], .op = &fx_op_list_get, .sole_use = true, .region = product->region);
    fx_value *weights = product->inputs[1];
    if (!get || product->checks || weights->shape.rank != 2 || !is_visible_in(outer, weights) ||
        ((const fx_matmul_attributes *)product->attributes)->transpose_x)
        return NULL;
    const fx_value *list = get->inputs[0];
    fx_value *all = list->node->op == &fx_op_list_unstack && is_visible_in(outer, list) ? list->node->inputs[0] : NULL;
    if (!all || all->shape.rank != 3 || all->shape.dims[2] != product->inputs[0]->shape.dims[1] ||
        all->dtype != weights->dtype || (fx_dim_is_number(all->shape.dims[0]) && all->shape.dims[0] < 2))
        return NULL;
    fx_region *body = b->region;
    b->region = outer;
    fx_value *few = op_less(b, op_size(b, all, 1), fx_integer(b, FEW_ROWS + 1));
    fx_value *taken = op_slice_axis(b, all, 0, NULL, op_mul(b, op_size(b, all, 0), op_cast(b, few, FX_INT64)));
    projection work = {product,
                       op_list_unstack(b, fx_emit_like(b, product, (fx_value *[]){taken, weights}), fx_integer(b, -1))};
    b->region = body;
    if (few->constant && !fx_tensor_integer(few->constant, 0))
        return NULL;
    fx_retire(get);
    return op_if(b, few, project, &work).items[0];
}

fx_value *fx_rule_loops(fx_builder *b, fx_node *node) {
    fx_region *outer = around_loop(node->region);
    fx_value *result = outer && can_leave(node) ? hoist(b, node, outer) : NULL;
    return !result && outer && node->op == &fx_op_matmul ? project_all_items(b, node, outer) : result;
}
