import runpy

from support import harness
from support.command import ROOT, output_of


def test_every_supported_op_has_rows():
    for path in (ROOT / "tests" / "tf" / "ops").glob("test_*.py"):
        runpy.run_path(str(path))
    supported = set(output_of("ops").split())
    assert len(supported) >= 350
    assert sorted(supported - harness.covered) == []
