/* Einsum as transpositions, reshapes and one matmul for each pair of operands. */
#include <ctype.h>
#include <limits.h>

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/product.h"
#include "ops/shape.h"

/* An operand, with a label for each axis. An ellipsis's axes have the labels 1, 2, ... counted from its end. */
typedef struct {
    fx_value *value;
    char labels[FX_MAX_RANK + 1];
} term;

static int axis_of(const term *x, char label) {
    const char *found = strchr(x->labels, label);
    return found ? (int)(found - x->labels) : -1;
}

static int count_uses(int count, const term *terms, char label) {
    int uses = 0;
    for (int i = 0; i < count; i++)
        for (const char *own = terms[i].labels; *own; own++)
            uses += *own == label;
    return uses;
}

static void add_label(fx_builder *b, term *x, int label) {
    size_t length = strlen(x->labels);
    if (length == FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "it needs a rank past the limit of %d", FX_MAX_RANK);
    x->labels[length] = (char)label;
}

static bool in_ellipsis(char label) {
    return label <= FX_MAX_RANK;
}

/* Reads labels up to a comma, an arrow or the end. For an operand, *spare is raised to the width of its ellipsis; for
 * the result, it gives that width. */
static term read_term(fx_builder *b, const char **cursor, fx_value *value, int *spare) {
    const char *at = *cursor, *end = at + strcspn(at, ",-"), *dots = strstr(at, "...");
    int named = 0;
    for (const char *c = at; c < end; c++)
        named += isalpha((unsigned char)*c) != 0;
    bool has_dots = dots && dots < end;
    int width = !has_dots ? 0 : value ? fx_rank(b, value) - named : *spare;
    if (width < 0 || (!value && !has_dots && *spare))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its equation does not fit the ranks of its operands");
    term x = {value, {0}};
    for (; at < end; at += at == dots ? 3 : 1) {
        for (int label = width; at == dots && label; label--)
            add_label(b, &x, label);
        if (isalpha((unsigned char)*at))
            add_label(b, &x, *at);
        else if (at != dots && *at != ' ')
            fx_build_fail(b, FX_INVALID_MODEL, "its equation is malformed");
    }
    *spare = (int)fx_max(*spare, width);
    *cursor = end;
    if (value)
        x.value = op_ensure_rank(b, value, (int)strlen(x.labels));
    return x;
}

static fx_value *in_order(fx_builder *b, const term *x, const char *labels) {
    fx_axes order = {0};
    for (; *labels; labels++)
        order.at[order.count++] = axis_of(x, *labels);
    return op_transpose(b, x->value, order);
}

/* Keeps the diagonal of two axes that have one label, as the last axis. */
static term take_diagonal(fx_builder *b, term x, int first, int second) {
    term result = {0};
    fx_axes order = {0};
    fx_value *sizes[FX_MAX_RANK], *size = op_size(b, x.value, first);
    for (int axis = 0; x.labels[axis]; axis++)
        if (axis != first && axis != second) {
            add_label(b, &result, x.labels[axis]);
            sizes[order.count] = op_size(b, x.value, axis);
            order.at[order.count++] = axis;
        }
    int kept = (int)order.count;
    add_label(b, &result, x.labels[first]);
    sizes[kept] = op_mul(b, size, size);
    order.at[order.count++] = first;
    order.at[order.count++] = second;
    fx_value *flat = op_reshape(b, op_transpose(b, op_ensure_size(b, x.value, second, size), order), kept + 1, sizes);
    fx_value *places = op_mul(b, op_positions(b, size), op_add(b, size, fx_integer(b, 1)));
    result.value = op_gather(b, flat, places, kept, 0);
    return result;
}

