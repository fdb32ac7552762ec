"""What help() shows of each op."""

import ast
import doctest
import inspect
import pydoc
import re

import pytest

import flexor
from flexor import _native
from support.command import BUILD, ROOT


@pytest.mark.parametrize("name", _native.ops)
def test_every_argument_is_explained_and_the_example_shows_a_result_of_the_op(name):
    op = getattr(flexor, name)
    assert re.findall(r"^    (\w+): \S", inspect.getdoc(op), re.M) == list(inspect.signature(op).parameters)
    examples = doctest.DocTestParser().get_examples(op.__doc__)
    assert any(f"flexor.{name}(" in example.source and example.want for example in examples)


def test_every_argument_has_a_type():
    stub = ast.parse((BUILD / "python/flexor/_ops.pyi").read_text())
    assert [
        (function.name, argument.arg)
        for function in stub.body
        if isinstance(function, ast.FunctionDef)
        for argument in function.args.args + function.args.kwonlyargs
        if ast.unparse(argument.annotation) in ("Any", "Any | None")
    ] == []


def test_no_help_is_for_an_op_that_does_not_exist():
    text = "".join(path.read_text() for path in (ROOT / "python/help").glob("*.txt"))
    named = {name for heading in re.findall("^== (.*)", text, re.M) for name in heading.split() if "*" not in name}
    assert named == set(_native.ops)


@pytest.mark.parametrize("name", _native.ops)
def test_the_example_runs(name):
    example = doctest.DocTestParser().get_doctest(getattr(flexor, name).__doc__, {}, name, None, 0)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed, "".join(report)


def test_help_shows_the_signature_the_summary_the_arguments_and_the_example():
    shown = pydoc.render_doc(flexor.unsorted_segment_sum, renderer=pydoc.plaintext)
    assert "built-in function" in shown
    assert "unsorted_segment_sum(data, segment_ids=None, num_segments=None, *, indices=None" in shown
    assert "The sum of the rows with each id" in shown
    assert "segment_ids: The segment of each row" in shown
    assert ">>> flexor.unsorted_segment_sum(" in shown


def test_an_op_overrides_the_text_of_its_family():
    assert "By default it is the greatest id" in " ".join(flexor.segment_sum.__doc__.split())
    assert "By default it is the greatest id" not in " ".join(flexor.unsorted_segment_sum.__doc__.split())
