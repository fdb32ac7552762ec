"""Runs models through the libtensorflow replacement, and compares their outputs with TensorFlow's.

usage: check_compat.py BUILD FOLDER...

BUILD is a build folder with tests, such as build/asan, where a leak is a failure too. Each model under a FOLDER has an
about.json that says how to load it, and case*.npz files with inputs under in/NAME and outputs under out/NAME.
"""

import io
import json
import math
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.saved_model.loader_impl import parse_saved_model

TOLERANCE = 1e-4
Arrays = dict[str, np.ndarray]


def numbers(*values: int) -> bytes:
    return struct.pack(f"={len(values)}q", *values)


def counted(content: bytes) -> bytes:
    return numbers(len(content)) + content


def encode(array: np.ndarray) -> bytes:
    """As tests/compat/cases.c describes."""
    dtype = tf.as_dtype(array.dtype)
    pieces = array.reshape(-1).tolist() if dtype == tf.string else [array.tobytes()]
    return numbers(dtype.as_datatype_enum, array.ndim, *array.shape) + b"".join(map(counted, pieces))


def decode(stream: io.BytesIO) -> np.ndarray:
    def number() -> int:
        return int.from_bytes(stream.read(8), sys.byteorder)

    dtype = tf.as_dtype(number())
    shape = [number() for _ in range(number())]
    if dtype == tf.string:
        return np.array([stream.read(number()) for _ in range(math.prod(shape))], "S").reshape(shape)
    return np.frombuffer(stream.read(number()), dtype.as_numpy_dtype).reshape(shape)


def tensor_names(infos: Any) -> dict[str, str]:
    names = {name: info.name for name, info in infos.items()}
    for name, info in infos.items():
        for part in ["indices", "values", "dense_shape"]:
            names[f"{name}.{part}"] = getattr(info.coo_sparse, f"{part}_tensor_name")
    return names


def locate(folder: Path, about: dict[str, Any], scratch: Path) -> tuple[list[Any], dict[str, str], dict[str, str]]:
    """The client's arguments, and the tensors of the inputs and outputs whose names are not a tensor's."""
    if about["kind"] == "saved_model":
        metas = parse_saved_model(str(folder / "model")).meta_graphs
        meta = next(meta for meta in metas if set(meta.meta_info_def.tags) == set(about["tags"]))
        signature = meta.signature_def[about["signature"]]
        return (
            [folder / "model", "".join(about["tags"])],
            tensor_names(signature.inputs),
            tensor_names(signature.outputs),
        )
    if (folder / "model.pb").exists():
        return [folder / "model.pb"], {}, {}
    # The C API imports the binary format only.
    graph = text_format.Parse((folder / "model.pbtxt").read_text(), tf.compat.v1.GraphDef())
    (scratch / "model.pb").write_bytes(graph.SerializeToString())
    return [scratch / "model.pb"], {}, {}


def read_case(path: Path) -> list[Arrays]:
    with np.load(path) as arrays:
        return [
            {name.removeprefix(side): arrays[name] for name in arrays if name.startswith(side)}
            for side in ("in/", "out/")
        ]


def compare(name: str, got: np.ndarray, want: np.ndarray, tolerance: float) -> None:
    assert got.shape == want.shape and got.dtype.kind == want.dtype.kind, f"{name} is {got.dtype} {got.shape}"
    if want.dtype.kind in "fc":
        scale = np.abs(want[np.abs(want) < 1e30]).max(initial=0)
        assert np.allclose(got, want, tolerance, tolerance * scale, equal_nan=True), f"{name} differs"
    else:
        assert np.array_equal(got, want), f"{name} differs"


def check(client: Path, folder: Path, scratch: Path) -> None:
    about = json.loads((folder / "about.json").read_text())
    arguments, fed, fetched = locate(folder, about, scratch)
    cases = [read_case(path) for path in sorted(folder.glob("case*.npz"))]
    for batch in [[case] for case in cases] if about.get("reload_each_case") else [cases]:
        request = numbers(len(batch))
        for inputs, outputs in batch:
            request += numbers(len(inputs), len(outputs))
            request += b"".join(counted(fed.get(name, name).encode()) + encode(x) for name, x in inputs.items())
            request += b"".join(counted(fetched.get(name, name).encode()) for name in outputs)
        done = subprocess.run([client, "run_cases", *arguments], input=request, capture_output=True, timeout=300)
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr.decode(errors='replace')[:2000]}"
        answers = io.BytesIO(done.stdout)
        for _, outputs in batch:
            for name, want in outputs.items():
                compare(name, decode(answers), want, about.get("tolerance", TOLERANCE))


def main(build: str, *roots: str) -> int:
    folders = [about.parent for root in roots for about in sorted(Path(root).rglob("about.json"))]
    failed = 0
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(Path(build, "tests/compat/client"), folder, Path(scratch))
            except AssertionError as error:
                failed += 1
                print(f"FAIL {folder.name}: {error}")
    print(f"{len(folders) - failed} passed, {failed} failed")
    return bool(failed or not folders)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
