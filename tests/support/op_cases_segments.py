"""Sample calls of the segment ops that TensorFlow lacks, and of the keywords that it lacks."""

from support.data import i32, i64
from support.op_cases import CUBE, FLAGS, X, each

IDS, SPLITS = i32([2, 0, 2]), i64([0, 1, 1, 3])

CASES = [
    *each("segment_var segment_std segment_count segment_first segment_last", X, IDS, 4),
    *each("segment_sum segment_max segment_softmax", X, row_splits=SPLITS),
    *each("segment_mean segment_argmin", X, IDS, 4, skipna=True),
    *each("segment_sum", CUBE, IDS, 4, indices=i32([1, 0, 1]), weights=X[:, :3].copy()),
    *each("segment_sum segment_mean", FLAGS, IDS, 4),
    *each("reduce_sum reduce_mean", FLAGS, 1),
]