/* Takes diagonals, then sums the axes that neither the other operand nor the result has. */
static term simplify(fx_builder *b, term x, const term *other, const term *result) {
    for (int axis = 0; x.labels[axis]; axis++)
        if (axis_of(&x, x.labels[axis]) < axis) {
            x = take_diagonal(b, x, axis_of(&x, x.labels[axis]), axis);
            axis = 0;
        }
    term kept = {x.value, {0}};
    fx_axes summed = {0};
    for (int axis = 0; x.labels[axis]; axis++)
        if (axis_of(other, x.labels[axis]) < 0 && axis_of(result, x.labels[axis]) < 0)
            summed.at[summed.count++] = axis;
        else
            add_label(b, &kept, x.labels[axis]);
    if (summed.count)
        kept.value = op_reduce(b, FX_SUM, x.value, summed, false);
    return kept;
}

/* x as [batch..., rows, columns], where the last two are each some of its axes merged. */
static fx_value *as_matrices(fx_builder *b, const term *x, const term *batch, const term *rows, const term *columns) {
    term order = {0};
    fx_value *sizes[FX_MAX_RANK + 2];
    int count = 0;
    for (const char *label = batch->labels; *label; label++) {
        int axis = axis_of(x, *label);
        sizes[count++] = axis < 0 ? fx_integer(b, 1) : op_size(b, x->value, axis);
        if (axis >= 0)
            add_label(b, &order, *label);
    }
    for (int side = 0; side < 2; side++) {
        fx_axes merged = {0};
        for (const char *label = (side ? columns : rows)->labels; *label; label++) {
            merged.at[merged.count++] = axis_of(x, *label);
            add_label(b, &order, *label);
        }
        sizes[count++] = op_count(b, x->value, merged, FX_INT64);
    }
    fx_value *arranged = in_order(b, x, order.labels);
    bool merges = strlen(rows->labels) != 1 || strlen(columns->labels) != 1 || count != (int)strlen(x->labels);
    return merges ? op_reshape(b, arranged, count, sizes) : arranged;
}

static term contract(fx_builder *b, term x, term y, const term *result) {
    term batch = {0}, rows = {0}, columns = {0}, inner = {0};
    for (const char *label = result->labels; *label; label++) {
        bool in_x = axis_of(&x, *label) >= 0, in_y = axis_of(&y, *label) >= 0;
        add_label(b, in_x && in_y ? &batch : in_x ? &rows : &columns, *label);
    }
    for (const char *label = x.labels; *label; label++) {
        if (axis_of(result, *label) < 0)
            add_label(b, &inner, *label);
        if (axis_of(&y, *label) >= 0 && !in_ellipsis(*label))
            y.value = op_ensure_size(b, y.value, axis_of(&y, *label), op_size(b, x.value, axis_of(&x, *label)));
    }
    /* matmul can read the second operand transposed, which saves moving it. */
    bool transposed = inner.labels[0] && axis_of(result, y.labels[strlen(y.labels) - 1]) < 0;
    fx_value *right =
        transposed ? as_matrices(b, &y, &batch, &columns, &inner) : as_matrices(b, &y, &batch, &inner, &columns);
    term product = batch;
    product.value = op_matmul(b, as_matrices(b, &x, &batch, &rows, &inner), right, false, transposed);

    fx_value *sizes[FX_MAX_RANK];
    for (const char *label = rows.labels; *label; label++)
        add_label(b, &product, *label);
    for (const char *label = columns.labels; *label; label++)
        add_label(b, &product, *label);
    int count = (int)strlen(product.labels);
    for (int axis = 0; axis < count; axis++) {
        char label = product.labels[axis];
        const term *source = axis_of(&batch, label) >= 0 ? &product : axis_of(&rows, label) >= 0 ? &x : &y;
        sizes[axis] = op_size(b, source->value, axis_of(source, label));
    }
    if (strlen(rows.labels) != 1 || strlen(columns.labels) != 1)
        product.value = op_reshape(b, product.value, count, sizes);
    return product;
}

