/* What first_result.c does, through TensorFlow's C API. Its arguments are the model, its input node and its output
 * node. */
#include <tensorflow/c/c_api.h>

#include "first_result.h"

int main(int count, char **arguments) {
    static const float row[64] = {1, 2, 3};
    if (count != 4)
        return 1;
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, arguments[1],
                                                       (const char *[]){"serve"}, 1, graph, NULL, status);
    if (!session)
        return 1;
    TF_Output input = {TF_GraphOperationByName(graph, arguments[2]), 0},
              output = {TF_GraphOperationByName(graph, arguments[3]), 0};
    TF_Tensor *x = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 64}, 2, sizeof row), *y;
    memcpy(TF_TensorData(x), row, sizeof row);
    TF_SessionRun(session, NULL, &input, &x, 1, &output, &y, 1, NULL, 0, NULL, status);
    if (TF_GetCode(status) != TF_OK)
        return 1;
    report(*(const float *)TF_TensorData(y));
}
