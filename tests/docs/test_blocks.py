"""Every code block of the manual runs and prints what it shows, or else is checked by the rule that its fence names."""

import dataclasses
import re

import pytest

from support.command import ROOT
from support.manual import LANGUAGES, PAGES, Reader, blocks_of, blocks_under
from support.tooling import faults_of_cmake, faults_of_script

# The languages that each rule takes. tests/cuda/test_manual.py runs `gpu`, and tests/cuda/card runs `card` on a card.
RULES = {
    "": LANGUAGES,
    "gpu": LANGUAGES,
    "card": {"python"},
    "excerpt": {"c", "cpp", "python", "cmake", "text"},
    "tooling": {"sh", "cmake"},
    "diagram": {"text"},
}


def has_a_rule(block):
    can_show_output = block.rule in ("", "gpu", "card")
    return block.language in RULES.get(block.rule, ()) and (can_show_output or block.output is None)


def words(text):
    return " ".join(text.split())


def test_every_block_has_a_rule():
    assert [str(block) for page in PAGES for block in blocks_of(page) if not has_a_rule(block)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_prints_what_it_shows(page, tmp_path):
    Reader(tmp_path).follow([block for block in blocks_of(page) if not block.rule and has_a_rule(block)])


@pytest.mark.parametrize("block", blocks_under("card"), ids=str)
def test_a_block_for_a_card_runs_on_the_cpu(block, tmp_path):
    assert '"cuda"' in block.text
    Reader(tmp_path).follow([dataclasses.replace(block, text=block.text.replace('"cuda"', '"cpu"'))])


@pytest.mark.parametrize("block", blocks_under("excerpt"), ids=str)
def test_an_excerpt_is_in_the_file_that_was_last_linked(block):
    path = re.findall(r"\]\((\.\./.*?)\)", block.before)[-1]
    assert words(block.text) in words((block.page.parent / path).read_text()), path


@pytest.mark.parametrize("block", blocks_under("tooling"), ids=str)
def test_commands_that_build_install_or_test_exist(block):
    assert (faults_of_cmake if block.language == "cmake" else faults_of_script)(block.text) == []


@pytest.mark.parametrize("block", blocks_under("diagram"), ids=str)
def test_a_diagram_has_every_folder_of_the_library(block):
    assert set(re.findall(r"src/(\w+)", block.text)) == {path.name for path in ROOT.glob("src/*") if path.is_dir()}


def blocks_in(tmp_path, text):
    (tmp_path / "page.md").write_text(text)
    return blocks_of(tmp_path / "page.md")


@pytest.mark.parametrize(
    "text",
    [
        "```\nanything\n```\n",
        "```python skip\n1\n```\n",
        "```python tooling\n1\n```\n",
        "```output\n1\n```\n",
        "- item\n\n  ```json\n  {}\n  ```\n",
        "```sh tooling\nmake\n```\n```output\n1\n```\n",
    ],
)
def test_a_block_with_no_rule_is_found(text, tmp_path):
    assert [has_a_rule(block) for block in blocks_in(tmp_path, text)] == [False]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(1)  # 2\n```\n", "but prints"),
        ("```python\nprint(1)\n```\n", "but prints"),
        ("```python\n1 + 1  # 3\n```\n", "only a print"),
        ("```python\nassert False, 'its own error'\n```\n", "its own error"),
        ("```python\npass\n```\n```output\nValueError: no\n```\n", "but prints"),
        ("```sh\nfalse | true\necho\n```\n", "false"),
        ("```console\n$ echo 1\n2\n```\n", "but prints"),
        ("```console\n$ false\n...\n```\n", "false"),
        ("```c\nint main(void) { return 1; }\n```\n", "program"),
        ("```python\n1\n", "not closed"),
    ],
)
def test_a_wrong_block_fails(text, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path).follow(blocks_in(tmp_path, text))


@pytest.mark.parametrize(
    "script",
    [
        "make tests",
        "make && make fuzz FUZZ_FLAG=1",
        'make bench ARGS="--suite nothing"',
        'make bench ARGS="--suites models"',
        "scripts/test-cuda.sh --quick",
        "scripts/nothing.sh",
        ".venv/bin/pytest tests/nothing.py",
        "pip install --no-such-flag .",
        "flexor show model",
    ],
)
def test_a_wrong_command_of_the_tooling_is_found(script):
    assert len(faults_of_script(script)) == 1
