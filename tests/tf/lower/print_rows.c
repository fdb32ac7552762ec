/* Prints the table of TensorFlow's ops, for test_registry.py. A NUL ends each row, since a default may hold white
 * space. */
#include <stdio.h>

#include "tf/lower/node.h"

int main(void) {
    const fx_tf_op *row;
    for (size_t i = 0; (row = fx_tf_op_at(i)); i++)
        printf("%s|%d|%s|%s|%d%c", row->name, row->inputs, row->defaults ? row->defaults : "",
               row->outputs ? row->outputs : "", (row->flags & FX_TF_HAS_EFFECT) != 0, 0);
    return 0;
}
