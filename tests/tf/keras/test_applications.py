import keras
import numpy as np
import pytest

from support.data import floats, reseed
from support.harness import assert_same
from support.keras_export import cancellation_in, randomise, run_export

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["MobileNetV2", "ConvNeXtTiny", "DenseNet121"])
def test_application(name, tmp_path):
    reseed()
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(96, 96, 3), classifier_activation=None)
    randomise(model)
    images = floats(2, 96, 96, 3, low=0, high=255)
    # With random weights the input's part in the result fades, so layers all along the way are compared too.
    taps = [layer.output for layer in model.layers[10::25] if isinstance(layer.output, keras.KerasTensor)]
    ours, theirs = run_export(keras.Model(model.inputs, [*taps, model.output]), tmp_path, [images])
    for output, expected in theirs.items():
        assert np.isfinite(expected).all() and np.ptp(expected) > 0
        assert_same(ours[output], expected, 1e-4, cancellation_in(expected))
