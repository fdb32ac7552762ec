"""Writes the fuzzers' seeds, from the tests' own rows and models. Usage: make_seeds.py FOLDER"""

import io
import itertools
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hlo_seeds
import numpy as np
import object_seeds
import request_seeds
import server_seeds
import tensorflow as tf
import tensorflow_text
from google.protobuf import text_format
from tensorflow.core.framework.graph_debug_info_pb2 import GraphDebugInfo
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from support import models, samples, served_models, tokenisers, transformers

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 8192
LARGER = {"graph": 4, "text": 4, "tokeniser": 64, "hlo": 4, "objects": 16}
DECODED = {"Parse": "example", "DecodeWav": "wav", "DecodePng": "image", "DecodeJpeg": "image"}
DECODED |= dict.fromkeys(["DecodeGif", "DecodeBmp", "DecodeWebP"], "image")

Seeds = Iterator[tuple[str, bytes]]


def from_rows() -> Seeds:
    for op, rows in samples.rows_by_op():
        for target in [target for start, target in DECODED.items() if op.startswith(start)]:
            rows = list(rows)
            for array in itertools.chain(*map(samples.arrays_of, rows)):
                yield from ((target, item) for item in array.flat if isinstance(item, bytes))
        for index, definition in enumerate(samples.graphs_of(op, rows)):
            yield "ops", definition.SerializeToString()
            if index == 0:
                yield "graph", definition.SerializeToString()
                yield "text", text_format.MessageToString(definition, as_one_line=True).encode()


def from_models(scratch: Path) -> Seeds:
    for folder in [models.dense_v1(scratch / "v1"), models.dense_v2(scratch / "v2"), *ROOT.glob("examples/*/model")]:
        saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        meta = saved.meta_graphs[0]
        meta.meta_info_def.ClearField("stripped_op_list")
        meta.ClearField("object_graph_def")
        yield "graph", saved.SerializeToString()
        meta.ClearField("saver_def")  # The file is loaded with no checkpoint beside it.
        meta.collection_def.pop("variables", None)
        yield "graph", saved.SerializeToString()
        yield "text", text_format.MessageToString(saved, as_one_line=True).encode()


