"""Op definitions are TensorFlow's, and so is all that building a node does with them."""

import json
import subprocess

import pytest
import tensorflow_text  # noqa: F401 - it registers its ops
from google.protobuf import text_format
from tensorflow.core.framework.api_def_pb2 import ApiDef
from tensorflow.core.framework.kernel_def_pb2 import KernelList
from tensorflow.core.framework.op_def_pb2 import OpDef, OpList
from tensorflow.python.framework import op_def_registry

from support import models
from support.clients import BUILD, run
from support.models import v1

GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node {
  name: "imported" op: "Cast" input: "x"
  attr { key: "SrcT" value { type: DT_FLOAT } } attr { key: "DstT" value { type: DT_INT32 } }
}
library { function {
  signature {
    name: "twice" input_arg { name: "a" type_attr: "T" } output_arg { name: "b" type_attr: "T" }
    attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }
  }
  node_def { name: "sum" op: "AddV2" input: ["a", "a"] attr { key: "T" value { placeholder: "T" } } }
  ret { key: "b" value: "sum:z:0" }
} }
versions { producer: 2129 }
"""


@pytest.fixture
def graph(tmp_path):
    return models.write(tmp_path / "graph.pb", text_format.Parse(GRAPH, v1.GraphDef()))


def written(tmp_path, name, message):
    return [message.FromString((tmp_path / side / name).read_bytes()) for side in ("ours", "real")]


def essentials(definition):
    """Without prose, deprecations and the types of handles, and with the allowed dtypes as a set."""
    plain = OpDef.FromString(definition.SerializeToString())
    for field in ("summary", "description", "deprecation"):
        plain.ClearField(field)
    for argument in (*plain.input_arg, *plain.output_arg):
        argument.ClearField("description")
        argument.ClearField("experimental_full_type")
    for attribute in plain.attr:
        attribute.ClearField("description")
        if dtypes := attribute.allowed_values.list.type:
            dtypes[:] = sorted(set(dtypes))
    return plain


def test_every_row_has_tensorflows_definition(compare, graph, tmp_path):
    compare("registries", graph, "ConcatV2", "twice", "NoSuchOp")
    defined = {op.name: op for op in written(tmp_path, "ops.pb", OpList)[0].op}
    printed = subprocess.check_output([BUILD / "tests/tf_lower_print_rows"], text=True)
    rows = {json.loads(line)["name"] for line in printed.splitlines()}
    assert not rows - set(defined), "compat/op_table.inc lacks these"
    for name, definition in defined.items():
        assert definition == essentials(op_def_registry.get(name))

    ours, real = written(tmp_path, "ConcatV2", OpDef)
    assert ours == essentials(real)
    ours, real = written(tmp_path, "twice", OpDef)
    assert ours == real

    kernels = written(tmp_path, "kernels.pb", KernelList)[0].kernel
    files = {"MergeV2Checkpoints", "ReadFile", "RestoreV2", "SaveV2"}
    datasets = {"Iterator", "IteratorGetNext", "IteratorV2", "MakeIterator", "TensorDataset", "TensorSliceDataset"}
    assert {kernel.op for kernel in kernels} == rows | files | datasets
    kernels = written(tmp_path, "kernels_of_add.pb", KernelList)[0].kernel
    assert [(kernel.op, kernel.device_type) for kernel in kernels] == [("Add", "CPU")]


@pytest.mark.parametrize("scenario", ["node_refusals", "built_and_not_run", "eager_definitions"])
def test_with_no_model(compare, scenario):
    compare(scenario)


def test_a_graph_that_is_built_here_runs_in_tensorflow(compare, clients, graph, tmp_path):
    compare("completed", graph)
    ours, real = written(tmp_path, "built.pb", v1.GraphDef)
    for own, node in zip(ours.node[2:], real.node[2:], strict=True):
        node.ClearField("experimental_type")
        assert own == node or own.op == "Const"  # whose value may be encoded in two ways
    for client in clients.values():
        assert run(client, "run_completed", tmp_path / "ours/built.pb").stdout.split()[-2:] == ["26", "58"]


def test_names_of_nodes(compare):
    compare("names", "const/0/[1 2]", "list(int),int", "a^b", "_a", "-a", "a>b", "a>", "a>_b", ".0/a_b-c", "é")


APIS = [
    """op {
  graph_op_name: "Cumsum"
  visibility: HIDDEN
  endpoint { name: "math.cumsum" deprecated: true }
  in_arg { name: "x" rename_to: "values" description: "Summed along `axis`." }
  out_arg { name: "out" description: "Like `x`." }
  attr { name: "reverse" rename_to: "backward" default_value { b: true } }
  attr { name: "Tidx" default_value { type: DT_INT64 } }
  arg_order: ["axis", "x"]
  summary: "`Cumsum` of `x`."
  description: <<END
With `reverse`, "from the end": a \\ b.

  END is only a word here.
END
}
op { graph_op_name: "Absent" summary: "Ignored." }""",
    'op { graph_op_name: "Cumsum" description_prefix: "Before." description_suffix: <<MARK\nAfter.\nMARK }',
    'op { graph_op_name: "Cumsum" in_arg { name: "y" } }',
    'op { graph_op_name: "Cumsum" attr { name: "y" } }',
    'op { graph_op_name: "Cumsum" arg_order: ["x", "x"] }',
    'op { graph_op_name: "Cumsum" visibility: FAINT }',
    'op { graph_op_name: "Cumsum" description: <<END\nendless',
    "op {",
]


@pytest.mark.parametrize("texts", [[], APIS], ids=["plain", "overridden"])
def test_a_map_of_apis(compare, tmp_path, texts):
    ops = OpList(op=[op_def_registry.get("Cumsum"), op_def_registry.get("Neg")])
    compare("api_map", models.write(tmp_path / "ops.pb", ops), "Cumsum", *texts)
    ours, real = written(tmp_path, "api.pb", ApiDef)
    assert ours == real
