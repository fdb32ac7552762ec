"""TensorFlow Serving's request bodies, base64, features and the bytes of files, as the command's inputs."""

import base64
import gzip
import json

import numpy as np
import pytest
import tensorflow as tf

from support.command import BUILD, execute, json_of, output_of, refusal_of
from support.tracing import save_traced

STRINGS = tf.TensorSpec([None], tf.string)
FEATURES = {"age": tf.io.FixedLenFeature([], tf.float32, -1), "ids": tf.io.VarLenFeature(tf.int64)}


def total(examples):
    parsed = tf.io.parse_example(examples, FEATURES)
    return parsed["age"] + tf.cast(tf.reduce_sum(tf.sparse.to_dense(parsed["ids"]), 1), tf.float32)


class Served(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.int32)])
    def weigh(self, x, n):
        return {"y": tf.reduce_sum(x, 1) * tf.cast(n, tf.float32)}

    @tf.function(input_signature=[STRINGS])
    def regress(self, inputs):
        return {"y": total(inputs)}

    @tf.function(input_signature=[STRINGS, tf.TensorSpec([])])
    def scaled(self, examples, scale):
        return {"y": total(examples) * scale}

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def single(self, example):
        return {"y": total(tf.reshape(example, [1]))}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("served"), Served()
    others = {name: getattr(root, name) for name in ("regress", "scaled", "single")}
    tf.saved_model.save(root, folder, {"serving_default": root.weigh, **others})
    return folder


@pytest.fixture
def echo(tmp_path):
    def save(dtype, shape=None, name="x"):
        return save_traced(tmp_path, lambda x: x, **{name: (dtype, shape)})

    return save


def send(model, body, *flags, status=0):
    text = body if isinstance(body, str) else json.dumps(body)
    done = execute(BUILD / "flexor", "run", model, "--inputs", "-", "--json", *flags, input=text, status=status)
    return done.stderr if status else json.loads(done.stdout)["outputs"][0]["values"]


def values_of(*arguments):
    return json_of("run", *arguments)["outputs"][0]["values"]


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def bytes_through(model, folder, *flags):
    """Of a model that gives back its strings in base64."""
    output_of("run", model, *flags, "--out", folder / "out.npy")
    texts = np.load(folder / "out.npy")
    return np.vectorize(base64.urlsafe_b64decode, "O")(texts).tolist()


@pytest.fixture
def encoder(tmp_path):
    return lambda shape: save_traced(tmp_path, lambda x: tf.io.encode_base64(x, pad=True), x=("string", shape))


@pytest.mark.parametrize(
    "body",
    [
        {"instances": [{"x": [1, 2], "n": 2}, {"n": 3, "x": [0.5, 0.5]}]},
        {"inputs": {"x": [[1, 2], [0.5, 0.5]], "n": [2, 3]}},
        {"inputs": {"x": [[1, 2], [0.5, 0.5]], "n": [2, 3], "id": None}, "signature_name": "", "trace": [[1], 2]},
        {"signature_name": "regress", "examples": [{"age": 1.0, "ids": [2, 3]}, {"ids": 4}]},
        {"signature_name": "regress", "examples": [{"ids": 4}, {"age": 3.0}], "context": {"age": 2.0}},
        {"signature_name": "regress", "inputs": [{"age": 6.0}, {"age": 3.0, "ids": []}]},
    ],
)
def test_each_form_of_body_gives_the_inputs(served, body):
    assert send(served, body) == [6, 3]


def test_flags_override_a_body(served, tmp_path):
    body = {"signature_name": "absent", "instances": [{"x": [1, 2], "n": 2}]}
    assert send(served, body, "--signature", "serving_default", "--input", "n=[5]") == [15]
    assert send(served, {"examples": [{"age": 2.0}]}, "--signature", "scaled", "--input", "scale=4") == [8]
    (path := tmp_path / "body.json.gz").write_bytes(gzip.compress(b'{"signature_name": "regress", "examples": [{}]}'))
    assert values_of(served, "--inputs", path) == [-1]
    assert output_of("show", served, "--inputs", path).startswith("signature regress\n")


