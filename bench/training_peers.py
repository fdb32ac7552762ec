"""The two models that examples/ trains, written in TensorFlow. Each function returns a training step."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import keras
import tensorflow as tf


def training_step(example: ModuleType, loss_of: Callable[..., Any], specs: list[Any]) -> Any:
    weights = {name: tf.Variable(value) for name, value in example.initial_weights().items()}
    adam = keras.optimizers.Adam(0.01)
    adam.build(list(weights.values()))
    signature = [tf.TensorSpec([None if isinstance(size, str) else size for size in x.shape], x.dtype) for x in specs]

    @tf.function(input_signature=signature)
    def step(*batch: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(weights, *batch)
        gradients = tape.gradient(loss, weights)
        adam.apply_gradients((tf.convert_to_tensor(gradients[name]), weights[name]) for name in weights)
        return loss

    return step


def decoder(example: ModuleType) -> Any:
    hidden = example.HIDDEN

    def loss_of(weights: dict[str, Any], words: Any, length: Any) -> Any:
        def advance(state: Any, given: Any) -> Any:
            for_gates, for_candidate = tf.split(given, [2 * hidden, hidden], 1)
            update, reset = tf.split(tf.sigmoid(for_gates + state @ gates), 2, 1)
            return update * state + (1 - update) * tf.tanh(for_candidate + (reset * state) @ candidate)

        gates, candidate, batch = tf.identity(weights["gates"]), tf.identity(weights["candidate"]), tf.shape(words)[0]
        given = tf.gather(weights["embedding"], tf.transpose(words[:, :-1])) @ weights["inputs"] + weights["bias"]
        outputs = tf.transpose(tf.scan(advance, given, tf.zeros((batch, hidden))), (1, 0, 2))
        longest = tf.cast(tf.reduce_max(length), tf.int32)
        rows = tf.boolean_mask(outputs, tf.sequence_mask(length, tf.shape(outputs)[1]))
        scores = tf.reshape(rows, (batch, longest, hidden)) @ weights["words"]
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(words[:, 1 : 1 + longest], scores))

    return training_step(example, loss_of, example.SIGNATURE)


def graph_network(example: ModuleType) -> Any:
    def loss_of(weights: dict[str, Any], points: Any, senders: Any, receivers: Any, owners: Any, labels: Any) -> Any:
        def dense(name: str, x: Any) -> Any:
            return tf.nn.bias_add(x @ weights[name], weights[f"{name}_bias"])

        state = tf.nn.relu(dense("embed", points))
        heard = tf.math.unsorted_segment_max(tf.gather(dense("send", state), senders), receivers, tf.shape(points)[0])
        pooled = tf.math.unsorted_segment_max(tf.nn.relu(heard + dense("receive", state)), owners, tf.size(labels))
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, dense("classify", pooled)))

    return training_step(example, loss_of, [*example.GRAPH, example.LABELS])