def with_weights() -> Seeds:
    """Constants that are large enough to be read apart, derived from and packed."""
    weights = np.random.default_rng(0).standard_normal((36, 32), np.float32)
    for use in [
        lambda x: x @ weights,
        lambda x: tf.matmul(tf.gather(weights, tf.argmax(x, 1)), weights, transpose_b=True),
        lambda x: x @ tf.cast(tf.constant(weights, tf.float16), tf.float32) + tf.reduce_sum(weights, 0),
        tf.function(lambda x: x @ (tf.gather(weights, tf.range(36) // 9) * weights), autograph=False),
    ]:
        traced = tf.function(use, autograph=False).get_concrete_function(tf.TensorSpec([None, 36], name="x"))
        yield from ((target, traced.graph.as_graph_def().SerializeToString()) for target in ("graph", "ops"))


def with_attention() -> Seeds:
    """A layer whose rows are packed."""

    def encode(x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        heads = transformers.split_heads(x @ transformers.weights(4, 4), 2)
        weights = tf.nn.softmax(transformers.adding(mask)(tf.matmul(heads, heads, transpose_b=True)))
        states = transformers.join_heads(weights @ heads)
        return states[:, 0] + tf.reduce_sum(states * mask[..., None], 1)

    specs = tf.TensorSpec([None, None, 4], name="x"), tf.TensorSpec([None, None], name="mask")
    traced = tf.function(encode, autograph=False).get_concrete_function(*specs)
    yield from ((target, traced.graph.as_graph_def().SerializeToString()) for target in ("graph", "ops"))


def checkpoints(scratch: Path) -> Seeds:
    words = np.array([[b"", b"a", b"word"]] * 4, object)
    for value in [models.WEIGHTS, models.WEIGHTS > 0, models.WEIGHTS.astype(np.complex128), words]:
        items = [("a", "", value), ("b", "4 3 0,2:-", value[:2]), ("b", "4 3 2,2:-", value[2:]), ("c", "", 7)]
        names, slices, tensors = map(list, zip(*items, strict=True))
        tf.raw_ops.SaveV2(prefix=str(scratch / "saved"), tensor_names=names, shape_and_slices=slices, tensors=tensors)
        index, shard = ((scratch / f"saved.{end}").read_bytes() for end in ["index", "data-00000-of-00001"])
        yield "checkpoint", struct.pack("<H", len(index)) + index + shard


def stack_traces(scratch: Path) -> Seeds:
    traced = tf.function(lambda x: tf.reshape(x, [2, -1]), [tf.TensorSpec([None])], autograph=False)
    tf.saved_model.save(tf.Module(), scratch / "traced", traced, tf.saved_model.SaveOptions(save_debug_info=True))
    yield "lines", (scratch / "traced/debug/saved_model_debug_info.pb").read_bytes()
    stack = {"file_line_cols": [{"file_index": 0, "line": 3, "code": "x + y"}]}
    yield "lines", GraphDebugInfo(files=["model.py"], traces={"add@": stack}).SerializeToString()


def arrays() -> Seeds:
    for dtype, order in itertools.product(["?", ">i2", "<f4", "c16", "g", "S3", ">U2"], "CF"):
        np.save(file := io.BytesIO(), np.array(models.WEIGHTS.astype(int), dtype, order=order))
        yield "npy", file.getvalue()


def programs() -> Seeds:
    """Any bytes are a program to fuzz/scope.c."""
    random = np.random.default_rng(0)
    return (("scope", random.integers(0, 150, 60, np.uint8).tobytes()) for _ in range(300))


def tokeniser_tables(scratch: Path) -> Seeds:
    """Most of a real table is its trie, where a change does little, so there are small ones too."""
    (rules := scratch / "rules.tsv").write_text("41\t61\n65 301\tE9\nFB01\t66 69\n")
    small = [tokenisers.encoder_table(normalization_rule_tsv=str(rules)), tokenisers.normaliser_table(False)]
    for data in [*small, *(table for table, _ in tokenisers.table_ops()), *tokenisers.ALL_TEXTS]:
        yield "tokeniser", data


def tokenise(data: tf.Tensor) -> list[Any]:
    """The bytes are taken as each kind of table, and then as a text."""
    texts, text = tf.constant(tokenisers.ALL_TEXTS[::3]), tf.strings.substr([data], 0, 200)
    normalised, changes = tensorflow_text.normalize_utf8_with_offsets_map(text)
    return [
        [use(texts, tokenisers.as_bytes(data))[0] for _, use in tokenisers.table_ops()],
        [use(text, tokenisers.as_bytes(table))[0] for table, use in tokenisers.table_ops()],
        tensorflow_text.find_source_offsets(changes, [tf.range(40, dtype=tf.int64)]),
        tensorflow_text.normalize_utf8(tensorflow_text.case_fold_utf8(normalised), "NFD"),
    ]


def parse_examples(data: tf.Tensor) -> list[Any]:
    io = tf.io
    features = {
        "age": io.FixedLenFeature([], tf.float32, 0),
        "box": io.FixedLenFeature([2, 2], tf.int64, [[0, 0], [0, 0]]),
        "ids": io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
        "name": io.RaggedFeature(tf.string),
        "words": io.VarLenFeature(tf.string),
    }
    lists = {"ids": io.FixedLenSequenceFeature([], tf.int64, allow_missing=True), "words": features["words"]}
    pair = tf.stack([data, data])
    return [io.parse_example(pair, features), io.parse_sequence_example(pair, {"age": features["age"]}, lists)]


DECODERS: dict[str, Callable[[tf.Tensor], list[Any]]] = {
    "example": parse_examples,
    "tokeniser": tokenise,
    "wav": lambda data: [tf.audio.decode_wav(data), tf.audio.decode_wav(data, 3, 10)],
    "image": lambda data: [
        tf.raw_ops.DecodeImage(contents=data, expand_animations=False),
        tf.raw_ops.DecodeImage(contents=data),
        tf.io.decode_gif(data),
        tf.io.decode_png(data, 4, tf.uint16),
        tf.io.decode_jpeg(data, 1, ratio=2),
        tf.io.decode_and_crop_jpeg(data, [1, 2, 3, 4]),
        tf.io.extract_jpeg_shape(data),
    ],
}


def write_decoder(path: Path, decode: Callable[[tf.Tensor], list[Any]]) -> None:
    with tf.Graph().as_default() as graph:
        for result in tf.nest.flatten(decode(models.v1.placeholder(tf.string, [])), expand_composites=True):
            tf.identity(result)
    models.write(path, graph.as_graph_def())


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        seeds = {*from_rows(), *from_models(Path(scratch)), *checkpoints(Path(scratch)), *arrays(), *programs()}
        seeds |= {*stack_traces(Path(scratch)), *tokeniser_tables(Path(scratch))}
        seeds |= {("objects", model) for model in object_seeds.models_with_functions(Path(scratch))}
    seeds |= {*with_weights(), *with_attention(), *(("hlo", module) for module in hlo_seeds.modules())}
    seeds |= {("json", text) for text in (b"NaN", b'{"x": [[1.5, NaN], [Infinity, -Infinity]], "s": "\\"NaN\\\\"}')}
    seeds |= {("body", body) for body in request_seeds.bodies()}
    seeds |= {("records", file) for file in request_seeds.record_files()}
    seeds |= {("blocks", b'op {\n  summary: "a: b"\n  description: <<END\n"Two"\nlines \\\nEND }\n')}
    seeds |= set(server_seeds.seeds())
    for index, (target, seed) in enumerate(sorted(seeds)):
        (folder / target).mkdir(parents=True, exist_ok=True)
        if len(seed) <= MOST_BYTES * LARGER.get(target, 1):
            (folder / target / str(index)).write_bytes(seed)
    for target, decode in DECODERS.items():
        write_decoder(folder / f"{target}.pb", decode)
    (folder / "body.pb").write_bytes(request_seeds.model())
    served_models.save_toolbox(folder / "served/1")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
