import numpy as np
import tensorflow as tf

from support.data import DTYPES, i32, i64, strings, values
from support.harness import Refused, Row, rows
from support.text import NO_TEXTS, TEXTS, noise


@rows("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def test_buckets(op):
    name = "string_tensor" if op == "StringToHashBucket" else "input"
    key = {"key": [-3, 2**62 + 5]} if "Strong" in op else {}
    for x, buckets in [(noise(300, 300), 2**63 - 1), (TEXTS.reshape(3, 4), 10), (NO_TEXTS, 5), (strings("a"), 1)]:
        yield Row(**{name: x}, num_buckets=buckets, **key)
    if key:
        yield Refused(input=TEXTS, num_buckets=3, key=[1])


@rows("Fingerprint")
def test_fingerprint(op):
    for dtype in DTYPES:
        yield Row(data=values(dtype, 3, 2, 5), method="farmhash64").only("dynamic")
    for x in [TEXTS, TEXTS.reshape(12, 1), NO_TEXTS, i32([1, 2]), values("int8", 2, 0)]:
        yield Row(data=x, method="farmhash64")
    yield Refused(data=i32(1), method="farmhash64")


def columns(dense_integers=True):
    indices = [i64([[0, 0], [0, 1], [2, 0], [3, 0], [3, 2]]), i64([[0, 0], [1, 0], [3, 0], [3, 1]])]
    sparse = {"indices": indices, "values": [TEXTS[5:10], i64([-1, 5, 2**40, 0])], "shapes": [i64([4, 3])] * 2}
    dense = [TEXTS[:8].reshape(4, 2), *([values("int64", 4, 1)] if dense_integers else [])]
    yield sparse | {"dense_inputs": dense}
    yield {name: parts[:1] for name, parts in sparse.items()} | {"dense_inputs": []}
    yield {"indices": [], "values": [], "shapes": [], "dense_inputs": dense}
    yield {"indices": [], "values": [], "shapes": [], "dense_inputs": [TEXTS[:0].reshape(0, 2)]}


@rows("SparseCross")
def test_cross(op):
    text = {"hashed_output": False, "num_buckets": 0, "hash_key": 0, "out_type": tf.string, "internal_type": tf.int64}
    hashed = {"hashed_output": True, "hash_key": 956888297470, "out_type": tf.int64, "internal_type": tf.int64}
    for inputs in columns():
        yield Row(**inputs, **text)
        yield Row(**inputs, **hashed, num_buckets=0)
        yield Row(**inputs, **hashed, num_buckets=100)
    yield Refused(**next(columns()) | {"dense_inputs": [TEXTS.reshape(3, 4)]}, **text)
    yield Refused(**next(columns()) | {"dense_inputs": [TEXTS[:4]]}, **text)


@rows("SparseCrossV2")
def test_cross_with_a_separator(op):
    for inputs in columns():
        yield Row(**inputs, sep=strings("&"))


@rows("SparseCrossHashed")
def test_cross_hashed(op):
    for strong, buckets in [(False, 0), (False, 17), (True, 1000)]:
        # TensorFlow crashes on a strong hash of dense integers.
        for inputs in columns(dense_integers=not strong):
            yield Row(**inputs, num_buckets=i64(buckets), strong_hash=strong, salt=i64([137, -5]))


@rows("RaggedCross")
def test_ragged_cross(op):
    mixed = next(columns())
    inputs = {
        "ragged_values": [TEXTS[:6], np.arange(5, dtype=np.int64)],
        "ragged_row_splits": [i64([0, 2, 3, 3, 6]), i64([0, 1, 2, 3, 5])],
        "sparse_indices": mixed["indices"],
        "sparse_values": mixed["values"],
        "sparse_shape": mixed["shapes"],
        "dense_inputs": mixed["dense_inputs"],
        "input_order": "DRSRDS",
        "hash_key": 77,
        "out_row_splits_type": tf.int64,
    }
    text = {"hashed_output": False, "num_buckets": 0, "out_values_type": tf.string}
    yield Row(**inputs, **text)
    for buckets in [0, 50]:
        narrow = [splits.astype(np.int32) for splits in inputs["ragged_row_splits"]]
        options = inputs | {"ragged_row_splits": narrow, "out_row_splits_type": tf.int32}
        yield Row(**options, hashed_output=True, num_buckets=buckets, out_values_type=tf.int64)
    yield Refused(**inputs | {"ragged_row_splits": [i64([0, 6]), i64([0, 1, 2, 3, 5])]}, **text)
