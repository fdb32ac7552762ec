import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data
from support.data import floats, i32
from support.harness import Cancellation
from support.passes import assert_passes_keep_results, steps_of
from support.tracing import load_traced, save_traced

pytestmark = pytest.mark.kernels

IDS = ("int32", [None])
GRAPH = {"nodes": [None, 5], "senders": IDS, "receivers": IDS}
W, BIAS = floats(10, 19, low=-1, high=1), floats(19)


def ids(count, end, low=0):
    return data.values("int32", count, low=low, high=end)


def graphs():
    for nodes, edges in [(7, 40), (40, 7), (1, 1), (3, 0), (300, 9000)]:
        yield floats(nodes, 5), ids(edges, nodes), ids(edges, nodes)
    yield floats(3, 5), i32([0, 3]), i32([0, 1])
    yield floats(3, 5), i32([0, 1, 2, 1]), i32([0, 1, -1, 1])
    yield floats(3, 5), i32([0]), i32([0, 1])
    yield floats(3, 5), i32([0, 1, 2]), i32([0, 1])


def messages(nodes, senders, receivers):
    return tf.nn.relu(tf.concat([tf.gather(nodes, senders), tf.gather(nodes, receivers)], 1) @ W + BIAS)


def reduced(rows, receivers, count):
    reductions = [tf.math.unsorted_segment_max, tf.math.unsorted_segment_sum, tf.math.unsorted_segment_min]
    return tf.concat([tf.clip_by_value(reduce(rows, receivers, count), -99, 99) for reduce in reductions], 1)


def network(nodes, senders, receivers):
    return reduced(messages(nodes, senders, receivers), receivers, tf.shape(nodes)[0])