/* Gives x the result's labels. One that the result has twice lies on a diagonal, with zeros elsewhere. */
static fx_value *spread_to(fx_builder *b, term x, const term *result) {
    term wanted = {0};
    for (int axis = 0; result->labels[axis]; axis++) {
        char label = result->labels[axis];
        if (axis_of(result, label) < axis) {
            int own = axis_of(&x, label), rank = (int)strlen(x.labels);
            fx_value *places = op_positions(b, op_size(b, x.value, own)), *across = places;
            for (int i = own; i < rank; i++)
                across = op_expand_dims(b, across, -1);
            x.value = op_select(b, op_equal(b, across, places), op_expand_dims(b, x.value, -1), op_like(b, x.value, 0));
            label = (char)(FX_MAX_RANK + 1 + axis); /* neither a letter nor of an ellipsis */
            add_label(b, &x, label);
        }
        add_label(b, &wanted, label);
    }
    return in_order(b, &x, wanted.labels);
}

/* Reads what follows the arrow. */
static term read_result(fx_builder *b, const char *equation, int spare, int count, const term *terms) {
    term result = read_term(b, &equation, NULL, &spare);
    if (*equation)
        fx_build_fail(b, FX_INVALID_MODEL, "its equation goes on past the result");
    for (const char *label = result.labels; *label; label++)
        if (!count_uses(count, terms, *label))
            fx_build_fail(b, FX_INVALID_MODEL, "its result has the label '%c', which no operand has", *label);
    return result;
}

fx_value *op_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands) {
    term terms[2] = {0}, distinct = {0};
    int spare = 0;
    for (int i = 0; i < count && i < 2; i++) {
        const char *separator = i + 1 < count ? "," : "->";
        terms[i] = read_term(b, &equation, operands[i], &spare);
        if (count > 2 || strncmp(equation, separator, strlen(separator)) != 0)
            fx_build_fail(b, FX_INVALID_MODEL, "its equation is not one of %d operands", count);
        equation += strlen(separator);
    }
    term result = read_result(b, equation, spare, 2, terms);
    for (const char *label = result.labels; *label; label++)
        if (axis_of(&distinct, *label) < 0)
            add_label(b, &distinct, *label);
    term x = simplify(b, terms[0], &terms[1], &result);
    if (count == 2)
        x = contract(b, x, simplify(b, terms[1], &terms[0], &result), &distinct);
    return spread_to(b, x, &result);
}

/* ---- NumPy's form ---- */

/* NumPy's limit too. It bounds the search for an order. */
enum { MOST_OPERANDS = 64 };

/* The ellipsis, and then the labels that appear once, in the order of their codes. */
static term implicit_result(fx_builder *b, int spare, int count, const term *terms) {
    term result = {0};
    for (int label = spare; label; label--)
        add_label(b, &result, label);
    for (int label = 'A'; label <= 'z'; label++)
        if (count_uses(count, terms, (char)label) == 1)
            add_label(b, &result, label);
    return result;
}

/* The labels of two terms that the result or a third term has, with the result's first. `uses` has each label's number
 * of appearances in the terms and the result. Returns how many there are, which may be more than `kept` can hold. */
static int outliving(const term *x, const term *y, const term *result, const int *uses, term *kept) {
    const term *sources[] = {result, x, y};
    int count = 0;
    *kept = (term){0};
    for (size_t source = 0; source < FX_COUNT(sources); source++)
        for (const char *label = sources[source]->labels; *label; label++) {
            int own = count_uses(1, x, *label) + count_uses(1, y, *label);
            if (own && own < uses[(unsigned char)*label] && axis_of(kept, *label) < 0 && count++ < FX_MAX_RANK)
                kept->labels[count - 1] = *label;
        }
    return count;
}

/* Repeats each axis of size 1 to the size that the other term has for its label. */
static term broadcast_like(fx_builder *b, term x, const term *other) {
    fx_value *sizes[FX_MAX_RANK];
    bool may_grow = false;
    for (int axis = 0; x.labels[axis]; axis++) {
        int match = axis_of(other, x.labels[axis]);
        fx_dim size = x.value->shape.dims[axis];
        sizes[axis] = op_size(b, x.value, axis);
        if (match < 0 || size == other->value->shape.dims[match] || fx_dim_is_equal(size, 1) == FX_NO)
            continue;
        may_grow = true;
        sizes[axis] =
            op_select(b, op_equal(b, sizes[axis], fx_integer(b, 1)), op_size(b, other->value, match), sizes[axis]);
    }
    if (may_grow)
        x.value = op_broadcast(b, x.value, op_stack(b, 0, (int)strlen(x.labels), sizes));
    return x;
}

