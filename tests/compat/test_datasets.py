import pytest


@pytest.mark.parametrize("op", ["TensorDataset", "TensorSliceDataset"])
def test_iterating_to_the_end_and_starting_again(compare, op):
    compare("dataset", op)
