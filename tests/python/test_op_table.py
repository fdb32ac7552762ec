"""The stub, the C functions and the reference each have what the table of ops has."""

import inspect
import pickle
import re
import sys

import flexor
from flexor import _native, _ops
from support.command import BUILD, ROOT, execute

SCRIPT = "scripts/refresh_reference.py"
SIGNATURES = {name: inspect.signature(getattr(_ops, name)) for name in _native.ops}


def test_the_stub_has_every_op():
    stub = {}
    text = (BUILD / "python/flexor/_ops.pyi").read_text()
    # Its types exist for type checkers alone. Of overloads this keeps the last, which is the most general.
    exec(re.sub("from flexor.*|@overload", "", f"from __future__ import annotations\n{text}"), stub)
    assert stub["__all__"] == _ops.__all__
    assert set(SIGNATURES) <= set(flexor.__all__)
    for name, signature in SIGNATURES.items():
        own = inspect.signature(stub[name]).parameters.values()
        assert [(p.name, p.kind, p.default) for p in own] == [
            (p.name, p.kind, p.default) for p in signature.parameters.values()
        ], name
        assert inspect.getdoc(stub[name]).rstrip() == getattr(_ops, name).__doc__


def test_the_header_and_the_reference_are_fresh():
    execute(sys.executable, SCRIPT, "--check")


def test_a_stale_header_and_reference_are_noticed_and_refreshed(tmp_path):
    generated = ["include/flexor/ops.h", "include/flexor/cpp/ops.hpp", "docs/reference.md"]
    for name in [SCRIPT, *generated]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text((ROOT / name).read_text().replace("softplus", "gone"))
    assert " and ".join(generated) in execute(sys.executable, tmp_path / SCRIPT, "--check", status=1).stderr
    execute(sys.executable, tmp_path / SCRIPT)
    assert all((tmp_path / name).read_text() == (ROOT / name).read_text() for name in generated)


def test_ops_pickle_by_name():
    assert pickle.loads(pickle.dumps(flexor.segment_max)) is flexor.segment_max
