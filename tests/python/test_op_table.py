"""The stub, the C functions and the reference each have what the table of ops has."""

import inspect
import pickle
import re
from pathlib import Path

import flexor
from flexor import _native

ROOT = Path(__file__).parents[2]
SIGNATURES = {name: inspect.signature(getattr(flexor, name)) for name in _native.ops}
SEVERAL = 1


def test_the_stub_has_every_op():
    stub = {}
    exec((ROOT / "python/flexor/_ops.pyi").read_text(), stub)
    assert sorted(stub["__all__"]) == sorted(SIGNATURES)
    for name, signature in SIGNATURES.items():
        own = inspect.signature(stub[name]).parameters.values()
        assert [(p.name, p.kind, p.default) for p in own] == [
            (p.name, p.kind, p.default) for p in signature.parameters.values()
        ], name


def test_c_has_a_function_for_every_op():
    expected = []
    for name, signature in SIGNATURES.items():
        positional = [p.name for p in signature.parameters.values() if p.kind != p.KEYWORD_ONLY]
        if SEVERAL not in _native.ops[name][1].values():
            expected.append(f"FX_OP_{len(positional)}({', '.join([name, *positional])})")
    header = (ROOT / "include/flexor/ops.h").read_text()
    assert re.findall(r"^FX_OP_\d.*", header, re.M) == expected
    assert all(f"fx_{name}(" in header or f"({name}, " in header for name in SIGNATURES)


def test_the_reference_describes_every_op():
    expected = [f"| `{name}{signature}` | {getattr(flexor, name).__doc__} |" for name, signature in SIGNATURES.items()]
    assert re.findall(r"^\| `\w+\(.*", (ROOT / "docs/reference.md").read_text(), re.M) == expected


def test_ops_pickle_by_name():
    assert pickle.loads(pickle.dumps(flexor.segment_max)) is flexor.segment_max
