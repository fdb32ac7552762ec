"""TF_AddGradients, against the real one where that has a gradient, and otherwise against tf.gradients."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import flexor
from support import models
from support.clients import run
from support.models import v1


def constant(name, *shape):
    return tf.constant(np.cos(np.arange(np.prod(shape, dtype=int)) + len(name)).reshape(shape), tf.float32, name=name)


def requests(*triples):
    return [",".join(tensor.name for tensor in tensors) for triple in triples for tensors in (*triple, [])[:3]]


def shown(printed):
    return np.float32([line.split(":")[1].split() for line in printed.stdout.splitlines() if "shape" in line])


def test_placeholders_of_any_rank_and_prefixes(compare):
    compare("gradients_of_any_rank")


def test_a_feed_that_a_gradient_would_miss_is_refused(clients):
    printed = run(clients["ours"], "feeding_inside_a_gradient")
    assert "'hidden' cannot be fed" in printed.stderr and shown(printed).tolist() == [[10]]


def test_first_and_second_derivatives_of_a_loop(clients):
    assert shown(run(clients["ours"], "gradients_of_a_loop")).tolist() == [[4 * 4**3], [12 * 4**2], [1]]


@pytest.mark.parametrize("variable", ["VariableV2", "VarHandleOp"])
def test_training(compare, clients, tmp_path, variable):
    compare("train", variable)
    losses = [float(word) for word in run(clients["ours"], "train", variable, cwd=tmp_path).stdout.split()[1::2]]
    assert losses[0] > 0.2 and losses[-1] < 0.01
    with tf.Graph().as_default():
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "ours/exported.pb").read_bytes()))


def test_which_tensors_get_gradients(compare, export):
    with tf.Graph().as_default():
        x, w, bias, unused = constant("x", 2, 3), constant("weights", 3, 2), constant("bias", 2), constant("unused")
        hidden = tf.matmul(x, w) + bias
        y = tf.nn.softmax(hidden) * tf.tanh(hidden)
        copy = tf.identity(x)
        left, right = tf.split(x, 2)
        variable = v1.Variable([2.0, 3.0], use_resource=True)
        reads = variable.read_value() * tf.stop_gradient(variable.read_value()) * variable.read_value()
        image, kernel = constant("image", 1, 4, 4, 1), constant("kernel", 2, 2, 1, 2)
        pooled = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(image, kernel, 1, "SAME")), 2, 2, "VALID")
        asked = requests(
            ([y], [x, w, bias]),
            ([y], [bias, hidden, x]),
            ([y, hidden], [w], [constant("first", 2, 2), constant("second", 2, 2)]),
            ([x], [x]),
            ([copy * x], [copy]),
            ([left * left * right], [left, right]),
            ([tf.stop_gradient(y)], [x]),
            ([tf.stop_gradient(hidden) * bias], [bias, w]),
            ([tf.cast(x > 0, tf.float32) * tf.reshape(w, tf.shape(x))], [x, w]),
            ([tf.stop_gradient(tf.argmax(x))], [x]),
            ([tf.argmax(x)], [x]),
            ([y], [x, unused]),
            ([reads], [variable.handle]),
            ([pooled], [image, kernel]),
        )
        v1.global_variables_initializer()
        compare("gradients", export(), *asked)


def loops_and_branches(x, w):
    def body(i, h, items):
        h = tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(h * w), lambda: h + 1)
        return i + 1, h, items.write(i, h * h)

    _, last, items = tf.while_loop(lambda i, *_: i < 3, body, (0, x, tf.TensorArray(tf.float32, 3)))
    return tf.cond(tf.reduce_sum(x) > 9, lambda: last, lambda: last * tf.reduce_sum(items.stack(), 0))


def calls(x, w):
    scale = v1.Variable([1.0, 2.0, 3.0], use_resource=True)
    return tf.function(lambda x: tf.math.top_k(tf.nn.gelu(x) * scale, 2).values, autograph=False)(x * w)


@pytest.mark.parametrize("old_style", [False, True])
@pytest.mark.parametrize("build", [loops_and_branches, calls])
def test_what_only_python_differentiates_in_tensorflow(clients, export, tmp_path, request, build, old_style):
    if old_style:
        request.getfixturevalue("old_style_graph")
    with tf.Graph().as_default(), v1.Session() as session:
        xs = [constant("x", 3), constant("weights", 3)]
        y = build(*xs)
        initialise = v1.global_variables_initializer()
        printed = run(clients["ours"], "gradients", export(), *requests(([y], xs)), cwd=tmp_path)
        gradients = tf.gradients(y, xs)
        session.run(initialise)
        np.testing.assert_allclose(shown(printed), session.run(gradients), rtol=1e-3, err_msg=printed.stderr)


def test_an_exported_gradient_runs_in_a_saved_model(clients, export, tmp_path):
    with tf.Graph().as_default():
        x = v1.placeholder_with_default(tf.ones(3), [None], "x")
        asked = requests(([tf.sin(x) * x], [x]))
        v1.global_variables_initializer()
        run(clients["ours"], "gradients", export(), *asked, cwd=tmp_path)
    graph = v1.GraphDef.FromString((tmp_path / "exported.pb").read_bytes())
    saved = saved_model_pb2.SavedModel()
    meta = saved.meta_graphs.add(graph_def=graph, meta_info_def={"tags": ["serve"]})
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].CopyFrom(v1.TensorInfo(name="x:0", dtype="DT_FLOAT", tensor_shape={"dim": [{"size": -1}]}))
    signature.outputs["slope"].CopyFrom(
        v1.TensorInfo(name=f"{graph.node[-1].name}:0", dtype="DT_FLOAT", tensor_shape={"unknown_rank": True})
    )
    models.write(tmp_path / "saved_model.pb", saved)
    fed = np.float32([0, 0.5, 2, -3, 4])
    np.testing.assert_allclose(flexor.load(tmp_path)(x=fed)["slope"], np.cos(fed) * fed + np.sin(fed), rtol=1e-5)


def test_dropout_has_one_mask_and_nothing_runs_twice(clients, export, tmp_path):
    with tf.Graph().as_default():
        x = v1.placeholder_with_default(tf.ones(24), [None])
        dropped = tf.nn.dropout(x, 0.5)
        # It is zero only if the gradient's mask is that of the forward pass.
        difference = x * tf.stop_gradient(dropped) - dropped
        counter = v1.Variable(0.0, use_resource=True)
        counted = tf.function(lambda x: x * counter.assign_add(1), autograph=False)(x)
        drawn = tf.function(lambda x: tf.nn.dropout(x, 0.5), autograph=False)(x)
        v1.global_variables_initializer()
        asked = requests(([difference], [x]), ([counted], [x]), ([drawn], [x]))
        printed = run(clients["ours"], "gradients", export(), *asked, cwd=tmp_path)
    assert "shape 24:" + " 0" * 24 in printed.stdout
    assert printed.stdout.count("run: code 12") == 2
    assert "has an effect" in printed.stderr and "draws random numbers" in printed.stderr


def test_a_fetched_variable_shows_the_update_of_its_run(compare):
    compare("fetch_a_variable_with_its_update")


def test_a_function_carries_what_its_gradients_need(clients):
    assert shown(run(clients["ours"], "gradient_in_a_function")).tolist() == [[12], [12]]


def test_a_gradient_in_the_body_of_a_loop(clients):
    assert shown(run(clients["ours"], "gradient_in_a_loop")).tolist() == [[16]]
