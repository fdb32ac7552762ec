import tensorflow as tf

from support.command import BUILD, execute


def test_each_trace_of_a_function_gives_its_own_outputs(tmp_path):
    def step(x, training):
        return {"doubled": x * 2, "loss": tf.reduce_sum(x)} if training else {"negated": -x}

    module = tf.Module()
    module.step = tf.function(step, autograph=False)
    for training in (False, True):
        module.step.get_concrete_function(tf.TensorSpec([None]), training)
    tf.saved_model.save(module, str(tmp_path), signatures={})
    lines = execute(BUILD / "tests/cpp/cpp_call_function", tmp_path).stdout.splitlines()
    assert lines == ["0 negated [-1, -2]", "1 doubled [2, 4]", "1 loss 3"]