NETWORKS = {
    "messages alone": messages,
    "streamed": network,
    "with edge features": lambda n, s, r: (
        tf.concat([tf.tile(tf.cast(r, "float32")[:, None], [1, 5]), tf.gather(n, s)], 1) @ W
    ),
    "rows that broadcast": lambda n, s, r: reduced(tf.gather(n, s) - tf.gather(n, r), r, tf.shape(n)[0]),
    "weighted, some dropped": lambda n, s, r: reduced(
        tf.gather(n, s) * tf.cast(s, "float32")[:, None], r - 1, tf.shape(n)[0]
    ),
    "too few segments": lambda n, s, r: reduced(-tf.gather(n, s), r, 3),
    "gathered by the reduction": lambda n, s, r: tf.math.unsorted_segment_sum(tf.gather(n, s), r, tf.shape(n)[0]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_gathers_move_and_stream(name):
    messages = Cancellation(500, "a node sums the messages of its edges, which have both signs")
    assert_passes_keep_results(NETWORKS[name], graphs(), messages, **GRAPH)


def test_a_graph_network_makes_no_tensor_of_its_edges(tmp_path):
    steps = steps_of(tmp_path, network, **GRAPH)
    assert "stream" in steps and not {"gather", "segment_reduce"} & set(steps)


def gathered_once_each(nodes, senders):
    distinct, places = tf.unique(senders)
    return tf.gather(tf.gather(nodes, distinct), places)


LOOKUPS = {
    "rows": lambda n, s: tf.gather(n, s),
    "rows of higher rank": lambda n, s: tf.gather(n[:, None], s),
    "distinct rows": gathered_once_each,
    "weighted rows": lambda n, s: tf.cast(s, "float32")[:, None] * gathered_once_each(n, s),
    "weights that broadcast": lambda n, s: tf.gather(n, s) * tf.cast(s[:3], "float32")[:, None],
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_segment_sum_reads_straight_from_the_table(tmp_path, name):
    def pooled(nodes, senders, receivers):
        return tf.math.unsorted_segment_sum(LOOKUPS[name](nodes, senders), receivers, tf.shape(nodes)[0])

    assert_passes_keep_results(pooled, graphs(), Cancellation(100, "a sum of rows of both signs"), **GRAPH)
    steps = steps_of(tmp_path, pooled, "--shape", "senders=3", "--shape", "receivers=3", **GRAPH)
    assert "segment_reduce" in steps and not {"gather", "unique", "stream"} & set(steps)


def test_streamed_bits_do_not_depend_on_the_threads():
    model, feeds = (
        load_traced(network, **GRAPH),
        {"nodes": floats(500, 5), "senders": ids(30000, 500), "receivers": ids(30000, 500)},
    )
    results = []
    for threads in (1, 3, 0):
        flexor.set_threads(threads)
        results.append(model(feeds)["out"])
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_bad_index_still_names_its_gather():
    with pytest.raises(ValueError, match=r"GatherV2 'GatherV2': indices\[3\] = 9 is not in \[0, 2\)"):
        load_traced(network, **GRAPH)(nodes=floats(2, 5), senders=[0, 1, 0, 9], receivers=[0, 0, 0, 0])


def dense_twice(x):
    return tf.tensordot(tf.tanh(tf.tensordot(x, W, 1) + BIAS), W.T, 1) + x


def heads(x):
    return tf.einsum("abc,cde->abde", x, W[:, :18].reshape(10, 3, 6)) * 0.5 + BIAS[:18].reshape(3, 6)


VIEWS = {
    "dense layers": dense_twice,
    "heads": heads,
    "a bias for part of a row": lambda x: heads(x) + BIAS[:6],
    "there and back": lambda x: tf.reshape(tf.reshape(x, [-1, 2])[:, None], tf.shape(x)),
    "a check that nothing else uses": lambda x: tf.zeros(
        tf.shape(tf.concat([x, tf.transpose(x, [1, 0, 2])], 2))[:2] + 1
    ),
    "arithmetic on sizes": lambda x: tf.stack([tf.shape(x)[0] // 2, tf.size(x) % 7, tf.minimum(tf.shape(x)[1], 2)]),
    "int32 wraps": lambda x: tf.shape(x) * 2**30,
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_and_sizes(name):
    cases = [[floats(*shape, 10)] for shape in [(2, 3), (1, 1), (0, 2), (5, 5)]]
    products = Cancellation(100, "a sum of products of both signs")
    assert_passes_keep_results(VIEWS[name], cases, products, x=[None, None, 10])


def test_dense_layers_of_any_rank_are_one_step_each(tmp_path):
    assert steps_of(tmp_path, dense_twice, x=[None, None, 10]) == ["matmul", "matmul"]


def recurrent(x, gain):
    def step(state, item):
        return tf.tanh(item @ W + state * tf.exp(gain))

    return tf.scan(step, x, tf.zeros([tf.shape(x)[1], 19]), reverse=True)


def test_work_leaves_loops():
    cases = [[floats(*shape, 10), floats()] for shape in [(6, 1), (3, 4), (3, 5), (1, 2), (2, 0)]]
    assert_passes_keep_results(recurrent, cases, x=[None, None, 10], gain=[])


@pytest.mark.parametrize(("rows", "products"), [(1, 1), (8, 7)])
def test_few_rows_are_projected_all_at_once(tmp_path, rows, products):
    steps = steps_of(tmp_path, recurrent, "--shape", f"x=6,{rows},10", x=[None, None, 10], gain=[])
    assert steps.count("matmul") in (products, products - 1) and steps.count("map") + steps.count("fused_map") > 0


def test_what_can_fail_stays_in_a_loop_that_has_no_iteration():
    def divide(turns, by):
        return tf.while_loop(lambda i, _: i < turns, lambda i, total: (i + 1, total + 6 // by), [0, 0])[1]

    cases = [[np.int32(turns), np.int32(by)] for turns, by in [(0, 0), (2, 3), (1, 0)]]
    assert_passes_keep_results(divide, cases, turns=("int32", []), by=("int32", []))


@pytest.mark.parametrize("rows", [1, 2, 3, 13])
@pytest.mark.parametrize("columns", [7, 64, 200, 391])
def test_packed_weights_and_epilogues(rows, columns):
    weights, bias = floats(600, columns, low=-0.1, high=0.1), floats(columns)
    assert_passes_keep_results(
        lambda x: tf.sigmoid(x @ weights + bias) * x[:, :1], [[floats(rows, 600)]], x=[None, 600]
    )


@pytest.mark.parametrize("dtype", ["float16", "int8", "uint16"])
def test_narrow_rows_are_not_widened_into_a_copy(tmp_path, dtype):
    def greatest(x, r):
        return tf.math.unsorted_segment_max(x, r, 4)

    inputs = {"x": (dtype, [None, 64]), "r": IDS}
    x, r = data.values(dtype, 20000, 64), ids(20000, 3, low=-1)
    assert_passes_keep_results(greatest, [(x, r), (x[:0], r[:0]), (x, np.sort(r)), (x[:1], i32([4]))], **inputs)
    model = flexor.load(save_traced(tmp_path, greatest, **inputs), outputs="out", memory_limit=x.size * 2)
    assert model(x=x, r=r)["out"].shape == (4, 64)
