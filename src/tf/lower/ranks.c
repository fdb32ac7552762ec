#include "tf/lower/ranks.h"

#include <string.h>

/* Each word has a space on both sides. A star stands for any ending. */
static const char first_input_alike[] = " Abs AvgPool* BatchToSpace* BiasAdd* Cast Conv2D Conv3D Cumsum DepthToSpace "
                                        "DepthwiseConv2dNative Elu Exp FakeQuant* "
                                        "FusedBatchNorm* Identity LRN LeakyRelu Log LogSoftmax MaxPool* MirrorPad Neg "
                                        "Pad* Relu* Resize* Reverse* Rsqrt Segment* Sigmoid "
                                        "Slice Softmax SpaceTo* Split Sqrt Square StopGradient Tanh Tile Transpose ";
static const char all_inputs_alike[] = " AddN ConcatV2 MatMul ";
static const char broadcasting[] = " Add AddV2 Maximum Minimum Mul Pow RealDiv SquaredDifference Sub ";

static bool is_among(const char *op, const char *words) {
    for (const char *word = words + 1; *word; word += strcspn(word, " ") + 1) {
        size_t length = strcspn(word, " *");
        if (!strncmp(op, word, length) && (word[length] == '*' || !op[length]))
            return true;
    }
    return false;
}

int fx_tf_input_rank(const char *op, int input, int output_rank, int others) {
    if (is_among(op, all_inputs_alike) || (input == !strcmp(op, "Split") && is_among(op, first_input_alike)))
        return output_rank;
    if (input == 0 && !strcmp(op, "ParseExample"))
        return 1;
    if (is_among(op, broadcasting) && others >= 0 && others < output_rank)
        return output_rank;
    return (input == 0 && !strcmp(op, "ExpandDims")) || !strcmp(op, "Pack") ? output_rank - 1 : FX_UNKNOWN_RANK;
}
