"""Each built-in layer is exported with an open batch size, and must give what TensorFlow does."""

import inspect

import keras
import numpy as np
import pytest
from keras import layers

from support.data import floats, reseed, strings, values
from support.harness import assert_same
from support.keras_export import cancellation_in, randomise, run_export

pytestmark = pytest.mark.slow

reseed()
VECTORS, OTHERS = floats(3, 6), floats(3, 6)
SEQUENCES, LONGER = floats(3, 6, 4), floats(3, 7, 4)
IMAGES = floats(3, 8, 12, 3, low=0, high=255)
SPATIAL = {1: SEQUENCES, 2: floats(3, 7, 8, 4), 3: floats(2, 4, 5, 6, 2)}
IDS = values("int64", 3, 5, low=0, high=6)
WORDS = strings([["a", "b"], ["nothing", "c"], ["", "a"]])
TEXTS = strings([["The cat, the HAT!"], ["a dog"], [""]])
SOUND = floats(2, 300)

# Base classes, and wrappers around code that is not Keras's.
NOT_EXPORTED = {"Layer", "InputLayer", "Wrapper", "FlaxLayer", "JaxLayer", "TorchModuleWrapper", "TFSMLayer"}

CASES = []


def case(name, inputs, *arguments, use=None, tolerance=1e-4, **options):
    """`use(layer, *inputs)` calls a layer that needs more than its inputs. A function among the arguments is called."""

    def build(*given):
        made = [argument() if inspect.isfunction(argument) else argument for argument in arguments]
        layer = getattr(layers, name)(*made, **options)
        return use(layer, *given) if use else layer(list(given) if len(given) > 1 else given[0])

    CASES.append(pytest.param(build, inputs if isinstance(inputs, list) else [inputs], tolerance, id=name))


def adapted(samples):
    def use(layer, x):
        layer.adapt(samples)
        return layer(x)

    return use


def in_training_too(layer, x):
    """Only the shape of the output called "random" is compared."""
    return {"inference": layer(x, training=False), "random": layer(x, training=True)}


def with_few_bins(layer, x):
    """Keras unrolls a histogram, and takes minutes to trace the usual 256 bins."""
    layer.equalization.bins = 4
    return in_training_too(layer, x)


def in_a_loop(cell, x):
    return layers.RNN(cell, return_sequences=True)(x)


def after_masking(layer, x):
    return layer(layers.Embedding(6, 4, mask_zero=True)(x))


for name in ["ActivityRegularization", "ELU", "Identity", "LeakyReLU", "PReLU", "Softmax", "Flatten", "Masking"]:
    case(name, SEQUENCES)
for name in ["BatchNormalization", "LayerNormalization", "RMSNormalization", "UnitNormalization"]:
    case(name, SPATIAL[2])
for name in ["Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract"]:
    case(name, [VECTORS, OTHERS])
ACTIVATIONS = {function.__name__ for function in vars(keras.activations).values() if inspect.isfunction(function)}
case(
    "Activation",
    VECTORS,
    "linear",
    use=lambda layer, x: {
        name: layers.Activation(name)(layer(x))
        for name in sorted(ACTIVATIONS - {"get", "serialize", "deserialize", "threshold"})
    },
)
case("BatchNormalization", SPATIAL[2], use=lambda layer, x: layer(x, training=True))
case("Dense", SEQUENCES, 5, activation="gelu")
case("Dot", [SEQUENCES, LONGER], 2, normalize=True)
case("EinsumDense", SEQUENCES, "abc,cde->abde", (6, 2, 3), bias_axes="de")
case("Embedding", IDS, 6, 4)
case("GroupNormalization", SPATIAL[2], 2)
case("Lambda", VECTORS, lambda: keras.ops.square)
case("Permute", SEQUENCES, (2, 1))
case("ReLU", VECTORS, max_value=3, negative_slope=0.1, threshold=0.5)
case("RepeatVector", VECTORS, 3)
case("Reshape", SEQUENCES, (-1, 3))
case("ReversibleEmbedding", IDS, 6, 4, use=lambda layer, x: layer(layer(x), reverse=True))
case("SpectralNormalization", VECTORS, lambda: layers.Dense(3))
case("TernaryDense", VECTORS, 4)
case("TimeDistributed", SEQUENCES, lambda: layers.Dense(3))

for rank, x in SPATIAL.items():
    case(f"Conv{rank}D", x, 4, 3, padding="same", strides=2)
    case(f"Conv{rank}D", x, 4, 2, dilation_rate=2, padding="causal" if rank == 1 else "valid")
    case(f"Conv{rank}DTranspose", x, 3, 3, strides=2, padding="same")
    case(f"ConvLSTM{rank}D", np.stack([x, -x, x], 1), 2, 2, padding="same")
    case(f"SpatialDropout{rank}D", x, 0.5, use=in_training_too)
    for name in ["Cropping", "ZeroPadding"]:
        case(f"{name}{rank}D", x, 1)
    case(f"UpSampling{rank}D", x, 2)
    for kind in ["Average", "Max"]:
        case(f"{kind}Pooling{rank}D", x, 3, strides=2, padding="same")
        case(f"Global{kind}Pooling{rank}D", x)
        case(f"Adaptive{kind}Pooling{rank}D", x, 3)
    if rank < 3:
        case(f"DepthwiseConv{rank}D", x, 3, depth_multiplier=2)
        case(f"SeparableConv{rank}D", x, 5, 2, dilation_rate=2)
case("Conv2D", SPATIAL[2], 6, 2, groups=2)
case("UpSampling2D", SPATIAL[2], (2, 3), interpolation="bilinear")

