"""What the model benchmark runs. It makes its own models, and reads others from folders.

Such a folder holds `model/` or `model.pb`; `case*.npz`, with inputs under `in/NAME`; and `about.json`, which gives the
`inputs` and `outputs`, and for a SavedModel the `signature` and `tags`.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from race import CACHE

Feeds = dict[str, np.ndarray]
SIZES = 8
WORDS = [f"word{index}" for index in range(2000)]
random = np.random.default_rng(0)


@dataclass
class Workload:
    name: str
    path: Path
    cases: list[Feeds]
    outputs: list[str] | None = None
    signature: str = "serving_default"
    tags: tuple[str, ...] = ("serve",)
    tolerance: float = 1e-3

    @property
    def shapes(self) -> dict[str, list[int | None]]:
        """What a user could tell a peer of each input: the sizes that are the same in every case."""
        return {
            name: [
                sizes[0] if len(set(sizes)) == 1 else None
                for sizes in zip(*(case[name].shape for case in self.cases), strict=True)
            ]
            for name in self.cases[0]
        }


def floats(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, "float32")


def save_function(path: Path, function: Callable, variables: list, **inputs: tuple) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.weights = variables
    specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in inputs.items()]
    tf.saved_model.save(module, str(path), tf.function(function, autograph=False).get_concrete_function(*specs))


def make_gnn(path: Path) -> None:
    import tensorflow as tf

    rounds = [[tf.Variable(floats(*shape) * 0.08) for shape in [(128, 64), (64,), (192, 64), (64,)]] for _ in range(3)]

    def network(nodes, senders, receivers):
        count = tf.shape(nodes)[0]
        for message, message_bias, update, update_bias in rounds:
            pairs = tf.concat([tf.gather(nodes, senders), tf.gather(nodes, receivers)], 1)
            messages = tf.nn.relu(pairs @ message + message_bias)
            largest = tf.maximum(tf.math.unsorted_segment_max(messages, receivers, count), 0)
            total = tf.math.unsorted_segment_sum(messages, receivers, count)
            nodes = tf.tanh(tf.concat([nodes, largest, total], 1) @ update + update_bias)
        return {"states": nodes}

    save_function(
        path, network, rounds, nodes=("float32", [None, 64]), senders=("int32", [None]), receivers=("int32", [None])
    )


def make_embedding_bag(path: Path) -> None:
    import tensorflow as tf

    table = tf.Variable(floats(20000, 64))

    def bags_of(ids, bags):
        # After a gather from the variable itself, TensorFlow would copy all of it for each plain read.
        rows = tf.convert_to_tensor(table)
        return {
            "mean": tf.math.segment_mean(tf.gather(rows, ids), bags),
            "sqrtn": tf.sparse.segment_sqrt_n(rows, ids, bags),
        }

    save_function(path, bags_of, [table], ids=("int64", [None]), bags=("int32", [None]))


def make_reshape_to_max_length(path: Path) -> None:
    import tensorflow as tf

    def trim(outputs, length):
        shape = tf.shape(outputs, tf.int64)
        rows = tf.boolean_mask(outputs, tf.sequence_mask(length, shape[1]))
        return {"padded": tf.reshape(rows, [shape[0], tf.reduce_max(length), 500])}

    save_function(path, trim, [], outputs=("float32", [None, None, 500]), length=("int64", [None]))


def make_text_classifier(path: Path) -> None:
    import keras
    import tensorflow as tf

    vectorise = keras.layers.TextVectorization(vocabulary=WORDS, ragged=True)
    table, weights = tf.Variable(floats(len(WORDS) + 2, 32)), tf.Variable(floats(32, 4))

    def classify(text):
        scores = tf.nn.softmax(tf.reduce_mean(tf.gather(table, vectorise(text)), 1) @ weights)
        return {"scores": scores, "label": tf.argmax(scores, 1)}

    save_function(path, classify, [table, weights, vectorise._lookup_layer.lookup_table], text=("string", [None]))


def make_control(path: Path) -> None:
    import tensorflow as tf

    weights = tf.Variable(floats(8, 4))
    save_function(path, lambda x: {"y": tf.nn.relu(x @ weights)}, [weights], x=("float32", [None, None, 8]))


def make_frozen_control(path: Path) -> None:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.nn.relu(tf.compat.v1.placeholder("float32", [None, None, 8], "x") @ floats(8, 4), "y")
    path.write_bytes(graph.as_graph_def().SerializeToString())


def keras_model(name: str):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    if name == "mlp":
        x = keras.Input([64], name="x")
        return keras.Model(x, layers.Dense(10, "softmax")(layers.Dense(256, "relu")(layers.Dense(256, "relu")(x))))
    if name == "gru":
        x = keras.Input([None, 64], name="x")
        return keras.Model(x, layers.GRU(128)(x))
    if name == "transformer":
        ids = keras.Input([None], dtype="int32", name="ids")
        x = layers.Embedding(1000, 128, mask_zero=True)(ids)
        for _ in range(2):
            x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
            x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(256, "gelu")(x)))
        return keras.Model(ids, layers.Dense(4)(layers.GlobalAveragePooling1D()(x)))
    return getattr(keras.applications, name)(
        weights=None, input_tensor=keras.Input([224, 224, 3], name="x"), classifier_activation=None
    )


def graph_case(nodes: int, edges: int, step: int) -> Feeds:
    nodes, edges = (round(size * (1 + (step - 4) / 30)) for size in (nodes, edges))
    senders, receivers = random.integers(nodes, size=(2, edges), dtype="int32")
    return {"nodes": floats(nodes, 64), "senders": senders, "receivers": receivers}


def bag_case(bags: int, step: int) -> Feeds:
    owners = np.repeat(np.arange(bags, dtype="int32"), random.integers(16 + step, 18 + step, bags))
    return {"ids": random.integers(20000, size=len(owners)), "bags": owners}


def trim_case(batch: int, time: int, step: int) -> Feeds:
    return {"outputs": floats(batch, time - step, 500), "length": np.full(batch, (time - step) * 9 // 10)}


def text_case(step: int) -> Feeds:
    lines = [" ".join(random.choice(WORDS, random.integers(5, 30))).title() + "." for _ in range(1 + 2 * step)]
    return {"text": np.array([line.encode() for line in lines], object)}


def spread(low: int, high: int, step: int) -> int:
    return low + (high - low) * step // (SIZES - 1)


MAKERS = {
    "control": make_control,
    "frozen_control": make_frozen_control,
    "gnn": make_gnn,
    "embedding_bag": make_embedding_bag,
    "reshape_to_max_length": make_reshape_to_max_length,
    "text_classifier": make_text_classifier,
}

# Each is a model's name, perhaps with a word for its size, and the inputs for each of the sizes.
CASES: dict[str, Callable[[int], Feeds]] = {
    "gnn small": lambda step: graph_case(30, 120, step),
    "gnn large": lambda step: graph_case(20000, 200000, step),
    "gru 1": lambda step: {"x": floats(1, spread(20, 100, step), 64)},
    "gru 32": lambda step: {"x": floats(32, spread(20, 100, step), 64)},
    "mlp": lambda step: {"x": floats(spread(1, 16, step), 64)},
    "transformer": lambda step: {"ids": random.integers(1, 1000, (1 + step % 4, spread(16, 64, step)), "int32")},
    "embedding_bag 1": lambda step: bag_case(1, step),
    "embedding_bag 2000": lambda step: bag_case(2000, step),
    "reshape_to_max_length small": lambda step: trim_case(2, 16, step),
    "reshape_to_max_length large": lambda step: trim_case(100, 300, step),
    "text_classifier": text_case,
    "MobileNetV2": lambda step: {"x": floats(1, 224, 224, 3)},
    "DenseNet121": lambda step: {"x": floats(1, 224, 224, 3)},
}
DENSE = ["MobileNetV2", "DenseNet121"]  # whose sizes do not change

# Models that any engine runs, one in each format, with two sizes that change.
CONTROLS = dict.fromkeys(["control", "frozen_control"], lambda step: {"x": floats(1 + step % 3, 2 + step, 8)})

# A change to this file makes the models again.
MODELS = CACHE / f"models-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"


def place_of(model: str) -> Path:
    return MODELS / (f"{model}.pb" if model.startswith("frozen") else model)


def model_path(model: str) -> Path:
    path = place_of(model)
    if not path.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        MAKERS.get(model, lambda path: keras_model(model).export(path, verbose=False))(unfinished)
        unfinished.rename(path)
    return path


def read_folder(folder: Path) -> Workload:
    about = json.loads((folder / "about.json").read_text())
    cases = [
        {name[3:]: x for name, x in np.load(path).items() if name.startswith("in/")}
        for path in sorted(folder.glob("case*.npz"))
    ]
    cases = [{name: x.astype(object) if x.dtype.kind == "S" else x for name, x in case.items()} for case in cases]
    (path,) = [path for path in (folder / "model", folder / "model.pb") if path.exists()]
    tolerance = max(about.get("tolerance", 0), Workload.tolerance)
    return Workload(
        folder.name, path, cases, about["outputs"], about.get("signature", ""), tuple(about.get("tags", ())), tolerance
    )


def is_own(name: str) -> bool:
    return name in CASES or name in CONTROLS


def is_made(name: str) -> bool:
    return not is_own(name) or place_of(name.split()[0]).exists()


def title(name: str) -> str:
    return name if is_own(name) else Path(name).name


@cache
def find(name: str) -> Workload:
    """One of CASES or CONTROLS, or a folder. Every process gets the same inputs."""
    global random
    if not is_own(name):
        return read_folder(Path(name))
    path = model_path(name.split()[0])
    random = np.random.default_rng(1)
    cases = [(CASES | CONTROLS)[name](step) for step in range(SIZES)]
    return (
        Workload(name, path, cases)
        if path.is_dir()
        else Workload(name, path, [{"x:0": case["x"]} for case in cases], ["y:0"])
    )
