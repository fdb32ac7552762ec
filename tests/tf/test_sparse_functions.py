"""TensorFlow's public functions on sparse and ragged tensors, each as the whole graph that it emits."""

import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.data import floats, values
from support.harness import assert_same, load_graph
from support.sparse import ragged, sparse

TABLE = np.linspace(-1, 1, 27, dtype=np.float32).reshape(9, 3)
column = tf.feature_column

# Each takes two tensors with one layout, of floats and of ids below 9.
SPARSE = {
    "add": lambda x, ids: (
        tf.sparse.add(x, tf.sparse.retain(x, ids.values > 3)),
        tf.sparse.add(x, tf.sparse.to_dense(x)),
    ),
    "bincount": lambda x, ids: tf.sparse.bincount(ids, weights=x, axis=-1),
    "concat": lambda x, ids: tf.sparse.concat(
        0, [x, tf.sparse.expand_dims(tf.sparse.reduce_sum(x, 0, output_is_sparse=True), 0)]
    ),
    "concat_expanding": lambda x, ids: tf.sparse.concat(1, [x, tf.sparse.eye(2, 3)], expand_nonconcat_dims=True),
    "dense_bincount": lambda x, ids: tf.math.bincount(ids, axis=-1, minlength=4),
    "extremes": lambda x, ids: (tf.sparse.maximum(x, tf.sparse.retain(x, ids.values > 3)), tf.sparse.minimum(x, x)),
    "fill_empty_rows": lambda x, ids: tf.sparse.fill_empty_rows(ids, -1),
    "from_dense": lambda x, ids: tf.sparse.from_dense(tf.sparse.to_dense(ids)),
    "map_fn": lambda x, ids: tf.map_fn(lambda row: tf.sparse.retain(row, row.values > 0), x),
    "map_values": lambda x, ids: tf.sparse.map_values(tf.abs, x) * tf.range(7.0) / 2.0,
    "matmul": lambda x, ids: tf.sparse.sparse_dense_matmul(x, TABLE[:7]),
    "reduce": lambda x, ids: (tf.sparse.reduce_sum(x), tf.sparse.reduce_max(x, 1, keepdims=True)),
    "reset_shape": lambda x, ids: (tf.sparse.reset_shape(x), tf.sparse.reset_shape(x, [20, 20])),
    "reshape": lambda x, ids: tf.sparse.reshape(x, [7, 1, -1]),
    "sets": lambda x, ids: (
        tf.sets.size(ids),
        tf.sets.difference(tf.sparse.to_dense(ids), ids),
        tf.sets.union(ids, ids),
    ),
    "slice_split": lambda x, ids: (tf.sparse.slice(x, [1, 2], [3, 9]), tf.sparse.split(x, 2, 1)),
    "softmax": lambda x, ids: tf.sparse.softmax(x),
    "to_indicator": lambda x, ids: tf.sparse.to_indicator(ids, 9),
    "transpose": lambda x, ids: tf.sparse.transpose(x),
    "lookup": lambda x, ids: [
        tf.nn.embedding_lookup_sparse(TABLE, ids, None, name) for name in ["sum", "mean", "sqrtn"]
    ],
    "lookup_weighted": lambda x, ids: tf.nn.embedding_lookup_sparse(TABLE, ids, x, "sqrtn", max_norm=1.0),
    "lookup_sharded": lambda x, ids: tf.nn.embedding_lookup_sparse([TABLE[:5], TABLE[5:]], ids, None, "mean"),
    "segments_of_rows": lambda x, ids: [
        tf.math.segment_sum(factor * tf.gather(TABLE, picks), x.indices[:, 0])
        for factor, picks in [
            (x.values[:1, None], ids.values),
            (x.values[:, None], ids.values[:1]),
            (TABLE[:1], ids.values),
        ]
    ],
    "safe_lookup": lambda x, ids: tf.nn.safe_embedding_lookup_sparse(TABLE, ids.with_values(ids.values - 2)),
    "safe_lookup_weighted": lambda x, ids: tf.nn.safe_embedding_lookup_sparse(TABLE, ids, x, default_id=1),
    "embedding_column": lambda x, ids: input_layer(ids, embedded(column.categorical_column_with_identity("x", 9))),
    "hashed_column": lambda x, ids: input_layer(
        ids, embedded(column.categorical_column_with_hash_bucket("x", 9, tf.int64))
    ),
    "indicator_column": lambda x, ids: input_layer(
        ids, column.indicator_column(column.categorical_column_with_identity("x", 5, 0))
    ),
    "weighted_column": lambda x, ids: input_layer(
        ids,
        column.indicator_column(
            column.weighted_categorical_column(column.categorical_column_with_identity("x", 9), "w")
        ),
        w=x,
    ),
    "bucketized_column": lambda x, ids: input_layer(
        tf.reshape(x.values, [-1, 1]),
        column.indicator_column(column.bucketized_column(column.numeric_column("x"), [-1, 2])),
    ),
}

