#include "tf/lower/row.h"

#include <pthread.h>

/* The build lists the files of ops/ in families.inc. */
#define FAMILY(table) extern const fx_tf_op table[];
#include "families.inc"
#undef FAMILY

static const fx_tf_op *const families[] = {
#define FAMILY(table) table,
#include "families.inc"
};

const fx_tf_op *fx_tf_op_at(size_t index) {
    for (size_t i = 0; i < FX_COUNT(families); i++)
        for (const fx_tf_op *row = families[i]; row->name; row++)
            if (!(row->flags & FX_TF_SETUP_ONLY) && !index--)
                return row;
    return NULL;
}

/* A hash table with linear probing, which needs more slots than TensorFlow has ops. */
static const fx_tf_op *slots[2048];

static const fx_tf_op **slot_for(const char *name) {
    size_t at = fx_hash(name, strlen(name)) % FX_COUNT(slots);
    while (slots[at] && strcmp(slots[at]->name, name) != 0)
        at = (at + 1) % FX_COUNT(slots);
    return &slots[at];
}

static void fill_slots(void) {
    for (size_t i = 0; i < FX_COUNT(families); i++)
        for (const fx_tf_op *row = families[i]; row->name; row++)
            *slot_for(row->name) = row;
}

const fx_tf_op *fx_tf_find_op(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_slots);
    return *slot_for(name);
}

unsigned fx_tf_flags(const char *name) {
    static const struct {
        char start[24];
        unsigned flags;
    } rowless[] = {
        {"Apply", FX_TF_NO_RESULT},
        {"Assert", FX_TF_NO_RESULT},
        {"Assign", FX_TF_NO_OUTPUTS},
        {"Initialize", FX_TF_NO_OUTPUTS},
        {"MergeV2Checkpoints", FX_TF_NO_OUTPUTS},
        {"PlaceholderV2", FX_TF_IS_PLACEHOLDER | FX_TF_NO_RESULT},
        {"ResourceApply", FX_TF_NO_OUTPUTS},
        {"ResourceSparseApply", FX_TF_NO_OUTPUTS},
        {"Restore", FX_TF_NO_RESULT},
        {"Save", FX_TF_NO_OUTPUTS},
        {"TensorArrayClose", FX_TF_NO_OUTPUTS},
        {"TensorArrayWrite", FX_TF_NO_RESULT},
        {"TensorListPushBack", FX_TF_NO_RESULT},
        {"Write", FX_TF_NO_OUTPUTS},
    };
    const fx_tf_op *row = fx_tf_find_op(name);
    for (size_t i = 0; !row && i < FX_COUNT(rowless); i++)
        if (!strncmp(name, rowless[i].start, strlen(rowless[i].start)))
            return rowless[i].flags;
    return row ? row->flags : 0;
}

struct fx_tf_port fx_tf_port_at(const fx_tf_op *row, int index) {
    if (row->ports)
        return row->ports[index];
    if (index || (row->flags & FX_TF_NO_OUTPUTS))
        return (struct fx_tf_port){0};
    return (struct fx_tf_port){row->port ? row->port : "output"};
}