/* x with an axis for each of these labels, which has size 1 where x lacks it. */
static fx_value *aligned(fx_builder *b, const term *x, const term *all) {
    term own = {0};
    for (const char *label = all->labels; *label; label++)
        if (axis_of(x, *label) >= 0)
            add_label(b, &own, *label);
    fx_value *value = in_order(b, x, own.labels);
    for (int axis = 0; all->labels[axis]; axis++)
        value = axis_of(x, all->labels[axis]) < 0 ? op_expand_dims(b, value, axis) : value;
    return value;
}

/* Where matmul would have nothing to sum, or only vectors, an elementwise product is faster. */
static term combine(fx_builder *b, term x, term y, const term *kept) {
    x = simplify(b, x, &y, kept);
    y = simplify(b, y, &x, kept);
    bool sums = false, alike = strlen(x.labels) == strlen(y.labels);
    for (const char *label = x.labels; *label; label++) {
        sums |= axis_of(kept, *label) < 0;
        alike &= axis_of(&y, *label) >= 0;
    }
    if (sums && !alike)
        return contract(b, broadcast_like(b, x, &y), broadcast_like(b, y, &x), kept);
    term product = sums ? x : *kept;
    product.value = op_mul(b, aligned(b, &x, &product), aligned(b, &y, &product));
    return simplify(b, product, kept, kept);
}

/* Replaces two terms by their product. Sizes may not be known, so it takes the first pair whose product has the fewest
 * axes. */
static void combine_best_pair(fx_builder *b, int count, term *terms, const term *result) {
    int uses[UCHAR_MAX + 1] = {0}, fewest = INT_MAX, first = 0, second = 1;
    for (int i = 0; i <= count; i++)
        for (const char *label = (i < count ? &terms[i] : result)->labels; *label; label++)
            uses[(unsigned char)*label]++;
    term kept;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            int axes = outliving(&terms[i], &terms[j], result, uses, &kept);
            if (axes < fewest) {
                fewest = axes;
                first = i;
                second = j;
            }
        }
    if (outliving(&terms[first], &terms[second], result, uses, &kept) > FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "it needs a rank past the limit of %d", FX_MAX_RANK);
    terms[first] = combine(b, terms[first], terms[second], &kept);
    memmove(&terms[second], &terms[second + 1], (size_t)(count - second - 1) * sizeof *terms);
}

fx_value *op_numpy_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands) {
    const fx_dtype dtype = operands[0]->dtype;
    if (!fx_is_numeric(dtype))
        fx_refuse_dtype(b, dtype);
    if (count > MOST_OPERANDS)
        fx_build_fail(b, FX_UNSUPPORTED, "it has %d operands, and takes at most %d", count, MOST_OPERANDS);
    term *terms = FX_NEW(b->arena, term, count);
    int spare = 0;
    for (int i = 0; i < count; i++) {
        /* A sum of products of booleans is true where it is not 0. */
        fx_value *wide = op_cast(b, operands[i], dtype == FX_BOOL ? FX_FLOAT32 : fx_compute_dtype(dtype));
        terms[i] = read_term(b, &equation, wide, &spare);
        if ((*equation == ',') != (i + 1 < count))
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its equation is not one of %d operands", count);
        equation += *equation == ',';
    }
    if (*equation && equation[1] != '>')
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its equation is malformed");
    term result =
        *equation ? read_result(b, equation + 2, spare, count, terms) : implicit_result(b, spare, count, terms);
    for (const char *label = result.labels; *label; label++)
        if (count_uses(1, &result, *label) > 1)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its result has the label '%c' twice", *label);
    for (; count > 1; count--)
        combine_best_pair(b, count, terms, &result);
    return op_cast(b, spread_to(b, simplify(b, terms[0], &result, &result), &result), dtype);
}
