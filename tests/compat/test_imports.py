"""What the bindings' own tests build, import and load."""

import tensorflow as tf

from support.models import v1


def test_importing_what_was_built(compare):
    compare("import_what_was_built", order=sorted)


def test_ops_that_are_built_but_never_run(compare):
    compare("built_but_not_run")


def test_no_tags_match_only_a_model_that_has_none(compare, tmp_path):
    for name, tags in {"untagged": [], "tagged": ["serve"]}.items():
        with tf.Graph().as_default(), v1.Session() as session:
            tf.constant(1.0)
            builder = v1.saved_model.Builder(str(tmp_path / name))
            builder.add_meta_graph_and_variables(session, tags)
            builder.save()
    compare("empty_tags", "../untagged", "../tagged")
