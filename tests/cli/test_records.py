"""Scoring files of JSON Lines and TFRecords."""

import base64
import gzip
import json
import os
import pty
import subprocess

import numpy as np
import pytest
import tensorflow as tf

from support.command import BUILD, execute, output_of, refusal_of
from support.tracing import save_traced

NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


class Scorer(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)])
    def rows(self, x, k):
        return {"sum": tf.reduce_sum(x, 1), "picked": tf.gather([10, 20, 30], k)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def parse(self, examples):
        features = {"age": tf.io.FixedLenFeature([], tf.int64), "name": tf.io.FixedLenFeature([], tf.string, "")}
        parsed = tf.io.parse_example(examples, features)
        return {"twice": 2 * parsed["age"], "name_bytes": parsed["name"]}

    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([])])
    def neighbours(self, x, scale):
        return {"y": (x * 0 + tf.reduce_sum(x)) * scale}

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def ragged(self, x):
        return {"positive": x[x > 0], "total": tf.reduce_sum(x), "same": x}

    @tf.function
    def mode(self, x, negate):
        return {"y": -x if negate else x}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("scorer"), Scorer()
    for negate in (False, True):
        root.mode.get_concrete_function(tf.TensorSpec([None]), negate)
    others = {name: getattr(root, name) for name in ("parse", "neighbours", "ragged")}
    tf.saved_model.save(root, folder, {"serving_default": root.rows, **others})
    return folder