def test_a_body_serves_for_a_function(served):
    assert send(served, {"instances": [{"x": [1, 2], "n": 2}]}, "--signature", "weigh") == [6]


@pytest.mark.parametrize("name", ["inputs", "instances", "examples"])
def test_an_input_may_have_the_name_of_a_body_key(echo, name):
    model = echo("int32", name=name)
    assert send(model, {name: []}) == []
    assert send(model, {name: 3}) == 3
    assert send(model, {"inputs": {name: [3]}}) == send(model, {"instances": [{name: 3}]}) == [3]
    assert "no input 'mask'" in send(model, {name: [3], "mask": [1]}, status=1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"instances": [{"x": [1, 2], "n": 1}, {"x": [1], "n": 1}]}, "instances[1]: the lists given for the input 'x'"),
        ({"instances": [{"x": [1, 2], "n": 1}, {"x": [1, 2]}]}, "instances[1] lacks the input 'n'"),
        ({"instances": [{"x": [1, None], "n": 1}]}, "'x' takes numbers, not null, the element at [1]"),
        ({"instances": [{"x": [1, 2], "n": 2**31}]}, "instances[0]: the input 'n' must be int32"),
        ({"instances": [{"x": [1, 2], "n": 1, "m" * 999: 1}]}, "m...'. Its inputs are: n, x"),
        ('{"instances": [{"n": 1, "n": 2}]}', "the input 'n' is given twice"),
        ({"instances": [[1, 2]]}, "must give the inputs by name. They are: n, x"),
        ({"inputs": {"x": [[1, 2]], "m": [1]}}, "no input 'm'"),
        ({"instances": []}, '"instances" is empty'),
        ({"instances": [1], "inputs": [1]}, "has both"),
        ({"instances": [1], "signature_name": 3}, "must be a string, not 3"),
        ({"examples": [{}]}, "give any others with --input"),
        ({"signature_name": "regress", "examples": [{}, {"a": [1, "b"]}]}, "examples[1]: the feature 'a' mixes"),
        ({"signature_name": "regress", "examples": [{"a": [[1]]}]}, "a flat list of them, and has a list"),
        ({"signature_name": "regress", "examples": [{"a": 2**63}]}, "which int64 cannot hold"),
        ({"signature_name": "regress", "examples": [3]}, "examples[0] must be an object of features"),
        ({"signature_name": "regress", "inputs": [{"b64": "a"}]}, 'has a "b64" that is not base64'),
        ({"signature_name": "regress", "inputs": [{"b64": "YQ==YQ=="}]}, 'has a "b64" that is not base64'),
        ('{"inputs": ' + "[" * 99999, "nest more than 64 deep"),
        ('{"n": [1]}\n{"n": [2]}\n', "line 2: more follows the value. For JSON Lines, use --records"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_wrong_body_is_explained(served, body, message):
    assert message in send(served, body, status=1)


def test_json_in_another_encoding_is_refused(echo, tmp_path):
    (tmp_path / "x.json").write_bytes('["\\n",\n"é"]'.encode("latin-1"))
    assert "line 2: a byte is not UTF-8" in refusal_of("run", echo("string"), "--input", f"x={tmp_path}/x.json")


@pytest.mark.parametrize("dtype", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_an_integer_must_fit(echo, dtype):
    model, limits = echo(dtype), np.iinfo(dtype)
    assert [int(value) for value in send(model, {"instances": [limits.min, limits.max]})] == [limits.min, limits.max]
    for beyond in (limits.min - 1, limits.max + 1):
        assert f"{dtype} cannot hold" in send(model, {"instances": [beyond]}, status=1)


def test_decimals_are_read_exactly(echo):
    texts = ["0.1", "5e-324", "2.4703282292062327e-324", "1e-999", "-0.0", "1" + "0" * 30, "9007199254740993.0"]
    texts += map(repr, np.random.default_rng(0).integers(0, 0x7FF << 52, 500).view("float64").tolist())
    model = echo("float64")
    assert send(model, f'{{"inputs": [{", ".join(texts)}]}}') == list(map(float, texts))
    assert send(model, '{"inputs": [1e999, -1e99999999999, -Inf]}') == ["Infinity", "-Infinity", "-Infinity"]


def test_base64_may_lack_its_padding(encoder, tmp_path):
    data = [bytes(range(255, 255 - size, -1)) for size in (0, 1, 2, 3, 4, 200)]
    model = encoder([None])
    for encode in (base64.b64encode, base64.encodebytes, lambda one: base64.urlsafe_b64encode(one).rstrip(b"=")):
        given = json.dumps([{"b64": encode(one).decode()} for one in data])
        assert bytes_through(model, tmp_path, "--input", f"x={given}") == data


def test_an_object_is_text_unless_it_is_base64_or_is_parsed(echo, served, tmp_path):
    model = echo("string", [])
    assert values_of(model, "--input", f"x={json.dumps(b64(b'abc'))}") == "abc"
    assert values_of(model, "--input", 'x={"age": 1.5}') == '{"age": 1.5}'
    assert values_of(served, "--signature", "single", "--input", 'example={"age": 1.5}') == [1.5]


def test_features_become_the_example_that_tensorflow_builds(encoder, tmp_path):
    long = "é" * 9000
    given = {"i": [-(2**63), 2**63 - 1, True], "f": [1, 0.5], "one": 2.5, "s": [long, b64(b"\xff\0"), ""], "none": []}
    expected = {
        "i": {"int64_list": {"value": [-(2**63), 2**63 - 1, 1]}},
        "f": {"float_list": {"value": [1, 0.5]}},
        "one": {"float_list": {"value": [2.5]}},
        "s": {"bytes_list": {"value": [long.encode(), b"\xff\0", b""]}},
        "none": {},
    }
    full, empty = bytes_through(encoder([None]), tmp_path, "--input", f"x={json.dumps([given, {}])}")
    assert tf.train.Example.FromString(full) == tf.train.Example(features={"feature": expected})
    assert empty == b""


@pytest.mark.parametrize(
    ("shape", "count", "expected"),
    [([], 1, ()), (None, 1, ()), (None, 2, (2,)), ([None], 1, (1,)), ([None, 1], 2, (2, 1)), ([1, None], 2, (1, 2))],
)
def test_files_take_the_shape_of_their_input(encoder, tmp_path, shape, count, expected):
    contents, flags = [b"\x89PNG\r\n\0", b"{}"][:count], []
    for index, data in enumerate(contents):
        (tmp_path / f"{index}=.json").write_bytes(data)
        flags += ["--bytes", f"x={tmp_path}/{index}=.json"]
    assert bytes_through(encoder(shape), tmp_path, *flags) == np.array(contents, object).reshape(expected).tolist()


def test_files_must_suit_their_input(echo, served, tmp_path):
    (path := tmp_path / "a.bin").write_bytes(b"")
    given = ["--bytes", f"x={path}"]
    assert "only an input of strings takes bytes" in refusal_of("run", echo("uint8"), *given)
    assert "is a single string, and is given 2" in refusal_of("run", echo("string", []), *given, *given)
    assert "would overwrite the input" in refusal_of("run", echo("string"), *given, "--out", path, status=2)
    assert "cannot read 'absent'" in refusal_of("run", echo("string"), "--bytes", "x=absent")
    assert values_of(served, "--signature", "regress.trace_0", "--bytes", f"inputs={path}") == [-1]


def test_a_row_of_one_value_may_be_just_that_value(tmp_path):
    halve = tf.function(lambda x: {"y": x / 2}, [tf.TensorSpec([None, 1], name="x")], autograph=False)
    tf.saved_model.save(tf.Module(), tmp_path / "model", halve)
    (tmp_path / "body.json").write_text('{"instances": [1, 2]}')
    (tmp_path / "rows.jsonl").write_text('1\n{"x": 2}\n[3]\n')
    assert json_of("run", tmp_path / "model", "--inputs", tmp_path / "body.json")["outputs"][0]["values"] == [
        [0.5],
        [1],
    ]
    lines = output_of("run", tmp_path / "model", "--inputs", tmp_path / "rows.jsonl").splitlines()
    assert [json.loads(line)["y"] for line in lines] == [[0.5], [1], [1.5]]