RAGGED = {
    "arithmetic": lambda x, ids: x * tf.cast(ids, tf.float32) + tf.reduce_sum(x, 1, keepdims=True),
    "bincount": lambda x, ids: (tf.math.bincount(ids, axis=-1), tf.sparse.bincount(ids, axis=-1)),
    "boolean_mask": lambda x, ids: tf.ragged.boolean_mask(x, ids > 3),
    "concat": lambda x, ids: (tf.concat([x, x], 0), tf.concat([x, x], 1)),
    "from_tensor": lambda x, ids: tf.RaggedTensor.from_tensor(ids.to_tensor(), padding=0),
    "gather": lambda x, ids: (tf.gather(x, [2, 0, 2]), tf.gather(TABLE, ids), tf.gather(x, ids * 0, batch_dims=1)),
    "lookup": lambda x, ids: tf.nn.safe_embedding_lookup_sparse(TABLE, ids, x),
    "map_fn": lambda x, ids: tf.map_fn(lambda row: row[::-1] * 2, x),
    "map_fn_to_dense": lambda x, ids: tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.float32),
    "map_fn_nested": lambda x, ids: tf.map_fn(
        lambda row: tf.ragged.range(row)[:, 1:], ids, fn_output_signature=tf.RaggedTensorSpec([None, None], tf.int64)
    ),
    "merge_dims": lambda x, ids: tf.ragged.range(ids.values).with_row_splits_dtype(tf.int32).merge_dims(0, 1),
    "partitions": lambda x, ids: tf.RaggedTensor.from_value_rowids(x.values, x.value_rowids(), x.nrows()).to_tensor(
        -1.0
    ),
    "reduce": lambda x, ids: (tf.reduce_mean(x, 0), tf.reduce_max(ids, 1), tf.reduce_prod(x)),
    "reverse_tile": lambda x, ids: (tf.reverse(x, [1]), tf.tile(x, [2, 2])),
    "slices": lambda x, ids: (x[1:, :2], x[::2, -2:], x[2], x[:, None]),
    "softmax": lambda x, ids: tf.nn.softmax(x),
    "sparse": lambda x, ids: tf.RaggedTensor.from_sparse(x.to_sparse()),
    "stack": lambda x, ids: tf.ragged.stack([x, x[1:]]).to_tensor(),
    "stack_dynamic_partitions": lambda x, ids: tf.ragged.stack_dynamic_partitions(x.values, ids.values, 9),
    "where": lambda x, ids: (tf.where(ids > 3, x, -x), tf.where(ids > 3)),
}


def embedded(categorical):
    return column.embedding_column(categorical, 3, initializer=lambda shape, **_: TABLE)


def input_layer(x, feature, **others):
    """Variables are their initial values, so that the graph needs no checkpoint."""

    def constant(getter, name, shape, initializer, **_):
        return tf.constant(initializer(shape))

    with tf.compat.v1.variable_scope("columns", custom_getter=constant):
        return tf.compat.v1.feature_column.input_layer({"x": x, **others}, [feature])


def check(function, assemble, cases):
    """Each case is a list of arrays, of which `assemble` makes the function's arguments."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(x.dtype, [None] * x.ndim, "input") for x in cases[0]]
        results = tf.nest.flatten(function(*assemble(*inputs)), expand_composites=True)
        names, outputs = [x.name for x in inputs], [tf.identity(result).name for result in results]
    model = load_graph(graph.as_graph_def(add_shapes=True), inputs=names, outputs=outputs)
    with tf.compat.v1.Session(graph=graph) as session:
        for case in cases:
            feeds = dict(zip(names, case, strict=True))
            got = model(feeds)
            for name, want in zip(outputs, session.run(outputs, feeds), strict=True):
                assert_same(got[name], want)


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_function(name):
    def assemble(indices, weights, shape, ids):
        indices, shape = tf.ensure_shape(indices, [None, 2]), tf.ensure_shape(shape, [2])
        return tf.SparseTensor(indices, weights, shape), tf.SparseTensor(indices, ids, shape)

    data.reseed()
    tensors = [sparse("float32", count, 7, density=density) for count, density in [(4, 0.6), (13, 0.15)]]
    check(SPARSE[name], assemble, [[*x, values("int64", len(x[1]), low=0, high=9)] for x in tensors])


@pytest.mark.parametrize("name", RAGGED)
def test_ragged_function(name):
    def assemble(splits, ids, weights):
        x = tf.RaggedTensor.from_row_splits(weights, splits)
        return x, x.with_values(ids)

    data.reseed()
    tensors = [ragged("int64", count, low=0, high=9) for count in [4, 13]]
    check(RAGGED[name], assemble, [[*splits, ids, floats(len(ids))] for splits, ids in tensors])
