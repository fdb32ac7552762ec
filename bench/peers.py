"""Each way to run a workload. An opener returns a function from one case to a call of no arguments, which gives the
outputs. So what a user could prepare once for an input, such as making a tf.Tensor of it, is not timed."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from workloads import Feeds, Workload

import flexor

v1 = tf.compat.v1
Runner = Callable[[Feeds], Callable[[], object]]


def open_flexor(work: Workload, threads: int, cache: Path) -> Runner:
    flexor.set_threads(threads)
    if work.path.is_dir():
        model = flexor.load(work.path, work.signature, work.tags, outputs=work.outputs)
    else:
        model = flexor.load(work.path, inputs=list(work.cases[0]), outputs=work.outputs)
    return lambda case: partial(model, case)


def graph_of(work: Workload) -> v1.GraphDef:
    return v1.GraphDef.FromString(work.path.read_bytes())


def as_function(work: Workload) -> Callable:
    """It takes the inputs in the order of a case."""
    names = list(work.cases[0])
    if not work.path.is_dir():
        whole = v1.wrap_function(lambda: tf.import_graph_def(graph_of(work), name=""), [])
        return whole.prune(names, work.outputs)
    loaded = tf.saved_model.load(str(work.path), work.tags)

    def call(*inputs):
        return loaded.signatures[work.signature](**dict(zip(names, inputs, strict=True)))

    return call


def open_function(work: Workload, threads: int, cache: Path) -> Runner:
    function = as_function(work)
    return lambda case: partial(function, *map(tf.constant, case.values()))


def open_xla(work: Workload, threads: int, cache: Path) -> Runner:
    inner = as_function(work)
    function = tf.function(lambda *inputs: inner(*inputs), jit_compile=True, autograph=False)

    def prepare(case: Feeds) -> Callable[[], object]:
        inputs = list(map(tf.constant, case.values()))
        return partial(function.get_concrete_function(*inputs), *inputs)

    return prepare


def open_session(work: Workload, threads: int, cache: Path, between: int) -> Runner:
    config = v1.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=between or threads)
    session = v1.Session(graph=tf.Graph(), config=config)
    feeds, fetches = list(work.cases[0]), work.outputs
    with session.graph.as_default():
        if work.path.is_dir():
            signature = v1.saved_model.load(session, work.tags, str(work.path)).signature_def[work.signature]
            feeds = [signature.inputs[name].name for name in feeds]
            fetches = [signature.outputs[name].name for name in fetches or signature.outputs]
        else:
            tf.import_graph_def(graph_of(work), name="")
    call = session._make_callable_from_options(config_pb2.CallableOptions(feed=feeds, fetch=fetches))
    return lambda case: partial(call, *case.values())


def pick(names: list[str], case: Feeds) -> list[np.ndarray]:
    """Converters keep an input's name, but for its prefix or its ":0"."""
    bare = {name.removesuffix(":0"): x for name, x in case.items()}
    arrays = [bare[name.removesuffix(":0").removeprefix("serving_default_")] for name in names]
    return [np.array([item.decode() for item in x.flat]).reshape(x.shape) if x.dtype == object else x for x in arrays]


def open_openvino(work: Workload, threads: int, cache: Path) -> Runner:
    sys.modules["openvino_telemetry"] = None  # It would report each use to its maker.
    import openvino

    core = openvino.Core()
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    if work.path.is_dir():
        model = core.read_model(str(work.path))
    else:
        ranks = {name: [-1] * x.ndim for name, x in work.cases[0].items()}
        model = openvino.convert_model(str(work.path), input=ranks, output=work.outputs)
    compiled = core.compile_model(model, "CPU", options)
    request, known = compiled.create_infer_request(), {name.removesuffix(":0") for name in work.cases[0]}
    names = [next(name for name in port.names if name.removesuffix(":0") in known) for port in compiled.inputs]

    def prepare(case: Feeds) -> Callable[[], object]:
        inputs = pick(names, case)
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()

    return prepare


def open_onnx(work: Workload, threads: int, cache: Path) -> Runner:
    import onnxruntime

    path = cache / "model.onnx"
    if not path.exists():
        if work.path.is_dir():
            source = ["--saved-model", str(work.path), "--signature_def", work.signature, "--tag", ",".join(work.tags)]
        else:
            inputs = ",".join(
                f"{name}[{','.join(['-1'] * x.ndim)}]" if x.ndim else name for name, x in work.cases[0].items()
            )
            source = ["--graphdef", str(work.path), "--inputs", inputs, "--outputs", ",".join(work.outputs)]
        subprocess.run(
            [sys.executable, "-m", "tf2onnx.convert", *source, "--opset", "18", "--output", str(path)],
            capture_output=True,
        )
        path.touch()  # An empty file stands for a conversion that failed.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda case: partial(session.run, None, dict(zip(names, pick(names, case), strict=True)))


def open_litert(work: Workload, threads: int, cache: Path) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    path = cache / "model.tflite"
    if not path.exists():
        path.touch()  # An empty file stands for a conversion that failed.
        if work.path.is_dir():
            converter = tf.lite.TFLiteConverter.from_saved_model(str(work.path), [work.signature], set(work.tags))
        else:
            shapes = {name.removesuffix(":0"): list(x.shape) for name, x in work.cases[0].items()}
            outputs = [name.removesuffix(":0") for name in work.outputs]
            converter = v1.lite.TFLiteConverter.from_frozen_graph(str(work.path), list(shapes), outputs, shapes)
        path.write_bytes(converter.convert())
    interpreter = Interpreter(str(path), num_threads=threads)
    ports, results = interpreter.get_input_details(), [port["index"] for port in interpreter.get_output_details()]
    allocated: list[object] = [None]

    def run(inputs: list[np.ndarray], shapes: list[tuple]) -> list[np.ndarray]:
        if shapes != allocated[0]:
            for port, shape in zip(ports, shapes, strict=True):
                interpreter.resize_tensor_input(port["index"], shape)
            interpreter.allocate_tensors()
            allocated[0] = shapes
        for port, x in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    def prepare(case: Feeds) -> Callable[[], object]:
        inputs = pick([port["name"] for port in ports], case)
        return partial(run, inputs, [x.shape for x in inputs])

    return prepare


# A name's first word is the peer. Its figure is that of its fastest way in.
OPENERS = {
    "TensorFlow inline": partial(open_session, between=-1),
    "TensorFlow session": partial(open_session, between=0),
    "TensorFlow function": open_function,
    "Flexor": open_flexor,
    "XLA": open_xla,
    "OpenVINO": open_openvino,
    "ONNX-Runtime": open_onnx,
    "LiteRT": open_litert,
}
