import pytest
import tensorflow as tf

from support.tracing import load_traced, text_of, texts, zeros


def load(**shapes):
    def function(x, y):
        return tf.concat([tf.boolean_mask(x, y > 0, name="kept"), x], 0, name="joined")

    return load_traced(function, shapes, x=[None, None], y=[None])


def test_sizes_are_named_tied_and_fixed():
    model = load(x=("batch", 12), y=("batch",))
    assert text_of(model.inputs["y"].shape) == "[batch]"
    assert text_of(model.shape_of("joined")) == "[batch + count(Greater), 12]"
    assert texts(model.requires) == []


def test_runs_check_them():
    model = load(x=("batch", 12), y=("batch",))
    assert model(x=zeros(2, 12), y=[1, 0])["out"].shape == (3, 12)
    with pytest.raises(ValueError, match=r"\[batch, 12\], not \[2, 11\]"):
        model(x=zeros(2, 11), y=[1, 0])
    with pytest.raises(ValueError, match="batch is 2 on axis 0 of the input 'x', but 3 on axis 0 of 'y'"):
        model(x=zeros(2, 12), y=[1, 0, 0])


def test_an_inner_tensor_can_be_fixed():
    model = load(**{"kept/GatherV2": (4, None)})
    assert text_of(model.outputs["out"].shape) == "[x.0 + 4, x.1]"
    assert model(x=zeros(5, 1), y=[1, 1, 0, 1, 1])["out"].shape == (9, 1)
    with pytest.raises(ValueError, match=r"\[3, 1\] where \[4, \?\] is needed"):
        model(x=zeros(5, 1), y=[1, 1, 0, 0, 1])


def test_an_inner_size_can_be_named_or_tied():
    assert text_of(load(GatherV2=("chosen", "width")).outputs["out"].shape) == "[x.0 + chosen, width]"
    model = load(x=("n", None), GatherV2=("n", None))
    assert text_of(model.outputs["out"].shape) == "[2 * n, x.1]"
    with pytest.raises(ValueError, match="GatherV2"):
        model(x=zeros(2, 1), y=[1, 0])


def test_a_contradiction_inside_is_a_problem():
    assert "where [?] is needed" in str(load(joined=(None,)).problems[0])


def test_an_open_rank_can_be_given():
    assert text_of(load_traced(lambda x: -x, {"x": ("n", 2)}, x=None).outputs["out"].shape) == "[n, 2]"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"y": (1, 2)}, r"'y' has the shape \[\?\], and cannot have \[1, 2\]"),
        ({"x": ("a+b", 2)}, "neither a size, a name nor"),
        ({"x": (-2, 2)}, "neither a size, a name nor"),
        ({"x": "batch"}, "must be a tuple"),
        ({"gatherv": (1,)}, "come close: .*kept/GatherV2:0"),
    ],
)
def test_a_wrong_what_if_is_refused(shapes, message):
    with pytest.raises(ValueError, match=message):
        load(**shapes)
