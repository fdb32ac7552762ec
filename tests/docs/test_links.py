"""The manual's links, and the files and functions that it names, exist."""

import functools
import re
from importlib.util import find_spec

import pytest

import flexor
from support.command import ROOT, execute
from support.manual import PAGES


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_files_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+/\w+\.(?:c|h|py|sh))`", page.read_text())
    places = [ROOT, ROOT / "src", ROOT / "tests", ROOT / "include", ROOT / "python"]
    ours = [name for name in named if not re.search("[A-Z]|^(tensorflow|eager)/", name)]
    assert [name for name in ours if not any((place / name).exists() for place in places)] == []


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().split("## Manual")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


@functools.cache
def words_of_the_sources():
    names = execute("git", "ls-files", "-co", "--exclude-standard", ":!*.md", ":!examples/*/*", ":!docs").stdout
    paths = [ROOT / name for name in names.splitlines() if (ROOT / name).is_file()]
    return {word for path in paths for word in re.findall(r"\w+", path.read_text(errors="replace"))}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_functions_constants_and_variables_that_a_page_names_exist(page):
    named = re.findall(r"`((?:fx_|FX_|FLEXOR_)\w*[^\W_])[`(=]", page.read_text())
    known = words_of_the_sources() | {f"fx_{name}" for name in flexor.__all__}  # A macro makes each op's function.
    assert [name for name in named if "NAME" not in name and name not in known] == []
    in_python = set(re.findall(r"`flexor\.(\w+)", page.read_text())) - {"NAME"}
    assert [name for name in in_python if not hasattr(flexor, name) and not find_spec(f"flexor.{name}")] == []
