/* Runs the graph network that train_digits.py saves: classify_digits build/digits < build/digits/digits.txt
 * Each line of the input is a digit, and then the ink of its 8 by 8 pixels. */
#include <flexor/flexor.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 8, PIXELS = SIDE * SIDE, MOST_EDGES = 9 * PIXELS, INPUTS = 4 };

typedef struct {
    float points[PIXELS][3];
    int32_t senders[MOST_EDGES], receivers[MOST_EDGES], owners[PIXELS];
    int32_t point_count, edge_count;
} graph;

/* Each inked pixel is a point, which hears from itself and from the points next to it. */
static void make_graph(char *text, graph *out) {
    int rows[PIXELS], columns[PIXELS];
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        const float ink = strtof(text, &text);
        const int row = rows[out->point_count] = pixel / SIDE, column = columns[out->point_count] = pixel % SIDE;
        float *point = out->points[out->point_count];
        point[0] = (float)row / 2 - 1.75F;
        point[1] = (float)column / 2 - 1.75F;
        point[2] = ink / 8 - 1;
        out->point_count += ink > 3;
    }
    for (int to = 0; to < out->point_count; to++)
        for (int from = 0; from < out->point_count; from++)
            if (abs(rows[to] - rows[from]) <= 1 && abs(columns[to] - columns[from]) <= 1) {
                out->senders[out->edge_count] = from;
                out->receivers[out->edge_count++] = to;
            }
}

static fx_status classify(fx_model *model, graph *digit, int64_t *answer) {
    const char *names[INPUTS] = {"points", "senders", "receivers", "owners"};
    void *data[INPUTS] = {digit->points, digit->senders, digit->receivers, digit->owners};
    const int64_t shapes[INPUTS][2] = {
        {digit->point_count, 3}, {digit->edge_count}, {digit->edge_count}, {digit->point_count}};
    fx_tensor *inputs[INPUTS] = {0}, *output = NULL;
    fx_status status = FX_OK;
    for (int i = 0; !status && i < INPUTS; i++)
        status = fx_tensor_wrap(i ? FX_INT32 : FX_FLOAT32, i ? 1 : 2, shapes[i], data[i], &inputs[i]);
    if (!status)
        status = fx_model_run(model, NULL, INPUTS, names, inputs, 1, (const char *[]){"digits"}, &output);
    if (!status)
        *answer = *(const int64_t *)fx_tensor_data(output);
    fx_tensor_free(output);
    for (int i = 0; i < INPUTS; i++)
        fx_tensor_free(inputs[i]);
    return status;
}

int main(int count, char **arguments) {
    fx_model *model = NULL;
    fx_status status = fx_model_load(count > 1 ? arguments[1] : "build/digits", NULL, &model);
    int right = 0, seen = 0;
    for (char line[1024], *pixels; !status && fgets(line, sizeof line, stdin); seen++) {
        int64_t label = strtol(line, &pixels, 10), answer = -1;
        graph digit = {0};
        make_graph(pixels, &digit);
        status = classify(model, &digit, &answer);
        right += answer == label;
    }
    int failed = status && fprintf(stderr, "%s\n", fx_status_message(status));
    if (!failed)
        printf("%d of %d right\n", right, seen);
    fx_status_free(status);
    fx_model_free(model);
    return failed;
}
