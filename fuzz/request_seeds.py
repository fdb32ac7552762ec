"""Seeds of request bodies and of files of records, and the model that fuzz/body.c reads bodies for."""

import gzip
import json
import struct
import zlib
from collections.abc import Iterator

import tensorflow as tf

KINDS = ["float32", "string", "bool", "float16", "bfloat16", "float64", "complex64", "complex128"]
KINDS += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
VALUES = {"string": ["a\n\u00e9", {"b64": "aGk="}], "bool": [True, False]}
LENIENT = 0x80


def model() -> bytes:
    """An input of each dtype, in the order of KINDS. Every other one has a rank."""
    with tf.Graph().as_default() as graph:
        for index, dtype in enumerate(KINDS):
            shape = None if index % 2 else [None, 2]
            tf.identity(tf.compat.v1.placeholder(dtype, shape, chr(ord("a") + index)))
    return bytes(graph.as_graph_def().SerializeToString())


def bodies() -> Iterator[bytes]:
    features = {"age": 1.5, "ids": [1, -2, True], "words": VALUES["string"], "none": []}
    cases: list[tuple[int, dict[str, object]]] = [
        (0, {"signature_name": "s", "instances": [[1e-3, float("nan")], [-float("inf"), 2**64]]}),
        (0, {"examples": [features, {}], "context": {"age": 2}}),
        (1, {"inputs": [features]}),
        (6, {"inputs": [[[1, 2], ["NaN", "-3"]]]}),
        (len(KINDS), {"instances": [{"a": [1, 2], "b": "x"}] * 2}),
        (len(KINDS), {"inputs": {"a": [], "b": [[], []], "c": None}}),
    ]
    cases += [(index, {"instances": [VALUES.get(dtype, [0, 127])] * 2}) for index, dtype in enumerate(KINDS)]
    for choice, body in cases:
        text = json.dumps(body).encode()
        yield from (bytes([choice]) + text, bytes([choice | LENIENT]) + text)
    yield from (b"\0" + pack(b'{"inputs": [1, 2]}') for pack in (zlib.compress, packed))


def packed(data: bytes) -> bytes:
    return gzip.compress(data[:9], 0, mtime=0) + gzip.compress(data[9:], mtime=0)


def record_files() -> Iterator[bytes]:
    framed = b"".join(struct.pack("<Q", len(data)) + b"FUZZ" + data + b"FUZZ" for data in (b"one", b"", b"three" * 9))
    for data in (framed, b'\xef\xbb\xbf{"x": 1}\r\n\r\n \n[2]\n3'):
        yield from (data, packed(data), zlib.compress(data))
