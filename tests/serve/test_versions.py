import contextlib
import shutil
import threading

import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from support.served_models import place, signature
from support.serving import Server, predict_request, refusal_to_start, until

QUICK = "--file_system_poll_wait_seconds=0.01"


def serving(base, *flags):
    return Server("--model_name=m", f"--model_base_path={base}", QUICK, *flags)


def factor(server, ending="", name="m"):
    return server.outputs([1], ending=ending, name=name)[0]


@contextlib.contextmanager
def under_load(server, ending=""):
    """Calls by both protocols meanwhile, and gives the answers. None may fail."""
    answers, failures, done = set(), [], threading.Event()
    label = {"version_label": ending.rpartition("/")[2]} if ending else {}

    def keep_calling(call):
        try:
            while not done.is_set():
                answers.add(call())
        except Exception as error:
            failures.append(error)

    calls = [lambda: factor(server, ending), lambda: float(server.predict({"x": [1.0]}, **label)["y"][0])]
    threads = [threading.Thread(target=keep_calling, args=[call]) for call in calls]
    for thread in threads:
        thread.start()
    try:
        until(lambda: answers or failures)
        yield answers
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures


def write_config(path, *configs):
    text = "model_config_list {" + "".join(f"config {{ {config} }}" for config in configs) + "}"
    path.with_suffix(".new").write_text(text)
    return path.with_suffix(".new").rename(path)


def test_a_new_version_takes_over_and_can_be_rolled_back(scalers, tmp_path):
    place(scalers[1], tmp_path / "9")
    (tmp_path / "12").write_text("a file is no version")
    with serving(tmp_path) as server, under_load(server) as answers:
        place(scalers[2], tmp_path / "0010")
        until(lambda: server.states() == {10: "AVAILABLE", 9: "END"} and answers == {1, 2})
        assert server.call("/versions/9:predict", {"inputs": [1]})[0] == 404
        shutil.rmtree(tmp_path / "0010")
        until(lambda: server.states() == {10: "END", 9: "AVAILABLE"})
        shutil.rmtree(tmp_path / "9")
        until(lambda: "no numbered version" in server.log)
        assert factor(server) == 1


def test_a_half_copied_version_shows_and_is_tried_again(scalers, tmp_path):
    place(scalers[1], tmp_path / "1")
    whole = (scalers[2] / "saved_model.pb").read_bytes()
    with serving(tmp_path) as server, under_load(server) as answers:
        (tmp_path / "2").mkdir()
        until(lambda: "no saved_model.pb" in server.states().get(2, ""))
        (tmp_path / "2/saved_model.pb").write_bytes(whole[:999])
        until(lambda: "cut off" in server.states()[2])
        (tmp_path / "2/saved_model.pb").write_bytes(whole)
        until(lambda: "variables" in server.states()[2])
        broken = server.call("/versions/2")[1]["model_version_status"][0]
        assert (broken["state"], broken["status"]["error_code"], answers) == ("END", "NOT_FOUND", {1})
        shutil.copytree(scalers[2] / "variables", tmp_path / "2/variables")
        until(lambda: server.states() == {2: "AVAILABLE", 1: "END"} and answers == {1, 2})


def test_a_broken_latest_version_leaves_the_one_before_and_is_retried_in_time(scalers, tmp_path):
    place(scalers[1], tmp_path / "1")
    (place(scalers[2], tmp_path / "2") / "variables/variables.index").write_bytes(b"damaged")
    with serving(tmp_path, "--load_retry_interval_micros=1000", "--max_num_load_retries=3") as server:
        until(lambda: server.metric('flexor_loads_total{model_name="m",status="fail"}') == 4)
        assert factor(server) == 1 and server.log.count("cannot be loaded") == 1


def test_a_version_that_was_taken_with_half_of_an_asset_is_loaded_again(tmp_path):
    (words := tmp_path / "words.txt").write_text("a\nb\n")
    root = tf.Module()
    root.table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(words), "string", -2, "int64", -1), -1)
    tf.saved_model.save(root, tmp_path / "m/1", signature(lambda x: root.table.lookup(x), x=("string", [None])))
    (tmp_path / "m/1/assets/words.txt").write_text("a\n")
    with serving(tmp_path / "m") as server:
        assert server.outputs(["b"]) == [-1]
        shutil.copy(words, tmp_path / "m/1/assets")
        until(lambda: server.outputs(["b"]) == [1])


def test_an_empty_folder_is_waited_on_and_is_not_healthy(scalers, tmp_path):
    with serving(tmp_path) as server:
        assert server.fetch("/health")[0] == 503 and "no numbered version" in server.log
        place(scalers[3], tmp_path / "1")
        until(lambda: server.fetch("/health")[0] == 200)
        assert factor(server) == 3


