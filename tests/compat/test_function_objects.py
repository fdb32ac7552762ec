"""TF_Function: making one from a graph, and copying it to another."""

from tensorflow.core.framework.function_pb2 import FunctionDef

from support.models import v1


def without_hints(path):
    function = FunctionDef.FromString(path.read_bytes())
    function.ClearField("arg_attr")
    for node in function.node_def:
        node.ClearField("experimental_debug_info")
        if node.op == "Const":  # A tensor has more than one encoding.
            node.attr["value"].s = str(v1.make_ndarray(node.attr["value"].tensor)).encode()
    return function


def test_functions_are_made_as_tensorflow_makes_them(compare, tmp_path):
    compare("making_functions")
    ours, real = ({path.name: without_hints(path) for path in (tmp_path / side).iterdir()} for side in ("ours", "real"))
    assert len(real) == 5 and ours == real


def test_functions_and_their_gradients_are_copied_and_exported(compare, tmp_path):
    compare("copying_functions")
    ours, real = (v1.GraphDef.FromString((tmp_path / side / "exported.pb").read_bytes()) for side in ("ours", "real"))
    assert len(real.library.gradient) == 1 and ours.library.gradient == real.library.gradient
