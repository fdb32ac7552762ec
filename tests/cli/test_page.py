"""The page, driven in headless Chromium by a script that is added to its end."""

import html
import json
import re

import keras
import pytest
import tensorflow as tf

import flexor
from support.command import EXAMPLES, execute, json_of, output_of
from support.tracing import save_traced, trace

pytestmark = pytest.mark.slow

HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const textsOf = (selector) => all(selector).map((found) => found.textContent);
const click = (found) => found.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const type = (text) => { all("#search")[0].value = text; all("#search")[0].dispatchEvent(new Event("input")); };
"""


def in_browser(folder, model, script):
    output_of("shapes", model, "--html", folder / "page.html")
    return seen_in(folder, script)


def seen_in(folder, script):
    page = folder / "page.html"
    assert not re.search(r"\b(src|href)=|@import", page.read_text().split("<script>")[0])
    with page.open("a") as file:
        file.write(f"<script>{HELPERS} document.body.dataset.seen = JSON.stringify((() => {{ {script} }})());</script>")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={folder}/profile",
    ]
    dom = execute("chromium", *flags, "--window-size=1400,900", "--dump-dom", page.as_uri()).stdout
    return json.loads(html.unescape(re.search('<body data-seen="([^"]*)"', dom)[1]))


def test_a_click_on_a_size_lights_up_its_causes(tmp_path):
    script = """
        const size = all(".edge .kind2").findLast((found) => found.textContent === "max(length)");
        const colours = [size, all(".edge .kind1")[0]].map((found) => getComputedStyle(found).fill);
        click(size);
        return { colours, lit: textsOf(".box.lit title"), scopes: textsOf(".frame title") };"""
    seen = in_browser(tmp_path, EXAMPLES / "reshape_to_max_length" / "model", script)
    assert sorted(seen["lit"]) == ["Max", "Reshape", "serving_default_length"]
    assert len(set(seen["colours"])) == 2 and "boolean_mask" in seen["scopes"]


def test_the_page_gives_the_causes_that_why_does(tmp_path):
    model = EXAMPLES / "reshape_to_max_length" / "model"
    script = """return tensors.map((tensor) => [tensor.name, (tensor.sizes ?? []).map((size, axis) =>
        causesOf({ tensor, axis }).map(([index, text]) => [tensors[index].name, text]))]);"""
    seen = dict(in_browser(tmp_path, model, script))
    assert len(seen["Reshape:0"]) == 3
    for name, axes in seen.items():
        chains = json_of("why", model, name)["causes"]
        assert axes == [[[cause["tensor"], cause["text"]] for cause in reversed(chain)] for chain in chains]


def test_names_stay_text_and_problems_are_marked(tmp_path):
    name = "<img onerror=alert(1)><!--<script>\"'&"
    graph = trace(lambda x: tf.subtract(x[1:], x, "bad"), x=[None]).graph.as_graph_def()
    for node in graph.node:
        node.name = name + "</script>" if node.name == "bad" else node.name
        node.input[:] = [name + "</script>" if edge == "bad" else edge for edge in node.input]
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    seen = in_browser(tmp_path, tmp_path / "graph.pb", 'return [textsOf(".box.problem title"), all("img").length];')
    assert seen == [[name + "</script>"], 0]


def test_search_opens_the_way_to_a_node_of_a_large_graph(tmp_path):
    def chain(x):
        for step in range(3000):
            x = tf.tanh(x, f"step_{step}")
        return x

    (tmp_path / "graph.pb").write_bytes(trace(chain, x=[None]).graph.as_graph_def().SerializeToString())
    script = """
        const before = all(".box").length;
        type("step_2345");
        click(all("#matches .row")[0]);
        return [before, all(".box").length, textsOf(".box.chosen title")];"""
    before, after, chosen = in_browser(tmp_path, tmp_path / "graph.pb", script)
    assert max(before, after) < 150 and chosen == ["step_2345"]


def labels_of(folder, network):
    network.export(folder / "model", verbose=False)
    script = "return root.children.find((child) => child.count > 100).children.map((child) => child.label);"
    return in_browser(folder, folder / "model", script)


def residual_network(name_of):
    x = first = keras.Input((None, 2))
    for block in range(24):
        y = keras.layers.Conv1D(2, 1, name=name_of(block, "conv"))(x)
        for step in range(4):
            y = keras.layers.Activation("tanh", name=name_of(block, f"tanh{step}"))(y)
        x = keras.layers.Add(name=name_of(block, "add"))([x, y])
    return keras.Model(first, x)


def test_many_layers_fold_by_the_starts_of_their_names(tmp_path):
    labels = labels_of(tmp_path, residual_network(lambda block, kind: f"stage{block // 8}_block{block}_{kind}"))
    assert labels == ["stage0", "stage1", "stage2"]


def test_many_layers_with_plain_names_fold_by_their_blocks(tmp_path):
    labels = labels_of(tmp_path, residual_network(lambda block, kind: f"{kind}_{block}"))
    assert len(labels) > 20 and all(re.fullmatch(r"conv_\d+ … add_\d+(/\w+)?", label) for label in labels)


def test_a_scope_that_is_opened_stays_in_view(tmp_path):
    def chain(x):
        for scope in range(40):
            with tf.name_scope(f"layer{scope}"):
                for _ in range(12):
                    x = tf.tanh(x)
        return x

    script = """
        const scope = root.children.find((child) => child.label === "layer20");
        const { x, y } = layout.node(scope.id);
        lookAt(x, y - canvas.clientHeight / 2 + 30, 1);
        click(all(".box.scope").find((box) => box.firstChild.textContent === "layer20"));
        const { top, bottom, left, right } = all(".frame rect")[0].getBoundingClientRect();
        return [top, left, canvas.clientHeight - bottom, canvas.clientWidth - right];"""
    assert min(in_browser(tmp_path, save_traced(tmp_path, chain, x=[None]), script)) >= 0


def test_a_notebook_shows_warnings_sizes_and_source_lines(tmp_path):
    def loss(x, wanted):
        return tf.reduce_mean(x[:, 2:3] - wanted)  # <b>bold</b>

    report = flexor.explain(
        lambda x, y: loss(tf.ensure_shape(x, [None, 4]), y), *map(tf.TensorSpec, [[None] * 2, [None]])
    )
    (tmp_path / "page.html").write_text(html.unescape(re.search('srcdoc="([^"]*)"', report._repr_html_())[1]))
    script = 'return [".box.warning title", "#sizes span", "#warnings .source", "b"].map(textsOf);'
    marked, sizes, (source,), bold = seen_in(tmp_path, script)
    assert (marked, sizes, bold) == (["sub"], ["x.1: 4"], [])
    assert source.endswith(f"- wanted)  # <b>bold</b>test_page.py:{loss.__code__.co_firstlineno + 1}")
