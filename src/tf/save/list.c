/* Lists of tensors. TensorFlow takes their indices, lengths and hints as int32. */

#include "ops/list/primitives.h"
#include "tf/save/rules.h"

static fx_wire *narrow(fx_saver *s, fx_wire *x) {
    return put_cast(s, x, FX_INT32);
}

static fx_wire *no_hint(fx_saver *s) {
    return put_number(s, FX_INT32, -1);
}

static fx_dtype item_dtype(fx_saver *s, const fx_value *list) {
    if (!list->items)
        fx_cannot_save(s, "the dtype of its list's items is not known");
    return list->items->dtype;
}

static fx_wire *reserve(fx_saver *s, fx_dtype dtype, fx_wire *hint, fx_wire *length) {
    fx_wire *list =
        put_as(s, FX_LIST, "TensorListReserve(shape_type -) handle", FX_WIRES(narrow(s, hint), narrow(s, length)));
    return with_dtype(s, list, "element_dtype", dtype);
}

static fx_wire *get_item(fx_saver *s, fx_dtype dtype, fx_wire *list, fx_wire *index, fx_wire *hint) {
    return put_as(s, dtype, "TensorListGetItem(*) item:element_dtype",
                  FX_WIRES(list, narrow(s, index), narrow(s, hint)));
}

static fx_wire *set_item(fx_saver *s, fx_wire *list, fx_wire *index, fx_wire *item, bool grow) {
    list = put(s, "TensorListSetItem(- - element_dtype) output_handle", FX_WIRES(list, narrow(s, index), item));
    return grow ? with_bool(s, list, "resize_if_index_out_of_bounds", true) : list;
}

static fx_wire *put_resize(fx_saver *s, fx_wire *list, fx_wire *length) {
    return put(s, "TensorListResize(*) output_handle", FX_WIRES(list, narrow(s, length)));
}

static fx_wire *declared_hint(fx_saver *s, fx_wire *list) {
    return put_as(s, FX_INT64, "TensorListElementShape(-) element_shape:shape_type", FX_WIRES(list));
}

static fx_wire *new_list(fx_saver *s, const fx_node *n, fx_wire **in) {
    return reserve(s, *(const fx_dtype *)n->attributes, in[0], in[1]);
}

static fx_wire *get(fx_saver *s, const fx_node *n, fx_wire **in) {
    return get_item(s, n->outputs[0]->dtype, in[0], in[1], in[2]);
}

static fx_wire *set(fx_saver *s, const fx_node *n, fx_wire **in) {
    const bool grows = *(const bool *)n->attributes;
    if (grows && s->embedded && !fx_table_get(&s->roomy, &n->inputs[0]->id, sizeof n->inputs[0]->id)) {
        /* XLA's lists cannot grow. It refuses this op, where it would ignore the attribute and give a wrong result. */
        fx_wire *needed = put_binary(s, "AddV2", put_cast(s, in[1], FX_INT64), put_int(s, 1));
        in[0] = put_resize(s, in[0], put_binary(s, "Maximum", put_count(s, in[0]), needed));
    }
    return set_item(s, in[0], in[1], in[2], grows && !s->embedded);
}

typedef struct {
    const fx_node *set;
    const fx_value *last;
    bool found;
} other_use;

static void find_other_use(fx_node *n, void *context) {
    other_use *search = context;
    for (int i = 0; n->need == FX_NEEDED && n != search->set && i < n->input_count; i++)
        search->found |= n->inputs[i] == search->set->inputs[0] || n->inputs[i] == search->set->outputs[0] ||
                         (n->inputs[i] == search->last && n->op != &fx_op_list_get);
}

/* Whether a loop starts a list empty and sets one item in each iteration, and nothing can see the list's length. */
static bool is_history(const fx_node *loop, int index) {
    const fx_node *start = loop->inputs[index]->node, *set = loop->inner[1]->results.items[index]->node;
    if (start->op != &fx_op_list_new || set->op != &fx_op_list_set || !*(const bool *)set->attributes ||
        set->inputs[0] != loop->inner[0]->parameters.items[index] || !fx_counts_iterations(loop, set->inputs[1]) ||
        !start->inputs[1]->constant || fx_tensor_integer(start->inputs[1]->constant, 0))
        return false;
    other_use search = {set, loop->outputs[index]};
    fx_region_walk(loop->region, find_other_use, &search);
    return !search.found && !loop->region->parent;
}

fx_wire *put_room(fx_saver *s, const fx_node *loop, int index, fx_wire *bound) {
    if (!is_history(loop, index))
        return NULL;
    const fx_value *list = loop->inner[0]->parameters.items[index];
    const fx_node *start = loop->inputs[index]->node;
    fx_table_put(s->arena, &s->roomy, &list->id, sizeof list->id, bound);
    return reserve(s, *(const fx_dtype *)start->attributes, fx_wire_of(s, start->inputs[0]), bound);
}

static fx_wire *resize(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_resize(s, in[0], in[1]);
}

static fx_wire *stack(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_node *source = n->inputs[0]->node;
    if (source->op != &fx_op_list_pick)
        return put_for(s, n, "TensorListStack(*) tensor:element_dtype", FX_WIRES(in[0], narrow(s, in[1])));
    return put_for(
        s, n, "TensorListGather(*) values:element_dtype",
        FX_WIRES(fx_wire_of(s, source->inputs[0]), narrow(s, fx_wire_of(s, source->inputs[1])), narrow(s, in[1])));
}

