"""The manual's blocks that need a GPU, but no framework's arrays on it."""

import pytest

from support.manual import Reader, blocks_under


@pytest.mark.standin  # A machine with a card need have no compiler.
@pytest.mark.parametrize("block", blocks_under("gpu"), ids=str)
def test_a_block_runs_and_prints_what_it_shows(block, tmp_path):
    Reader(tmp_path).follow([block])
