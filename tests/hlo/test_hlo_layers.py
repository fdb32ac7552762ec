"""The norms and activations that JAX writes out are found again in its exports."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support.command import json_of
from support.data import floats
from support.stablehlo import SUMS, assert_gives, export, graph_of, load_export

GAIN = np.linspace(0.5, 2, 12, dtype="float32")

LAYERS = {
    "exact gelu": ("map", lambda x: jax.nn.gelu(x, approximate=False)),
    "gelu by tanh": ("map", jax.nn.gelu),
    "silu": ("map", jax.nn.silu),
    "standardize": ("layer_norm", lambda x: jax.nn.standardize(x) * GAIN + 1),
    "variance": ("layer_norm", lambda x: (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5)),
    "rms": ("rms_norm", lambda x: x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6) * (1 + GAIN)),
}


@pytest.mark.parametrize("shape", [None, "b, t, _"])
@pytest.mark.parametrize("name", LAYERS)
def test_each_is_one_step(tmp_path, monkeypatch, name, shape):
    (step, layer), x = LAYERS[name], floats(2, 3, 12)
    exported = export(layer, [x], [shape])
    assert_gives(load_export(exported), [x], [jax.jit(layer)(x)], cancellation=SUMS)
    graph = graph_of(exported.mlir_module_serialized, exported.in_avals, ["float32"])
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    monkeypatch.setenv("FLEXOR_SKIP_PASSES", "fusion")
    profile = json_of("bench", tmp_path / "graph.pb", "--output", "y0", "--profile", "--runs", "1")["profile"]
    assert [node["step"] for node in profile if node["step"] not in ("formulas", "assert")] == [step]