static fx_wire *concat(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_for(s, n, "TensorListConcatV2(- shape_type -) tensor:element_dtype lengths",
                   FX_WIRES(in[0], in[1], put_cast(s, in[2], FX_INT64)));
}

/* TensorFlow merges the declared shapes of the lists that it adds, and an item that is not set adds nothing. */
static fx_wire *declare(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *unset = reserve(s, item_dtype(s, n->inputs[0]), in[1], put_count(s, in[0]));
    return with_int(s, put(s, "AddN(*) sum:T", FX_WIRES(in[0], unset)), "N", 2);
}

static fx_wire *split(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_for(s, n, "TensorListSplit(element_dtype shape_type -) output_handle",
                   FX_WIRES(in[0], no_hint(s), put_cast(s, in[1], FX_INT64)));
}

/* TensorFlow moves items between lists only one at a time. */
typedef struct {
    fx_wire *source, *indices;
    fx_dtype dtype;
    bool picks, grows; /* without the first, the indices are those of the target */
} moving;

enum { STEP, TARGET };

static fx_wire *has_more(fx_saver *s, fx_wire **carried, const void *context) {
    return put_compare(s, "Less", carried[STEP], put_count(s, ((const moving *)context)->indices));
}

static fx_wires next_step(fx_saver *s, fx_wire **carried, fx_wire *target) {
    fx_wires next = {0};
    FX_PUSH(s->arena, next, put_binary(s, "AddV2", carried[STEP], put_int(s, 1)));
    FX_PUSH(s->arena, next, target);
    return next;
}

static fx_wires move_item(fx_saver *s, fx_wire **carried, const void *context) {
    const moving *move = context;
    fx_wire *step = carried[STEP], *index = put_gather(s, move->indices, step, 0);
    fx_wire *item = get_item(s, move->dtype, move->source, move->picks ? index : step, no_hint(s));
    return next_step(s, carried, set_item(s, carried[TARGET], move->picks ? step : index, item, move->grows));
}

static fx_wire *move_items(fx_saver *s, fx_wire *target, const moving *move) {
    return &put_while(s, FX_WIRES(put_int(s, 0), target), &(fx_saved_loop){has_more, move_item, move})[TARGET];
}

static fx_wire *pick(fx_saver *s, const fx_node *n, fx_wire **in) {
    const moving move = {in[0], in[1], item_dtype(s, n->inputs[0]), true};
    return move_items(s, reserve(s, move.dtype, declared_hint(s, in[0]), put_count(s, in[1])), &move);
}

static fx_wire *put_items(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_node *source = n->inputs[2]->node;
    const bool grows = *(const bool *)n->attributes;
    if (source->op != &fx_op_list_unstack)
        return move_items(s, in[0], &(moving){in[2], in[1], item_dtype(s, n->inputs[2]), false, grows});
    fx_wire *indices = put_cast(s, in[1], FX_INT64);
    if (!grows)
        indices = put_checked(s, indices, put_compare(s, "Less", indices, put_count(s, in[0])),
                              "an index is past the list's end");
    return put(s, "TensorListScatterIntoExistingList(- element_dtype -) output_handle",
               FX_WIRES(in[0], fx_wire_of(s, source->inputs[0]), narrow(s, indices)));
}

/* TensorFlow cannot unset an item, so zeros take its place. */
static fx_wire *zero_item(fx_saver *s, fx_dtype dtype, fx_wire *list, fx_wire *index) {
    return set_item(s, list, index, put(s, "ZerosLike(T) y", FX_WIRES(get_item(s, dtype, list, index, no_hint(s)))),
                    false);
}

static fx_wires zero_next(fx_saver *s, fx_wire **carried, const void *context) {
    const moving *move = context;
    return next_step(s, carried,
                     zero_item(s, move->dtype, carried[TARGET], put_gather(s, move->indices, carried[STEP], 0)));
}

static fx_wire *clear(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (!n->inputs[1]->shape.rank)
        return zero_item(s, item_dtype(s, n->inputs[0]), in[0], in[1]);
    const moving move = {NULL, put_flatten(s, in[1]), item_dtype(s, n->inputs[0])};
    return &put_while(s, FX_WIRES(put_int(s, 0), in[0]), &(fx_saved_loop){has_more, zero_next, &move})[TARGET];
}

static fx_wire *hint(fx_saver *s, const fx_node *n, fx_wire **in) {
    return declared_hint(s, in[0]);
}

/* TensorFlow cannot tell which items are set. All are taken to be, since the others read as zeros. */
static fx_wire *places(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_positions(s, put_count(s, in[0]));
}

const fx_save_rule fx_save_list_rules[] = {
    {&fx_op_list_new, new_list},
    {&fx_op_list_unstack, NULL, "TensorListFromTensor(element_dtype shape_type) output_handle"},
    {&fx_op_list_get, get},
    {&fx_op_list_set, set},
    {&fx_op_list_resize, resize},
    {&fx_op_list_stack, stack},
    {&fx_op_list_concat, concat},
    {&fx_op_list_declare, declare},
    {&fx_op_list_split, split},
    {&fx_op_list_pick, pick},
    {&fx_op_list_put, put_items},
    {&fx_op_list_clear, clear},
    {&fx_op_list_hint, hint},
    {&fx_op_list_zeros, NULL, "ZerosLike(T) y"},
    {&fx_op_list_places, places},
    {0},
};
