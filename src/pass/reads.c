/* Taking the reads of variables out of loops. */
#include "base/lock.h"
#include "ops/state/primitives.h"
#include "ops/variable.h"
#include "pass/edit.h"
#include "pass/gradient.h"

typedef struct {
    fx_arena *arena;
    fx_region *outer;
    fx_table written;
} lifting;

static void note_write(fx_node *node, void *context) {
    lifting *work = context;
    if (node->op == &fx_op_write_variable || node->op == &fx_op_borrow_variable)
        fx_table_put(work->arena, &work->written, node->attributes, sizeof(fx_variable *), node);
}

/* A loop may have no iteration, so a read that leaves it must be unable to fail. */
static bool can_leave(const lifting *work, const fx_node *node) {
    if (node->op != &fx_op_read_variable || !fx_shape_is_fixed(&node->outputs[0]->shape) ||
        fx_table_get(&work->written, node->attributes, sizeof(fx_variable *)))
        return false;
    fx_variable *variable = *(fx_variable *const *)node->attributes;
    fx_lock(&variable->mutex);
    bool is_set = variable->value.data;
    fx_unlock(&variable->mutex);
    return is_set;
}

static void lift_from(fx_node *owner, void *context) {
    lifting *work = context;
    for (int k = 0; k < 2 && owner->inner[k]; k++) {
        fx_region *region = owner->inner[k];
        int kept = 0;
        for (int n = 0; n < region->nodes.count; n++) {
            fx_node *node = region->nodes.items[n];
            if (can_leave(work, node))
                fx_move_node(work->arena, node, work->outer);
            else
                region->nodes.items[kept++] = node;
        }
        region->nodes.count = kept;
    }
}

void fx_lift_reads(fx_arena *arena, fx_region *region) {
    const fx_region before = *region;
    memset(&region->nodes, 0, sizeof region->nodes);
    for (int n = 0; n < before.nodes.count; n++) {
        if (before.nodes.items[n]->op == &fx_op_while) {
            const fx_region loop = {.nodes = {before.nodes.items + n, 1}};
            lifting work = {arena, region};
            fx_region_walk(&loop, note_write, &work);
            fx_region_walk(&loop, lift_from, &work);
        }
        FX_PUSH(arena, region->nodes, before.nodes.items[n]);
    }
}
