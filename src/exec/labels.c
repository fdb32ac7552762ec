#include "exec/labels.h"

#include "ops/map/primitives.h"

/* Only the order matters. */
typedef enum { MOVE, ARITHMETIC, DIVISION, TRANSCENDENTAL } cost;

static cost cost_of(fx_function function) {
    switch (function) {
    case FX_CAST:
    case FX_SELECT:
    case FX_IMAGINARY:
    case FX_COMPLEX: return MOVE;
    case FX_NEG:
    case FX_ABS:
    case FX_SIGN:
    case FX_NOT:
    case FX_FLOOR:
    case FX_CEIL:
    case FX_ROUND:
    case FX_RELU:
    case FX_BIT_COUNT:
    case FX_ADD:
    case FX_SUB:
    case FX_MUL:
    case FX_MINIMUM:
    case FX_MAXIMUM:
    case FX_BIT_AND:
    case FX_BIT_OR:
    case FX_BIT_XOR:
    case FX_SHIFT_LEFT:
    case FX_SHIFT_RIGHT:
    case FX_EQUAL:
    case FX_NOT_EQUAL:
    case FX_LESS:
    case FX_LESS_EQUAL: return ARITHMETIC;
    case FX_SQRT:
    case FX_RSQRT:
    case FX_DIV:
    case FX_MOD:
    case FX_FLOOR_DIV:
    case FX_FLOOR_MOD: return DIVISION;
    default: return TRANSCENDENTAL;
    }
}

/* A pass that fuses maps into other work gives the node the origin of that work. */
const fx_origin *fx_heaviest_origin(const fx_node *node) {
    if (node->op != &fx_op_fused_map)
        return node->origin;
    const fx_expression *expression = node->attributes;
    const fx_term *heaviest = expression->terms;
    for (int n = 1; n < expression->length; n++)
        if (cost_of(expression->terms[n].function) >= cost_of(heaviest->function))
            heaviest = &expression->terms[n];
    return heaviest->origin ? heaviest->origin : node->origin;
}

/* The first kind that has a word of the name is the one. */
static const struct {
    const char *kind, *words;
} kinds[] = {
    {"attention", "attention keys"},
    {"products", "matmul dots"},
    {"convolutions", "convolution patches"},
    {"norms", "norm"},
    {"elementwise", "map"},
    {"reductions", "reduce softmax segment stream pool scan extreme bincount"},
    {"gathers and scatters", "gather scatter nonzero"},
    {"sorting and searching", "top search unique group order suppress"},
    {"linear algebra", "fourier lapack cholesky lu triangular"},
    {"sizes and checks", "formulas shape count range ensure checked assert outliers"},
    {"copies and layout",
     "reshape expand squeeze transpose concat split strided box pad broadcast tile bitcast pack unpack rows list"},
    {"images", "resize project"},
    {"transfers", "transfer"},
};

static bool has_word(const char *words, const char *word, size_t length) {
    for (size_t own; *words; words += own + (words[own] != 0)) {
        own = strcspn(words, " ");
        if (own == length && !strncmp(words, word, length))
            return true;
    }
    return false;
}

static bool shares_word(const char *words, const char *name) {
    for (size_t length; *name; name += length + (name[length] != 0)) {
        length = strcspn(name, "_");
        if (has_word(words, name, length))
            return true;
    }
    return false;
}

static bool has_strings(int count, fx_value *const *values) {
    for (int i = 0; i < count; i++)
        if (values[i]->dtype == FX_STRING)
            return true;
    return false;
}

const char *fx_kind_of_work(const fx_node *node) {
    const char *name = node->op->name;
    if (node->output_count &&
        (has_strings(node->input_count, node->inputs) || has_strings(node->output_count, node->outputs)))
        return "strings and decoding";
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (shares_word(kinds[i].words, name))
            return kinds[i].kind;
    return node->op->flags & FX_VIEW ? "copies and layout" : "other";
}
