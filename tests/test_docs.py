"""What the manual says of the tree and of its example is true."""

import re
import runpy

import numpy as np
import pytest

from support.command import EXAMPLES, ROOT, json_of, output_of

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
faults_of = runpy.run_path(str(ROOT / "scripts/check_layers.py"))["faults_of"]


def words(text):
    return " ".join(text.split())


def test_each_quoted_piece_of_code_is_in_the_file_that_was_last_linked():
    pieces = list(re.finditer(r"```(?:c|python)\n(.*?)```", ARCHITECTURE, re.S))
    assert len(pieces) > 10
    for piece in pieces:
        path = re.findall(r"\]\(\.\./(.*?)\)", ARCHITECTURE[: piece.start()])[-1]
        assert words(piece[1]) in words((ROOT / path).read_text()), path


def test_the_model_that_is_followed_has_these_steps_and_this_requirement(tmp_path):
    model = EXAMPLES / "reshape_to_max_length/model"
    np.savez(tmp_path / "inputs.npz", outputs=np.zeros((2, 3, 500), "float32"), length=[2, 2])
    steps = json_of("bench", model, "--profile", "--runs", "1", "--inputs", tmp_path / "inputs.npz")["profile"]
    table = re.search(r"\| steps \| do \|(.*?)\n\n", ARCHITECTURE, re.S)[1]
    assert {step["step"] for step in steps} == set(re.findall(r"`(\w+)`(?=[^|\n]*\|[^\n])", table))
    assert f"{len(steps)} steps are left" in ARCHITECTURE
    assert output_of("check", model).startswith(re.search(r"\$ flexor check .*?\n(.*?)```", ARCHITECTURE, re.S)[1])


def test_every_pass_is_listed():
    lists = (ROOT / "src/pass/optimise.c").read_text() + (ROOT / "src/cpu/cpu.c").read_text()
    table = re.search(r"\| name \| where \|(.*?)\n\n", ARCHITECTURE, re.S)[1]
    assert set(re.findall(r'"(\w+)", \.(?:rule|run) =', lists)) == set(re.findall(r"`(\w+)`", table))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", sorted(path.name for path in (ROOT / "docs").glob("*.md")))
def test_files_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+/\w+\.(?:c|h|py|sh))`", (ROOT / "docs" / page).read_text())
    places = [ROOT, ROOT / "src", ROOT / "tests", ROOT / "include", ROOT / "python"]
    ours = [name for name in named if not re.search("[A-Z]|^(tensorflow|eager)/", name)]
    assert [name for name in ours if not any((place / name).exists() for place in places)] == []


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("src/graph/fold.c", "cpu/cpu.h", False),
        ("src/ops/map/map.c", "cpu/kernel/map.h", False),
        ("src/ops/map/map.c", "graph/backend.h", False),
        ("src/ops/map.h", "ops/map/primitives.h", False),
        ("src/pass/fuse.c", "cpu/cpu.h", False),
        ("src/exec/run.c", "cpu/cpu.h", False),
        ("src/api/run.c", "tf/lower/lower.h", False),
        ("cli/run.c", "../src/base/text.h", False),
        ("src/api/run.c", "tf/tf.h", True),
        ("src/cpu/ops/map.c", "ops/map/primitives.h", True),
    ],
)
def test_the_layer_check_holds_the_borders(file, header, allowed):
    assert allowed != any(faults_of(file, f'#include "{header}"\n'))


def test_the_bug_that_the_page_on_shapes_opens_with_is_found(tmp_path, capsys):
    first, second, printed = re.findall(r"```(?:python)?\n(.*?)```", (ROOT / "docs/shapes.md").read_text(), re.S)[:3]
    (tmp_path / "cell.py").write_text(first + second)
    runpy.run_path(str(tmp_path / "cell.py"))
    assert capsys.readouterr().out.replace(f"{tmp_path}/", "") == printed
