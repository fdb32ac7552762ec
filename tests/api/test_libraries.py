import re

import pytest

from support.command import BUILD, ROOT, execute


@pytest.mark.parametrize(
    "library", [["-D", BUILD / "libflexor.so"], ["-g", BUILD / "libflexor.a"]], ids=["shared", "static"]
)
def test_only_the_public_functions_are_exported(library):
    exported = set(re.findall(r"^\w+ \w (\S+)$", execute("nm", "--defined-only", *library).stdout, re.M))
    headers = "".join(path.read_text() for path in (ROOT / "include" / "flexor").glob("*.h"))
    assert "fx_model_load" in exported
    assert [name for name in exported if not (name.startswith("fx_") and re.search(rf"\b{name}\b", headers))] == []
