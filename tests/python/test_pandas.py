"""pandas' objects as arguments, and its groupby as an oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import flexor

NAN = np.nan


@pytest.mark.parametrize("kind", ["sum", "prod", "min", "max", "mean", "var", "std", "count", "first", "last"])
@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_groupby(kind, dtype):
    random = np.random.default_rng(0)
    named = {"ddof": 1} if kind in ("var", "std") else {}
    named |= {} if kind in ("sum", "prod", "count") else {"fill": NAN}
    for rows in (1, 8, 30, 200):
        frame = pd.DataFrame(random.normal(size=(rows, 3)), index=random.permutation(rows))
        frame = frame.mask(random.random(frame.shape) < 0.4).astype(dtype)
        keys = pd.Series(pd.Categorical.from_codes(random.integers(-1, 5, rows), list("abcdef")), frame.index)
        for data in (frame, frame[1]):
            want = getattr(data.groupby(keys, observed=False), kind)().astype(float)
            got = getattr(flexor, f"segment_{kind}")(data, keys.cat.codes, 6, skipna=True, **named)
            assert type(got) is np.ndarray
            assert_allclose(got, want.to_numpy(), rtol=1e-12)


def test_they_mix_with_numpy_and_keep_their_dtypes():
    ids = [1, 0, 1]
    for make in (pd.Series, pd.Index, pd.array):
        for dtype in ("int8", "Int8", "UInt64", "float32", "Float32"):
            data, want = make([1, 2, 4], dtype=dtype), np.array([2, 5], dtype.lower())
            assert_array_equal(flexor.segment_sum(data, ids), want, strict=True)
            assert_array_equal(flexor.segment_sum(np.ones(3, want.dtype), make(ids), weights=data), want, strict=True)
    assert flexor.segment_sum(pd.Series([True, True, True], dtype="boolean"), np.array(ids)).tolist() == [1, 2]
    assert flexor.segment_sum(pd.Series([1, 2, 4]), row_splits=pd.Index([0, 2, 3])).tolist() == [3, 4]
    assert flexor.segment_last(pd.Series(["a", "b", "c"]), ids).tolist() == [b"b", b"c"]
    mixed = pd.DataFrame({"a": [True, False, True], "b": [0.5, 1, 2]})
    assert flexor.segment_sum(mixed, ids).tolist() == [[0, 1], [2, 2.5]]


def test_a_function_takes_them_as_constants_unless_it_has_a_signature():
    frame = pd.DataFrame({"x": pd.Series([1.0, None, 4.0], dtype="Float64"), "id": [1, 0, 1]})
    scaled = flexor.function(lambda by, frame: by * flexor.segment_sum(frame["x"], frame["id"], skipna=True))
    assert scaled(np.float64(2), frame).tolist() == [0, 10]
    specs = [flexor.Spec("float64", (None,)), flexor.Spec("int64", (None,))]
    total = flexor.function(lambda x, ids: flexor.segment_sum(x, ids, skipna=True), specs)
    assert [total(frame["x"] * by, frame["id"]).tolist() for by in (1, 2)] == [[0, 5], [0, 10]]


@pytest.mark.parametrize(("first", "dtype"), [(1, "Int64"), (True, "boolean"), (1, "category"), ("a", "string")])
def test_missing_values_that_cannot_be_nan_are_refused(first, dtype):
    column = pd.Series([first, None], dtype=dtype)
    for arguments in [(column, [0, 0]), (column.to_frame(), [0, 0]), (np.ones(2), column)]:
        with pytest.raises(flexor.InputError, match="has missing values"):
            flexor.segment_first(*arguments, skipna=True)


def test_other_dtypes_are_refused():
    dates = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02"]))
    for data in (dates, dates.dt.tz_localize("UTC"), pd.Series([1, pd.NA], dtype=object), dates.to_frame().assign(x=1)):
        with pytest.raises(flexor.InputError):
            flexor.segment_first(data, [0, 0])