def text_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def lines_in(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def score(model, records, *flags, status=0):
    done = execute(BUILD / "flexor", "run", model, "--records", "-", *flags, input=text_of(records), status=status)
    return (lines_in(done.stdout), done.stderr) if status else lines_in(done.stdout)


RECORDS = [{"x": [index] * (1 + index // 70 % 3), "k": index % 3, "id": str(index)} for index in range(300)]
SCORES = [{"picked": 10 + 10 * record["k"], "sum": sum(record["x"])} for record in RECORDS]
PLAIN = text_of(RECORDS).encode()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", PLAIN),
        ("a.NDJSON", b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n \t\r\n").rstrip()),
        ("a.jsonl.gz", gzip.compress(PLAIN[:1001]) + gzip.compress(b"") + gzip.compress(PLAIN[1001:]) + bytes(9)),
        ("a.jsonl-00000-of-00001.gz", gzip.compress(PLAIN.replace(b"{", b" " * 999 + b"{"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_line_gets_a_line(model, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    done = execute(BUILD / "flexor", "run", model, "--inputs", tmp_path / name)
    assert (lines_in(done.stdout), done.stderr) == (SCORES, "")


def test_several_files_go_to_one_output(model, tmp_path):
    (tmp_path / "empty").write_bytes(b"")
    (tmp_path / "packed").write_bytes(gzip.compress(PLAIN))
    files = [word for name in ("packed", "empty", "packed") for word in ("--records", tmp_path / name)]
    for name, unpack in [("out.jsonl", bytes), ("out.jsonl.gz", gzip.decompress)]:
        assert output_of("run", model, *files, "--batch-size", 7, "--out", tmp_path / name) == ""
        assert lines_in(unpack((tmp_path / name).read_bytes()).decode()) == SCORES * 2


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "string"])
def test_every_dtype_comes_back_exactly(tmp_path, dtype):
    kind = tf.as_dtype(dtype)
    if kind.is_integer:
        row = [int(kind.min), int(kind.max), 1]
    elif kind.is_floating:
        row = [float(kind.max), 0.1, -float("inf")]
    else:
        row = {"bool": [True, False, True], "string": ['"\\\n\0', "é\x9b\u202e😀", ""]}.get(dtype, [[0.1, -2.0]] * 3)
    graph = save_traced(tmp_path, lambda x: x, x=(dtype, [None, None, None]))
    records = [[row], [row[::-1]], [[], []], [[], []], []]
    for record, line in zip(records, score(graph, records), strict=True):
        stored = kind.real_dtype.as_numpy_dtype
        np.testing.assert_array_equal(*(np.array(one, stored) for one in (*line.values(), record)), strict=True)


def test_floats_are_written_with_the_fewest_digits(tmp_path):
    graph = save_traced(tmp_path, lambda x: x, x=[None, None])
    done = execute(BUILD / "flexor", "run", graph, "--records", "-", input="[0.1, 3, 1e-7, 16777217, NaN, -0.0]")
    assert done.stdout.endswith(": [0.1, 3.0, 1e-07, 16777216.0, NaN, -0.0]}\n")


def test_endless_empty_lists_are_refused(tmp_path):
    graph = save_traced(tmp_path, lambda x: tf.reshape(x, [2**40, 0]), x=[None, None])
    assert "the empty lists of the output" in score(graph, [[]], status=1)[1]


def example(age, name=b""):
    feature = {"age": {"int64_list": {"value": [age]}}, "name": {"bytes_list": {"value": [name]}}}
    return tf.train.Example(features={"feature": feature}).SerializeToString()


def write_tfrecords(path, records, compression=None):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


def parsed(age, name=b""):
    return {"name_bytes": {"b64": base64.b64encode(name).decode()}, "twice": 2 * age}


@pytest.mark.parametrize(
    ("name", "compression"), [("a.tfrecord", None), ("a.tfrecords.gz", "GZIP"), ("a.tfrecord", "ZLIB"), ("a", "GZIP")]
)
def test_tfrecords_are_read_as_tensorflow_writes_them(model, tmp_path, name, compression):
    rows = [(age, np.random.default_rng(age).bytes(age if age != 99 else 200_000)) for age in range(150)]
    path = write_tfrecords(tmp_path / name, [example(*row) for row in rows], compression)
    text = output_of("run", model, "--signature", "parse", "--inputs" if "." in name else "--records", path)
    assert lines_in(text) == [parsed(*row) for row in rows]


def test_a_length_that_looks_like_gzip_is_not(tmp_path):
    graph = save_traced(tmp_path, tf.strings.length, x=("string", []))
    path = write_tfrecords(tmp_path / "a", [bytes(0x8B1F), b""])
    assert [list(line.values()) for line in lines_in(output_of("run", graph, "--records", path))] == [[0x8B1F], [0]]


def test_a_line_may_be_an_example(model, tmp_path):
    serialised = {"b64": base64.b64encode(example(3)).decode()}
    records = [{"age": 1, "name": "a"}, {"examples": {"age": 2}}, serialised, {"examples": serialised}]
    assert score(model, records, "--signature", "parse") == [parsed(1, b"a"), parsed(2), parsed(3), parsed(3)]
    graph = save_traced(tmp_path, tf.strings.length, text=("string", [None]))
    assert "no input 'txt'" in score(graph, [{"txt": "a"}], status=1)[1]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"x": [1], "k": 3}, "Gather"),
        ({"x": [1], "k": 0.5}, "int32 cannot hold 0.5"),
        ({"x": [[1]], "k": 0}, "'x'"),
        ({"x": [1], "j": 0}, "no input 'j'"),
        ({"x": [1]}, "'k'"),
        ([1], "by name"),
    ],
)
def test_the_line_that_fails_is_named_and_earlier_ones_are_kept(model, wrong, message):
    lines, error = score(model, [*RECORDS[:40], wrong, *RECORDS], status=1)
    assert lines == SCORES[:40]
    assert error.startswith("flexor: line 41 of '-': ") and message in error


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index:][1:]


def test_a_damaged_file_is_named_and_earlier_records_are_kept(model, tmp_path):
    def outcome(name, data, *flags):
        (tmp_path / name).write_bytes(data)
        out = tmp_path / "out.gz"
        error = refusal_of("run", model, "--inputs", tmp_path / name, "--out", out, *flags)
        return len(lines_in(gzip.decompress(out.read_bytes()).decode())), error.replace(f"{tmp_path}/{name}", "")

    packed, first = gzip.compress(PLAIN), text_of(RECORDS[:2]).encode()
    for data, count, message in [
        (first + b"\n{'x': 1}", 2, "line 4 of '': it is not one value of JSON"),
        (first + b'{"id": "\xe9"}', 2, "line 3 of '': it is not one value of JSON: a byte is not UTF-8, at column 9"),
        (packed[:-3], 300, "the gzip data is damaged: it is truncated"),
        (flipped(packed, -6), 300, "its checksum is wrong"),
        (packed + b"more", 300, "the gzip data is damaged"),
    ]:
        kept, error = outcome("a.jsonl", data)
        assert kept == count and message in error
    whole = write_tfrecords(tmp_path / "whole", [example(1)] * 3).read_bytes()
    for data, count, message in [
        (whole[:-1], 2, "record 3 of '': the file is truncated"),
        (whole + b"\0", 3, "record 4 of '': the file is truncated"),
        (flipped(whole, -5), 2, "record 3 of '': its checksum is wrong"),
        (flipped(whole, len(whole) // 3), 1, "record 2 of '': the checksum of its length is wrong"),
        (PLAIN, 0, "is no TFRecord file"),
        (write_tfrecords(tmp_path / "b", [example(1), b"", example(1)]).read_bytes(), 1, "record 2 of '': Parse"),
    ]:
        kept, error = outcome("a.tfrecord", data, "--signature", "parse")
        assert kept == count and message in error


def test_records_are_joined_only_where_it_is_safe_or_asked_for(model):
    def scores(*flags):
        return [line["y"] for line in score(model, [1, 2, 3], "--signature", "neighbours", "--input=scale=2", *flags)]

    assert scores() == [2, 4, 6]
    assert scores("--batch-size", 2) == [6, 6, 6]


def test_other_inputs_are_the_same_for_all_records(model):
    assert score(model, [[1, 2], {"x": [3, 4], "k": 0}], "--input", "k=[2]") == [
        {"picked": 30, "sum": 3},
        {"picked": 30, "sum": 7},
    ]
    assert score(model, [1, {"x": 2}], "--signature", "mode", "--input", "negate=True") == [{"y": -1}, {"y": -2}]


def test_an_output_without_rows_is_written_whole(model):
    expected = [{"positive": [2], "same": 2, "total": 2}, {"positive": [], "same": -1, "total": -1}]
    assert score(model, [2, -1], "--signature", "ragged") == expected
    assert score(model, [2, -1], "--signature", "ragged", "--batch-size", 2) == expected


def test_a_line_with_every_axis_is_a_run_of_its_own(model):
    assert score(model, [{"x": [[1, 2]], "k": [0]}, {"x": [[1], [2]], "k": [1, 2]}]) == [
        {"picked": [10], "sum": [3]},
        {"picked": [20, 30], "sum": [1, 2]},
    ]


def test_the_input_is_never_overwritten(model, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(PLAIN)
    (tmp_path / "link").symlink_to(path)
    assert "would overwrite" in refusal_of("run", model, "--inputs", path, "--out", tmp_path / "link", status=2)
    execute("bash", "-c", '"$0" run "$1" --records - <"$2" >>"$2"', BUILD / "flexor", model, path, status=2)
    assert "cannot read 'absent.jsonl'" in refusal_of("run", model, "--inputs", "absent.jsonl", "--out", path)
    assert path.read_bytes() == PLAIN
    assert "No space left" in refusal_of("run", model, "--inputs", path, "--out", "/dev/full")
    for wrong in (["run", "--inputs", path, "--out", "a.npz"], ["run", "--batch-size", 2], ["check", "--inputs", path]):
        refusal_of(*wrong, model, status=2)


def peak_kilobytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def test_a_pipe_is_answered_as_it_is_written_in_constant_memory(model):
    command, peaks = [BUILD / "flexor", "run", model, "--records", "-"], []
    environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0:detect_leaks=0"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        for rounds in (10, 200):
            for _ in range(rounds):
                process.stdin.write(text_of(RECORDS[:64] * 4).encode())
                process.stdin.flush()
                for _ in range(256):
                    process.stdout.readline()
            peaks.append(peak_kilobytes(process))
        process.stdin.write(text_of(RECORDS[:1]).encode())
        process.stdin.flush()
        assert json.loads(process.stdout.readline()) == SCORES[0]
    assert peaks[1] - peaks[0] < 500


def test_a_terminal_shows_progress(model, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(PLAIN)
    screen, terminal = pty.openpty()
    command = [BUILD / "flexor", "run", model, "--inputs", tmp_path / "a.jsonl"]
    assert lines_in(subprocess.check_output(command, stderr=terminal, text=True)) == SCORES
    os.close(terminal)
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 65536)
    os.close(screen)
    assert b"#] 100%  300 records" in shown