def test_warm_up_requests_are_replayed_and_must_succeed(toolbox, tmp_path):
    def add_version(number, by):
        shutil.copytree(toolbox / "7", staged := tmp_path / "staged")
        (staged / "assets.extra").mkdir()
        with tf.io.TFRecordWriter(str(staged / "assets.extra/tf_serving_warmup_requests")) as writer:
            for request in [predict_request({"by": 0}, "count", "any"), predict_request({"by": by}, "count")]:
                writer.write(prediction_log_pb2.PredictionLog(predict_log={"request": request}).SerializeToString())
        staged.rename(tmp_path / str(number))

    add_version(1, 9)
    with serving(tmp_path, "--num_request_iterations_for_warmup=2") as server:
        assert server.outputs(0, "count") == 23
        add_version(2, "text")
        until(lambda: "warm-up requests fail: record 2: the input 'by' must be int32" in server.states().get(2, ""))
        assert server.outputs(0, "count") == 24
    with serving(tmp_path, "--enable_model_warmup=false") as server:
        assert server.outputs(0, "count") == 1


def test_a_config_file_gives_models_policies_and_labels(scalers, tmp_path):
    for number, model in scalers.items():
        place(model, tmp_path / str(number))
    text = f"""\ufeff# As Windows saves it.
        model_config_list: {{
          config: {{ name: "all", base_path: "{tmp_path}", model_platform: "tensorflow",
                     model_version_policy: {{all: {{}}}} }},
          config <
            name: 'd\\303\\251j\\u00e0' " vu"
            base_path: '{tmp_path}/'
            model_version_policy {{ specific {{ versions: [1, 2] }} }}
            version_labels {{ key: 'stable' value: 1 }};  # a comment
            version_labels: [{{ key: 'next one' value: 0x2 }}]
          >
          config {{ name: "two" base_path: "{tmp_path}" model_version_policy {{ latest {{ num_versions: 2 }} }} }}
        }}"""
    (tmp_path / "models.config").write_text(text, newline="\r\n")
    with Server("--model_config_file", tmp_path / "models.config") as server:
        odd = "d%C3%A9j%C3%A0%20vu"
        assert [list(server.states(name)) for name in ("all", odd, "two")] == [[3, 2, 1], [2, 1], [3, 2]]
        endings = ["", "/versions/1", "/labels/stable", "/labels/next%20one"]
        assert [factor(server, ending, odd) for ending in endings] == [2, 1, 1, 2]
        assert server.predict({"x": [1.0]}, name="déjà vu", version_label="stable")["y"] == 1
        assert server.call("/labels/stable", name=odd)[1]["model_version_status"][0]["version"] == "1"
        assert server.call("/labels/stable/metadata", name=odd)[1]["model_spec"]["version"] == "1"


def test_a_config_file_can_change_with_no_failed_request(scalers, tmp_path):
    def pinned(version):
        policy = f"model_version_policy {{ specific {{ versions: {version} }} }}"
        return f'name: "m" base_path: "{tmp_path}" {policy} version_labels {{ key: "stable" value: {version} }}'

    place(scalers[1], tmp_path / "1")
    config = write_config(tmp_path / "config", pinned(1), f'name: "other" base_path: "{scalers[3]}"')
    flags = [f"--model_config_file={config}", "--model_config_file_poll_wait_seconds=0.01", QUICK]
    with Server(*flags) as server, under_load(server, "/labels/stable") as answers:
        config.write_text("model_config_list { config {")
        until(lambda: "the models stay as they are" in server.log)
        assert factor(server, name="other") == 3
        write_config(config, pinned(2))
        until(lambda: server.states("other") == {3: "END"})
        assert answers == {1}
        place(scalers[2], tmp_path / "2")
        until(lambda: server.states() == {2: "AVAILABLE", 1: "END"} and answers == {1, 2})


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "has no model_config_list"),
        ("model_config_list {\n config { nmae: 'm' } }", "line 2: config has no field 'nmae'"),
        ("model_config_list { config { name: 'm' } }", "has no base_path"),
        ("model_config_list { config { name: m } }", "name takes some text in quotes"),
        ("model_config_list { config { name: 'm } }", "a string that ends on its line"),
        ("model_config_list { config { name: 'm' name: 'n' } }", "name is given twice"),
        (
            "model_config_list { config { name: 'm' base_path: '.' model_platform: 'caffe' } }",
            "'caffe' is not supported",
        ),
        ("model_config_list { config { name: 'm' base_path: 'gs://bucket/m' } }", "only local folders"),
        ("model_config_list { config [{ name: 'm' base_path: '.' }, { name: 'm' base_path: '.' }] }", "two models"),
        ("model_config_list {", "the file ends"),
        ("a {" * 1000, "32 deep"),
        ("m\0o\0", "UTF-16"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_config_file_is_refused_by_its_line(tmp_path, text, words):
    (tmp_path / "config").write_text(text)
    assert words in refusal_to_start(f"--model_config_file={tmp_path}/config", status=1)


@pytest.mark.measures
@pytest.mark.parametrize("reloads", [150, pytest.param(1000, marks=pytest.mark.slow)])
def test_memory_is_flat_over_reloads(scalers, tmp_path, reloads):
    def reload(numbers):
        for number in numbers:
            (tmp_path / str(number)).symlink_to(scalers[number % 3 + 1])
            until(lambda number=number: f"version {number - 1} is unloaded" in server.log)
            (tmp_path / str(number - 1)).unlink()
        return server.megabytes("RssAnon")

    (tmp_path / "0").symlink_to(scalers[1])
    with serving(tmp_path, "--file_system_poll_wait_seconds=0.001") as server, under_load(server):
        early = reload(range(1, 50))
        assert reload(range(50, reloads + 1)) < early + 1
        assert len(server.states()) == 17
