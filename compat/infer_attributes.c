/* TensorFlow fills in some attributes from an op's inputs. Lowering goes by the inputs themselves, but for these. */
#include <stdlib.h>
#include <string.h>

#include "description.h"
#include "tf/lower/graph.h"

/* The attribute that each argument gives, with "-" for none. One that starts with N is a list's length, and any other
 * holds dtypes. For the other ops, a list's length is N. */
static const struct {
    const char *type, *attributes;
} inferred[] = {
    {"DeserializeSparse", "Tserialized"},
    {"MutableDenseHashTableV2", "key_dtype"},
    {"ParseExample", "- - Nsparse Ndense Tdense"},
    {"ParseExampleV2", "- - - - - Tdense"},
    {"ParseSequenceExample", "- - Tcontext_dense"},
    {"ParseSequenceExampleV2", "- - - - - - - - - Tcontext_dense"},
    {"ParseSingleExample", "- Tdense"},
    {"ParseSingleSequenceExample",
     "- - Ncontext_sparse Ncontext_dense Nfeature_list_sparse Nfeature_list_dense Tcontext_dense"},
    {"RaggedCross", "ragged_values_types ragged_splits_types Nsparse sparse_values_types - dense_types"},
    {"SparseCross", "N sparse_types - dense_types"},
    {"SparseCrossHashed", "N sparse_types - dense_types"},
    {"SparseCrossV2", "N sparse_types - dense_types"},
    {"TensorListFromTensor", "element_dtype"},
    {"TensorListScatter", "element_dtype"},
    {"TensorListScatterV2", "element_dtype"},
    {"TensorListSplit", "element_dtype"},
};

typedef struct {
    TF_OperationDescription *description;
    fx_argument argument;
} inference;

static const char *attribute_of(TF_OperationDescription *description, int position, bool is_list) {
    for (size_t i = 0; i < FX_COUNT(inferred); i++) {
        if (strcmp(inferred[i].type, description->node.op) != 0)
            continue;
        const char *at = inferred[i].attributes;
        while (at && position--)
            at = strchr(at + 1, ' ');
        at = at ? at + (*at == ' ') : "-";
        return *at == '-' ? NULL : fx_arena_string(&description->arena, at, strcspn(at, " "));
    }
    return is_list ? "N" : NULL;
}

static void infer(void *context) {
    const inference *work = context;
    TF_OperationDescription *description = work->description;
    int count = work->argument.count;
    const char *name = attribute_of(description, description->argument_count++, count != FX_SINGLE);
    if (!name || fx_tf_find_attribute(&description->node, name))
        return;
    if (*name == 'N') {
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
