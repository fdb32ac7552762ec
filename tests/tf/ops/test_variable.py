from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.data import DTYPES, dtypes_of, f32, floats, i32, i64, values
from support.harness import Refused, Row, load_graph, rows
from support.variables import after, changing, holding, is_resource

raw = tf.raw_ops


def own_name(op):
    return "resource" if is_resource(op) and "Nd" not in op and "Slice" not in op else "ref"


def change(kind, op, x, **arguments):
    return kind(changing(op, own_name(op)), **{own_name(op): x}, **arguments)


@rows("Assign", "AssignVariableOp")
def test_assign(op):
    for dtype in DTYPES:
        yield change(Row, op, values(dtype, 2), value=values(dtype, 2)).only("dynamic")
    yield change(Row, op, floats(2), value=floats(3, 0), validate_shape=False)
    yield change(Refused, op, floats(2), value=floats(3), validate_shape=True)


@rows("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def test_updates(op):
    for dtype in dtypes_of(op, "dtype" if is_resource(op) else "T"):
        yield change(Row, op, values(dtype, 37), value=values(dtype, 37)).only("dynamic")
    for shape in ((), (0,), (2, 3)):
        yield change(Row, op, floats(*shape), value=floats(*shape))
    yield change(Refused, op, floats(2), value=floats(1))


@rows(
    *(
        f"{style}Scatter{how}"
        for style in ("", "Resource")
        for how in ["Add", "Div", "Max", "Min", "Mul", "Sub", "Update"]
    )
)
def test_scatters(op):
    for dtype in ("float32", "float64", "int32"):
        yield change(Row, op, values(dtype, 4, 3), indices=i32([3, 0, 3]), updates=values(dtype, 3, 3, low=1))
    yield change(Row, op, floats(4), indices=i64([[1], [2]]), updates=f32(2))
    yield change(Row, op, floats(4, 2), indices=i32([]), updates=floats(0, 2))
    yield change(Refused, op, floats(4), indices=i32([4]), updates=floats(1))
    yield change(Refused, op, floats(4), indices=i32([0, 1]), updates=floats(3))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_scatter_refuses_to_divide_complex_numbers(dtype):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(dtype, [2], name="x")
        tf.identity(changing("ScatterDiv", "ref")(ref=x, indices=[1, 0], updates=x)[0], name="y")
    with pytest.raises(flexor.UnsupportedError, match=f"it is not supported on {dtype}"):
        load_graph(graph.as_graph_def(), inputs=["x:0"], outputs=["y:0"])({"x:0": values(dtype, 2)})


@rows(*(f"{style}ScatterNd{how}" for style in ("", "Resource") for how in ["Add", "Max", "Min", "Sub", "Update"]))
def test_scatters_by_position(op):
    yield change(Row, op, floats(3, 2, 2), indices=i32([[2, 1], [0, 0], [2, 1]]), updates=floats(3, 2))
    yield change(Row, op, values("int64", 3), indices=i64([[1]]), updates=i64([4]))
    yield change(Refused, op, floats(3), indices=i32([[3]]), updates=floats(1))


@rows("StridedSliceAssign", "ResourceStridedSliceAssign")
def test_slices(op):
    bounds = {"begin": i32([1, -1]), "end": i32([2, 0]), "strides": i32([1, -2])}
    yield change(Row, op, floats(3, 4), value=floats(1, 2), **bounds)
    yield change(Row, op, values("string", 3, 4), value=values("string", 2, 2), begin_mask=1, **bounds)
    yield change(Row, op, floats(3, 4), value=floats(2), shrink_axis_mask=1, **bounds)
    yield change(Refused, op, floats(3, 4), value=floats(1, 3), **bounds)


@rows("VarHandleOp", "ReadVariableOp", "VariableShape", "ResourceGather", "ResourceGatherNd", "DisableCopyOnRead")
def test_reading(op):
    def build(x, indices):
        variable = holding("Resource", x)
        return (
            after(raw.DisableCopyOnRead(resource=variable), variable, x.dtype),
            raw.VariableShape(input=variable, out_type=tf.int64),
            raw.ResourceGather(resource=variable, indices=indices, dtype=x.dtype),
            raw.ResourceGatherNd(resource=variable, indices=indices, dtype=x.dtype),
        )

    yield Row(build, x=floats(3, 2), indices=i32([[2, 1]]))
    yield Row(build, x=values("string", 3), indices=i64([[0], [2]]))
    yield Refused(build, x=floats(3, 2), indices=i32([[3, 1]]))


@rows("VarIsInitializedOp")
def test_whether_a_resource_is_set(op):
    def build(x):
        unset = raw.VarHandleOp(dtype=x.dtype, shape=[], shared_name="unset")
        return [raw.VarIsInitializedOp(resource=handle) for handle in (unset, holding("Resource", x))]

    yield Row(build, x=floats())


@rows("IsVariableInitialized", "Variable", "VariableV2")
def test_whether_a_reference_is_set(op):
    def build(x):
        variables = raw.Variable(shape=[2], dtype=x.dtype), holding("", x)
        return [raw.IsVariableInitialized(ref=variable) for variable in variables]

    yield Row(build, x=floats())


@rows("CountUpTo", "ResourceCountUpTo")
def test_counting(op):
    def build(x):
        variable = holding(op, x)
        count = getattr(raw, op)(
            limit=3, **({"resource": variable, "T": x.dtype} if is_resource(op) else {"ref": variable})
        )
        return count, after(count, variable, x.dtype)

    yield Row(build, x=i32(2))
    yield Row(build, x=i64(-4))
    yield Refused(build, x=i32(3))


@rows("TemporaryVariable", "DestroyTemporaryVariable")
def test_temporary_variables(op):
    def build(x, y):
        total = raw.Assign(ref=raw.TemporaryVariable(shape=[2], dtype=x.dtype, var_name="sum"), value=x)
        with tf.control_dependencies([raw.AssignAdd(ref=total, value=y), raw.AssignAdd(ref=total, value=y)]):
            return raw.DestroyTemporaryVariable(ref=total, var_name="sum")

    yield Row(build, x=floats(2), y=floats(2))
    yield Refused(build, x=floats(2), y=floats(3))


@pytest.fixture(scope="module")
def saved_counter(tmp_path_factory):
    module = tf.Module()
    module.counts = tf.Variable(np.zeros(4096, np.float32))

    def add(at):
        module.counts.assign_add(tf.ones(4096))
        module.counts.scatter_add(tf.IndexedSlices(tf.ones(tf.shape(at)), at))
        return {"counts": module.counts.read_value()}

    def swap(at):
        before = module.counts.read_value()
        module.counts.scatter_update(tf.IndexedSlices(-tf.ones(tf.shape(at)), at))
        return {"before": before * 1, "after": module.counts.read_value()}

    functions = {"add": add, "swap": swap, "read": lambda at: {"counts": tf.gather(module.counts, at)}}
    spec = [tf.TensorSpec([None], tf.int32, "at")]
    signatures = {name: tf.function(function, spec, autograph=False) for name, function in functions.items()}
    path = tmp_path_factory.mktemp("counter")
    tf.saved_model.save(module, str(path), signatures)
    return path


def test_a_variable_is_kept_between_calls(saved_counter):
    model = flexor.load(saved_counter, signature="add")
    first = model(at=i32([0]))["counts"]
    assert model(at=i32([1]))["counts"][:3].tolist() == [3, 3, 2]
    assert first[:3].tolist() == [2, 1, 1]


def test_an_update_leaves_an_earlier_read_alone(saved_counter):
    model = flexor.load(saved_counter, signature="swap")
    for at in range(3):
        results = model(at=i32([at]))
        assert (results["before"][at], results["after"][at]) == (0, -1)


def test_a_failed_update_unlocks_its_variable(saved_counter):
    model = flexor.load(saved_counter, signature="add")
    with pytest.raises(flexor.InputError):
        model(at=i32([4096]))
    assert model(at=i32([0]))["counts"][:2].tolist() == [3, 2]


def test_concurrent_updates_lose_none(saved_counter):
    model = flexor.load(saved_counter, signature="add")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [model(at=i32([0, 0])) for _ in range(250)], range(4)))
    assert model(at=i32([]))["counts"][:2].tolist() == [3001, 1001]
