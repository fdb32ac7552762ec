"""The manual's blocks that need PyTorch's tensors on a card."""

import pytest

from support.manual import Reader, blocks_under


@pytest.mark.parametrize("block", blocks_under("card"), ids=str)
def test_a_block_runs_and_prints_what_it_shows(block, tmp_path):
    Reader(tmp_path).follow([block])
