/* Prints the table of TensorFlow's ops, a row to a line, for test_registry.py. */
#include <stdio.h>

#include "tf/node.h"

int main(void) {
    const fx_tf_op *row;
    for (size_t i = 0; (row = fx_tf_op_at(i)); i++)
        printf("%s\t%d\t%s\t%s\n", row->name, row->inputs, row->defaults ? row->defaults : "",
               row->outputs ? row->outputs : "");
    return 0;
}
