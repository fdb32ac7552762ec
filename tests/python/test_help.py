"""What help() shows of each op."""

import doctest
import pydoc

import pytest

import flexor
from flexor import _native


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
