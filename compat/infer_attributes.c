/* TensorFlow fills in some attributes from an op's inputs. Lowering goes by the inputs themselves, but for those that a
 * row lists. */
#include <stdlib.h>

#include "description.h"
#include "tf/lower/row.h"

typedef struct {
    TF_OperationDescription *description;
    fx_argument argument;
} inference;

/* It has no name if the argument gives none. */
static struct fx_tf_inferred attribute_of(const char *op, int argument, bool is_list) {
    const fx_tf_op *row = fx_tf_find_op(op);
    if (!row || !row->inferred)
        return (struct fx_tf_inferred){is_list ? "N" : NULL, argument, .is_length = true};
    const struct fx_tf_inferred *attribute = row->inferred;
    while (attribute->name && attribute->argument != argument)
        attribute++;
    return *attribute;
}

static void infer(void *context) {
    const inference *work = context;
    TF_OperationDescription *description = work->description;
    int count = work->argument.count;
    const struct fx_tf_inferred attribute =
        attribute_of(description->node.op, description->argument_count++, count != FX_SINGLE);
    const char *name = attribute.name;
    if (!name || fx_tf_find_attribute(&description->node, name))
        return;
    if (attribute.is_length) {
        fx_description_set(description, name, (fx_given){TF_ATTR_INT, FX_SINGLE, &(int64_t){count}});
        return;
    }
    TF_DataType *types = FX_NEW(&description->arena, TF_DataType, abs(count));
    for (int i = 0; i < abs(count); i++)
        types[i] = work->argument.type_of(work->argument.items, i) % FX_PB_REFERENCE_DTYPES;
    fx_description_set(description, name, (fx_given){TF_ATTR_TYPE, count, types});
}

void fx_description_infer(TF_OperationDescription *description, fx_argument argument) {
    fx_status failure = description->failure ? FX_OK : fx_guard(infer, &(inference){description, argument});
    description->failure = failure ? failure : description->failure;
}
