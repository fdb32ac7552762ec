/* The linear loops on elements of T. */

static void TYPED(subtract_multiple)(T *restrict row, const T *restrict other, T factor, int64_t count) {
    /* Groups of a fixed length become vector code at any level of optimisation. */
    for (; count >= 4; count -= 4, row += 4, other += 4)
        for (int i = 0; i < 4; i++)
            row[i] -= factor * other[i];
    for (int64_t i = 0; i < count; i++)
        row[i] -= factor * other[i];
}

static void TYPED(cholesky)(void *matrix, int64_t size) {
    T *a = matrix;
    bool definite = true;
    for (int64_t i = 0; definite && i < size && !fx_must_stop_at(i, (size_t)(i * i)); i++)
        for (int64_t j = 0; j <= i; j++) {
            T *row = a + i * size, *earlier = a + j * size, rest = row[j];
            for (int64_t k = 0; k < j; k++)
                rest -= row[k] * CONJUGATE(earlier[k]);
            definite = j < i || creal(rest) > 0;
            row[j] = j < i ? rest / creal(earlier[j]) : sqrt(creal(rest));
        }
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = definite ? i + 1 : 0; j < size; j++)
            a[i * size + j] = j > i ? 0 : NAN;
}

static void TYPED(swap_rows)(T *a, int64_t size, int64_t *order, int64_t first, int64_t second) {
    for (int64_t j = 0; j < size; j++) {
        T held = a[first * size + j];
        a[first * size + j] = a[second * size + j];
        a[second * size + j] = held;
    }
    int64_t place = order[first];
    order[first] = order[second];
    order[second] = place;
}

static bool TYPED(lu)(void *matrix, int64_t size, int64_t *order, void *sign_of_order) {
    T *a = matrix, *sign = sign_of_order;
    bool invertible = true;
    *sign = 1;
    for (int64_t i = 0; i < size; i++)
        order[i] = i;
    for (int64_t k = 0; k < size && !fx_must_stop_at(k, (size_t)(size * size)); k++) {
        int64_t largest = k;
        for (int64_t i = k + 1; i < size; i++)
            if (MAGNITUDE(a[i * size + k]) > MAGNITUDE(a[largest * size + k]))
                largest = i;
        if (largest != k) {
            TYPED(swap_rows)(a, size, order, k, largest);
            *sign = -*sign;
        }
        const T *pivot = a + k * size + k;
        invertible &= *pivot != 0;
        for (int64_t i = k + 1; *pivot != 0 && i < size; i++) {
            T *below = a + i * size + k;
            *below /= *pivot;
            TYPED(subtract_multiple)(below + 1, pivot + 1, *below, size - k - 1);
        }
    }
    return invertible;
}

static void TYPED(substitute)(const void *triangle, int64_t size, void *sides, int64_t width, bool lower, bool unit) {
    const T *a = triangle;
    T *x = sides;
    for (int64_t step = 0; step < size && !fx_must_stop_at(step, (size_t)(step * width)); step++) {
        int64_t i = lower ? step : size - 1 - step, first_solved = lower ? 0 : i + 1;
        for (int64_t k = first_solved; k < first_solved + step; k++)
            TYPED(subtract_multiple)(x + i * width, x + k * width, a[i * size + k], width);
        for (int64_t j = 0; !unit && j < width; j++)
            x[i * width + j] /= a[i * size + i];
    }
}

static const fx_linear_loops TYPED(loops) = {TYPED(cholesky), TYPED(lu), TYPED(substitute)};

#undef T
#undef TYPED
#undef MAGNITUDE
#undef CONJUGATE
