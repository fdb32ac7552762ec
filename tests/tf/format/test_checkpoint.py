"""Variables come out of checkpoints, however they were stored."""

import struct

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data, models
from support.harness import assert_same
from support.models import v1


def save(folder, arrays, written=None, read=None):
    """A .meta graph whose variables are split in one way, with a checkpoint in which they are split in another."""
    prefix = str(folder / "model")
    for partitioner, step in [(written, "save"), (read, "export")]:
        with models.session() as opened:
            for name, array in arrays.items():
                variable = v1.get_variable(
                    name, initializer=tf.constant(array), partitioner=partitioner, use_resource=True
                )
                tf.identity(variable, f"{name}_value")
            opened.run(v1.global_variables_initializer())
            if step == "save":
                v1.train.Saver().save(opened, prefix, write_meta_graph=False)
            else:
                v1.train.Saver().export_meta_graph(prefix + ".meta")
    return prefix


def assert_restores(prefix, arrays):
    outputs = flexor.load(prefix, outputs=[f"{name}_value" for name in arrays])()
    for name, array in arrays.items():
        assert_same(outputs[f"{name}_value"], array, 0)


def test_every_dtype(tmp_path):
    arrays = {dtype: data.values(dtype, 3, 5) for dtype in data.DTYPES}
    arrays |= {"scalar": data.floats(), "empty": data.floats(0, 3), "large": data.floats(300, 301)}
    assert_restores(save(tmp_path, arrays), arrays)


@pytest.mark.parametrize("written", [None, (3, 0), (2, 1)])
@pytest.mark.parametrize("read", [None, (3, 0), (4, 1)])
def test_slices(tmp_path, written, read):
    arrays = {"numbers": data.floats(200, 9), "long": data.floats(9000, 4)}
    partitioners = [split and v1.fixed_size_partitioner(*split) for split in (written, read)]
    assert_restores(save(tmp_path, arrays, *partitioners), arrays)


def test_shards_beside_stale_ones(tmp_path):
    arrays = {name: data.values(name, 4) for name in ["float32", "string", "int64"]}
    prefix = save(tmp_path, arrays)
    models.write(tmp_path / "model.data-00000-of-00001", "stale")
    parts = [f"{tmp_path}/part/{name}" for name in arrays]
    for part, (name, array) in zip(parts, arrays.items(), strict=True):
        tf.raw_ops.SaveV2(prefix=part, tensor_names=[name], shape_and_slices=[""], tensors=[array])
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=prefix)
    assert_restores(prefix, arrays)
    (tmp_path / "model.data-00002-of-00003").unlink()
    with pytest.raises(flexor.NotFoundError, match="model.data-00002-of-00003"):
        assert_restores(prefix, arrays)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def compress(index):
    """An index of one data block, with that block as a Snappy literal. TensorFlow has stopped writing such files."""
    size = next(size for size in range(len(index)) if masked_crc(index[: size + 1]) == index[size + 1 : size + 5])
    table = b""

    def add(block, kind=b"\0"):
        nonlocal table
        handle = varint(len(table)) + varint(len(block))
        table += block + kind + masked_crc(block + kind)
        return handle

    handle = add(varint(size) + struct.pack("<BH", 61 << 2, size - 1) + index[:size], b"\1")
    restarts = struct.pack("<II", 0, 1)
    footer = add(restarts) + add(bytes([0, 1, len(handle), 255]) + handle + restarts)
    return table + footer.ljust(40, b"\0") + index[-8:]


def test_snappy_blocks(tmp_path):
    arrays = {"a": data.floats(2), "ab": data.floats(3)}
    prefix = save(tmp_path, arrays)
    models.write(tmp_path / "model.index", compress((tmp_path / "model.index").read_bytes()))
    np.testing.assert_array_equal(tf.train.load_variable(prefix, "ab"), arrays["ab"])
    assert_restores(prefix, arrays)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"b": data.floats(2)}, "model.index' has no entry for 'a'"),
        ({"a": data.i32([1, 2])}, "model.index' holds 'a' as int32, not float32"),
        ({"a": data.floats(3)}, r"model.meta.*float32 \[2\], and cannot hold float32 \[3\]"),
    ],
)
def test_the_checkpoint_of_another_model(tmp_path, other, message):
    prefix = save(tmp_path, {"a": data.floats(2)})
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=list(other), shape_and_slices=[""], tensors=list(other.values()))
    with pytest.raises(flexor.ModelError, match=message):
        flexor.load(prefix)


def test_a_checkpoint_of_the_first_format(tmp_path):
    with models.session() as opened:
        opened.run(v1.Variable(1.0).initializer)
        prefix = v1.train.Saver(write_version=v1.train.SaverDef.V1).save(opened, str(tmp_path / "model"))
    with pytest.raises(flexor.UnsupportedError, match="V1 format.*save it again"):
        flexor.load(prefix + ".meta")