for name in ["GRU", "LSTM", "SimpleRNN"]:
    case(name, SEQUENCES, 5, return_sequences=True, return_state=True)
    case(name, IDS, 5, go_backwards=True, use=after_masking)
    case(f"{name}Cell", SEQUENCES, 3, use=in_a_loop)
case("Bidirectional", IDS, lambda: layers.LSTM(3, return_sequences=True), use=after_masking)
case("RNN", SEQUENCES, lambda: layers.GRUCell(3), unroll=True)
case("StackedRNNCells", SEQUENCES, lambda: [layers.LSTMCell(3), layers.GRUCell(2)], use=in_a_loop)

case("AdditiveAttention", [SEQUENCES, LONGER])
case("Attention", [SEQUENCES, LONGER], use_scale=True)
case("GroupedQueryAttention", [SEQUENCES, LONGER], 3, 4, 2, use=lambda layer, *given: layer(*given))
case("MultiHeadAttention", SEQUENCES, 2, 3, use=lambda layer, x: layer(x, x, use_causal_mask=True))

for mode in ["multi_hot", "one_hot", "count"]:
    case("CategoryEncoding", IDS, 6, output_mode=mode)
    case("IntegerLookup", IDS, vocabulary=[4, 2, 1], num_oov_indices=2, output_mode=mode)
case("Discretization", VECTORS, [-1.0, 0.0, 2.5])
case("HashedCrossing", [IDS[:, :1], WORDS[:, :1]], 7)
case("Hashing", WORDS, 5, salt=3, mask_value="")
case("Hashing", IDS, 5)
case("Normalization", VECTORS, use=adapted(OTHERS))
case("StringLookup", WORDS, vocabulary=["a", "b", "c"], num_oov_indices=2)
case("StringLookup", IDS, vocabulary=["a", "b", "c"], invert=True)
case("TextVectorization", TEXTS, output_sequence_length=5, use=adapted(TEXTS[:1]))
case("TextVectorization", TEXTS, output_mode="tf_idf", ngrams=2, use=adapted(TEXTS))
case("TextVectorization", TEXTS, split="character", use=adapted(TEXTS))
case("MelSpectrogram", SOUND, fft_length=64, sequence_stride=16, num_mel_bins=8, tolerance=1e-3)
case("STFTSpectrogram", SOUND[..., None], frame_length=32, tolerance=1e-3)

for method in ["bilinear", "nearest", "bicubic", "lanczos3"]:
    case("Resizing", IMAGES, 5, 14, interpolation=method, antialias=method == "bicubic")
case("Resizing", IMAGES, 6, 6, crop_to_aspect_ratio=True)
case("Resizing", IMAGES, 6, 6, pad_to_aspect_ratio=True)
case("CenterCrop", IMAGES, 4, 5)
case("Rescaling", IMAGES, 1 / 255, offset=-1)
case("Pipeline", IMAGES, lambda: [layers.Rescaling(0.5), layers.CenterCrop(9, 9)])
case("ContrastLimitedAdaptiveHistogramEqualization", IMAGES, tile_grid_size=(2, 2))
case(
    "MaxNumBoundingBoxes",
    [IMAGES, floats(3, 5, 4), IDS],
    7,
    bounding_box_format="xyxy",
    use=lambda layer, x, boxes, labels: keras.tree.flatten(
        layer({"images": x, "bounding_boxes": {"boxes": boxes, "labels": labels}})
    ),
)
case("AutoContrast", IMAGES)
# On its own it returns its symbolic input, which Keras takes for a cycle.
case("Equalization", IMAGES, bins=4, use=lambda layer, x: layers.Lambda(layer, output_shape=x.shape[1:])(x))

for name in ["AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise"]:
    case(name, VECTORS, 0.3, use=in_training_too)
for name in ["CutMix", "MixUp", "Mosaic", "Solarization"]:
    case(name, IMAGES, use=in_training_too)
for kind in ["ElasticTransform", "Erasing", "Flip", "GaussianBlur", "Grayscale", "Invert", "Perspective"]:
    case(f"Random{kind}", IMAGES, use=in_training_too)
for kind in [
    "Brightness",
    "ColorDegeneration",
    "Contrast",
    "Hue",
    "Rotation",
    "Saturation",
    "Sharpness",
    "Shear",
    "Zoom",
]:
    case(f"Random{kind}", IMAGES, 0.3, use=in_training_too)
case("RandomColorJitter", IMAGES, brightness_factor=0.2, saturation_factor=0.2, hue_factor=0.2, use=in_training_too)
case("AugMix", IMAGES, num_chains=1, chain_depth=1, use=with_few_bins)
case("RandAugment", IMAGES, num_ops=1, use=with_few_bins)
case("RandomCrop", IMAGES, 4, 5, use=in_training_too)
case("RandomPosterization", IMAGES, 3, use=in_training_too)
case("RandomTranslation", IMAGES, 0.2, 0.3, use=in_training_too)


def test_every_layer_has_a_case():
    built_in = {
        item.__name__ for item in vars(layers).values() if inspect.isclass(item) and issubclass(item, layers.Layer)
    }
    assert built_in - NOT_EXPORTED == {item.id for item in CASES}


@pytest.mark.parametrize(("build", "arrays", "tolerance"), CASES)
def test_layer(build, arrays, tolerance, tmp_path):
    reseed()
    keras.utils.set_random_seed(0)
    inputs = [keras.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name) for x in arrays]
    model = keras.Model(inputs if len(inputs) > 1 else inputs[0], build(*inputs))
    randomise(model)
    ours, theirs = run_export(model, tmp_path, arrays)
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        if name == "random":
            assert (ours[name].shape, np.isfinite(ours[name]).all()) == (expected.shape, np.isfinite(expected).all())
        else:
            assert_same(ours[name], expected, tolerance, cancellation_in(expected))
