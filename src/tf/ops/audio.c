/* Sound: WAV files, spectrograms, and mel-frequency cepstral coefficients. */
#include <math.h>

#include "ops/check.h"
#include "ops/fourier.h"
#include "ops/image.h"
#include "ops/product.h"
#include "tf/ops/families.h"

static fx_value *decode_wav(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2,
                      op_decode_wav(b, n->in[0], fx_tf_int(n, "desired_samples"), fx_tf_int(n, "desired_channels")));
}

static int64_t amount(fx_builder *b, const fx_tf_node *n, const char *name, int64_t least, int64_t most) {
    int64_t value = fx_tf_int(n, name);
    if (value < least || value > most)
        fx_build_fail(b, FX_INVALID_MODEL, "its %s must be from %lld to %lld, not %lld", name, (long long)least,
                      (long long)most, (long long)value);
    return value;
}

static fx_value *indices_below(fx_builder *b, fx_value *end) {
    return op_range(b, fx_integer(b, 0), end, fx_integer(b, 1));
}

/* first, first + step and so on, as float64. */
static fx_value *ramp(fx_builder *b, int64_t count, double first, double step) {
    fx_value *indices = op_cast(b, indices_below(b, fx_integer(b, count)), FX_FLOAT64);
    return op_add(b, op_mul(b, indices, op_like(b, indices, step)), op_like(b, indices, first));
}

/* From [samples, channels] to [channels, frames, frequencies], under a periodic Hann window. */
static fx_value *spectrogram(fx_builder *b, fx_tf_node *n) {
    const int64_t size = amount(b, n, "window_size", 2, 1 << 30);
    fx_value *window = fx_integer(b, size), *stride = fx_integer(b, amount(b, n, "stride", 1, INT32_MAX));
    fx_expect_dtype(b, n->in[0], FX_FLOAT32);
    fx_value *x = op_transpose(b, op_ensure_rank(b, n->in[0], 2), (fx_axes){2, {1, 0}});
    fx_value *frames = op_binary(b, FX_FLOOR_DIV, op_add(b, op_sub(b, op_size(b, x, 1), window), stride), stride);
    fx_value *starts = op_mul(b, indices_below(b, op_maximum(b, frames, fx_integer(b, 0))), stride);
    x = op_gather(b, x, op_add(b, op_expand_dims(b, starts, 1), indices_below(b, window)), 1, 0);

    fx_value *root = op_unary(b, FX_SIN, ramp(b, size, 0, M_PI / (double)size));
    x = op_mul(b, x, op_cast(b, op_mul(b, root, root), FX_FLOAT32));
    x = op_fourier(b, FX_FOURIER_REAL, x, -1, fx_integer(b, INT64_C(1) << (64 - __builtin_clzll((uint64_t)size - 1))));
    fx_value *real = op_cast(b, x, FX_FLOAT32), *imaginary = op_unary(b, FX_IMAGINARY, x);
    fx_value *power = op_add(b, op_mul(b, real, real), op_mul(b, imaginary, imaginary));
    return fx_tf_bool(n, "magnitude_squared") ? power : op_unary(b, FX_SQRT, power);
}

#define MEL_KNEE 700.0 /* in hertz */

/* [bins, bands]: triangles that are evenly spaced in mels. The rate may come from a file, so this is computed too. */
static fx_value *mel_weights(fx_builder *b, const fx_tf_node *n, fx_value *bins, int64_t bands) {
    const double low = fx_tf_float(n, "lower_frequency_limit"), high = fx_tf_float(n, "upper_frequency_limit");
    if (!(low >= 0 && high > low))
        fx_build_fail(b, FX_INVALID_MODEL, "its frequencies cannot go from %g to %g", low, high);
    fx_value *rate = op_cast(b, op_ensure_rank(b, n->in[1], 0), FX_FLOAT64), *one = op_like(b, rate, 1);
    fx_value *steps = op_sub(b, op_cast(b, bins, FX_FLOAT64), one);
    rate = op_checked(b, rate, op_less(b, op_like(b, rate, 0), rate), "the sample rate must be positive", n->in[1]);
    steps =
        op_checked(b, steps, op_less(b, fx_integer(b, 1), bins), "the spectrogram needs 2 or more frequencies", bins);
    fx_value *width = op_div(b, op_mul(b, rate, op_like(b, rate, 0.5)), steps);
    fx_value *bin = op_expand_dims(b, op_cast(b, indices_below(b, bins), FX_FLOAT64), 1);

    const double lowest = log1p(low / MEL_KNEE), spacing = (log1p(high / MEL_KNEE) - lowest) / (double)(bands + 1);
    fx_value *mels = op_unary(b, FX_LOG1P, op_div(b, op_mul(b, bin, width), op_like(b, rate, MEL_KNEE)));
    fx_value *position = op_div(b, op_sub(b, mels, op_like(b, rate, lowest)), op_like(b, rate, spacing));
    /* TensorFlow starts at the bin after the one nearest to the lower limit. */
    fx_value *first = op_unary(b, FX_FLOOR, op_add(b, op_div(b, op_like(b, rate, low), width), op_like(b, rate, 1.5)));
    position = op_select(b, op_less(b, bin, first), op_like(b, rate, 0), position);
    fx_value *weights = op_sub(b, one, op_unary(b, FX_ABS, op_sub(b, position, ramp(b, bands, 1, 1))));
    return op_cast(b, op_unary(b, FX_RELU, weights), FX_FLOAT32);
}

/* From squared magnitudes: the cosine transform of the logarithm of each band. */
static fx_value *cepstrum(fx_builder *b, fx_tf_node *n) {
    const int64_t bands = amount(b, n, "filterbank_channel_count", 1, INT32_MAX);
    const int64_t coefficients = amount(b, n, "dct_coefficient_count", 1, bands);
    fx_value *x = op_unary(b, FX_SQRT, op_ensure_rank(b, n->in[0], 3));
    x = op_matmul(b, x, mel_weights(b, n, op_size(b, x, 2), bands), false, false);
    x = op_unary(b, FX_LOG, op_maximum(b, x, op_like(b, x, 1e-12)));
    fx_value *angles =
        op_mul(b, op_expand_dims(b, ramp(b, bands, 0.5, 1), 1), ramp(b, coefficients, 0, M_PI / (double)bands));
    fx_value *cosines = op_mul(b, op_unary(b, FX_COS, angles), op_like(b, angles, sqrt(2 / (double)bands)));
    return op_matmul(b, x, op_cast(b, cosines, FX_FLOAT32), false, false);
}

const fx_tf_op fx_tf_audio_ops[] = {
    {"AudioSpectrogram", spectrogram, 1, .defaults = DEFAULTS(BOOL("magnitude_squared", false)), .port = "spectrogram"},
    {"DecodeWav", decode_wav, 1, .defaults = DEFAULTS(INT("desired_channels", -1), INT("desired_samples", -1)),
     .ports = PORTS({"audio"}, {"sample_rate"})},
    {"Mfcc", cepstrum, 2,
     .defaults = DEFAULTS(FLOAT("upper_frequency_limit", 4000.0), FLOAT("lower_frequency_limit", 20.0),
                          INT("filterbank_channel_count", 40), INT("dct_coefficient_count", 13))},
    {0},
};
