"""SavedModels, .meta graphs and frozen graphs load as TensorFlow writes them."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import flexor
from support import models
from support.data import f32, i64
from support.models import WEIGHTS, X, Y, v1


def assert_dense(path, **options):
    assert_array_equal(flexor.load(path, **options)(x=X)["y"], Y)


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("options", [{}, {"strip_default_attrs": True}, {"as_text": True}])
def test_tensorflow_1(tmp_path, resource, options):
    folder = models.dense_v1(tmp_path / "model", resource, **options)
    assert_dense(folder)
    assert_dense(next(folder.glob("saved_model.pb*")))


def test_tensorflow_2_by_any_path(tmp_path, monkeypatch):
    folder = shutil.move(models.dense_v2(tmp_path / "model"), tmp_path / "modèle d'été 100%s [1]")
    assert_dense(folder)
    assert_dense(f"{folder}//")
    monkeypatch.chdir(folder)
    for path in [".", "saved_model.pb", "variables/.."]:
        assert_dense(path)


def test_a_folder_of_links(tmp_path):
    folder = models.dense_v1(tmp_path / "blobs")
    assert_dense(
        shutil.copytree(folder, tmp_path / "model", copy_function=lambda old, new: (tmp_path / new).symlink_to(old))
    )


def test_signatures(tmp_path):
    assert_dense(models.dense_v2(tmp_path / "one", ["only"]))
    folder = models.dense_v2(tmp_path / "two", ["first", "second"])
    assert_dense(folder, signature="second")
    with pytest.raises(flexor.InputError, match="name one of: first, second$"):
        flexor.load(folder)
    with pytest.raises(flexor.InputError, match="no signature 'third'. It has: first, second$"):
        flexor.load(folder, "third")


def test_tags(tmp_path):
    folder = models.dense_v1(tmp_path / "model", tags=["transform"])
    assert_dense(folder)

    def add_graph(tags, output):
        with models.edited(folder) as saved:
            saved.meta_graphs.append(saved.meta_graphs[0])
            saved.meta_graphs[-1].meta_info_def.tags[:] = tags
            saved.meta_graphs[-1].signature_def["serving_default"].outputs["y"].name = output

    add_graph(["serve", "gpu"], "product:0")
    assert_dense(folder, tags="transform")
    assert_array_equal(flexor.load(folder, tags=["gpu", "serve"])(x=X)["y"], X @ WEIGHTS)
    with pytest.raises(flexor.InputError, match=r"tags \[serve\]. It has: \[transform\], \[serve, gpu\]"):
        flexor.load(folder)
    add_graph(["serve"], "x:0")
    assert_array_equal(flexor.load(folder)(x=X)["y"], X)


@pytest.mark.parametrize("resource", [False, True])
def test_a_hub_module_has_no_saver_and_no_tags(tmp_path, resource):
    with models.session() as opened:
        halves = v1.fixed_size_partitioner(2)
        weights = v1.get_variable(
            "part", initializer=tf.constant(WEIGHTS / 2), partitioner=halves, use_resource=resource
        )
        whole = v1.Variable(WEIGHTS / 2, name="scope/whole", use_resource=resource)
        folder = models.save_v1(opened, tmp_path / "module", {"default": models.dense(whole + weights)}, tags=["train"])
    with models.edited(folder) as saved:
        saved.meta_graphs[0].ClearField("saver_def")
        saved.meta_graphs.append(saved.meta_graphs[0])
        saved.meta_graphs[1].meta_info_def.ClearField("tags")
    assert_dense(folder)
    assert_dense(folder, tags=[])


@pytest.mark.parametrize("collection", ["saved_model_main_op", "legacy_init_op", "table_initializer"])
def test_initialisers_run_with_asset_paths(tmp_path, collection):
    with models.session() as opened:
        asset = tf.constant(str(models.write(tmp_path / "words.txt", "a\n")))
        path = v1.Variable("", collections=[])
        v1.add_to_collection(collection, path.assign(asset).op)
        signature = v1.saved_model.predict_signature_def({"x": v1.placeholder(tf.int32)}, {"path": tf.identity(path)})
        folder = models.save_v1(opened, tmp_path / "model", {"serving_default": signature}, assets_collection=[asset])
    assert flexor.load(folder)()["path"].item() == bytes(folder / "assets/words.txt")


def test_an_asset_cannot_lie_outside_the_folder(tmp_path):
    module = tf.Module()
    module.asset = tf.saved_model.Asset(models.write(tmp_path / "words.txt", "a\n"))
    serve = tf.function(lambda: {"path": tf.identity(module.asset.asset_path)}, input_signature=[], autograph=False)
    folder = tmp_path / "model"
    tf.saved_model.save(module, str(folder), serve)
    assert flexor.load(folder)()["path"].item() == bytes(folder / "assets/words.txt")
    for name in ["../../words.txt", "a/.././../../words.txt"]:
        with models.edited(folder) as saved:
            saved.meta_graphs[0].asset_file_def[0].filename = name
        with pytest.raises(flexor.ModelError, match="reads only its own files"):
            flexor.load(folder)


def test_sparse_and_ragged_ends_of_tensorflow_1(tmp_path):
    with models.session() as opened:
        ends = {"s": v1.sparse_placeholder(tf.float32), "r": v1.ragged.placeholder(tf.float32, 2, [])}
        results = {name: end.with_values(end.values * 2) for name, end in ends.items()}
        infos = [{name: v1.saved_model.build_tensor_info(t) for name, t in side.items()} for side in (ends, results)]
        folder = models.save_v1(opened, tmp_path / "model", {"f": v1.saved_model.build_signature_def(*infos)})
    inputs = {"s.indices": i64([[0, 1]]), "s.values": f32([3]), "s.dense_shape": i64([1, 2])}
    inputs |= {"r.values": f32([1, 2]), "r.row_splits": i64([0, 2]), "r.row_splits_1": i64([0, 0, 2])}
    outputs = flexor.load(folder)(inputs)
    assert outputs.keys() == inputs.keys()
    for name, value in inputs.items():
        assert_array_equal(outputs[name], value * 2 if name.endswith("values") else value)
    assert set(flexor.load(folder, outputs="s").outputs) == {"s.indices", "s.values", "s.dense_shape"}


def test_sparse_and_ragged_arguments_of_tensorflow_2(tmp_path):
    specs = [tf.SparseTensorSpec([None, None]), tf.RaggedTensorSpec([None, None])]
    serve = tf.function(lambda s, r: {"y": s.values + r.values, "ends": r.row_splits}, specs, autograph=False)
    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    arrays = [i64([[0, 1]]), f32([3]), i64([1, 2]), f32([4]), i64([0, 1])]
    model = flexor.load(tmp_path)
    for names in ["s s_1 s_2 r r_1", "s.indices s.values s.dense_shape r.values r.row_splits"]:
        assert model(dict(zip(names.split(), arrays, strict=True)))["y"] == [7]


@pytest.mark.parametrize("ending", [".meta", "", ".index", ".data-00000-of-00001"])
def test_a_meta_graph_with_its_checkpoint(tmp_path, ending):
    with models.session() as opened:
        models.dense(v1.Variable(WEIGHTS))
        v1.train.AdamOptimizer().minimize(opened.graph.get_tensor_by_name("y:0"))
        opened.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(opened, str(tmp_path / "model.ckpt"), global_step=7)
    assert_array_equal(flexor.load(prefix + ending, outputs="y:0")(x=X)["y:0"], Y)


def test_any_tensor_of_a_frozen_graph_is_an_input_or_output(tmp_path):
    path = models.write(tmp_path / "graph.pb", models.frozen())
    model = flexor.load(path)
    assert (list(model.inputs), list(model.outputs)) == (["x:0"], ["y:0"])
    outputs = flexor.load(path, outputs=["product", "weights:0", "x:0"])(x=X)
    np.testing.assert_equal(outputs, {"product": X @ WEIGHTS, "weights:0": WEIGHTS, "x:0": X})
    assert flexor.load(path, inputs="product:0")(product=f32([[-3, 0, 3]]))["y:0"].tolist() == [[0, 1, 4]]
    assert not flexor.load(path, inputs=["x", "weights"])(x=X, weights=-np.ones((4, 3), np.float32))["y:0"].any()


def test_an_old_graph_out_of_order_with_parts_that_are_not_needed(tmp_path):
    graph = models.frozen()
    graph.ClearField("versions")
    graph.node.add(name="custom", op="NoSuchOp", input=["y"])
    graph.library.function.add().signature.name = "unused"
    graph.node.reverse()
    for node in graph.node:
        node.device = "/device:GPU:0"
        for name in {"T", "transpose_a", "transpose_b"} & set(node.attr):
            del node.attr[name]
        if node.name == "x":
            node.attr["shape"].shape.Clear()
    assert_array_equal(flexor.load(models.write(tmp_path / "graph.pb", graph), outputs="y")(x=X)["y"], Y)
