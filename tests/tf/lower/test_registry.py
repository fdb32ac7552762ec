"""Each row of the op table agrees with TensorFlow's op registry."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import tensorflow_text  # noqa: F401 - it registers its ops
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.python.framework import op_def_registry


@pytest.fixture(scope="module")
def table():
    printed = subprocess.check_output([os.environ["FLEXOR_BUILD"] + "/tests/tf_lower_print_rows"], text=True)
    rows = [SimpleNamespace(**json.loads(line)) for line in printed.splitlines()]
    for row in rows:
        row.defaults = {name: AttrValue.FromString(bytes.fromhex(encoded)) for name, encoded in row.defaults.items()}
        row.registered = op_def_registry.get(row.name)
    return rows


def assert_none(faults):
    assert not (listed := "\n".join(faults)), listed


def length_attribute(argument):
    return argument.number_attr or argument.type_list_attr


def test_each_op_is_registered_and_has_one_row(table):
    names = [row.name for row in table]
    assert_none(row.name for row in table if not row.registered or not row.found or names.count(row.name) > 1)


def test_defaults_are_tensorflows(table):
    """A row may also give a default where its op has none, as when one function serves several versions of an op."""
    assert_none(
        f"{row.name}: {attribute.name}={row.defaults[attribute.name]}, not {attribute.default_value}"
        for row in table
        for attribute in row.registered.attr
        if attribute.name in row.defaults
        and attribute.HasField("default_value")
        and row.defaults[attribute.name] != attribute.default_value
    )


def test_input_counts_are_tensorflows(table):
    """A row never refuses a count that TensorFlow takes, nor takes one that leaves out a single input."""

    def suits(row):
        lengths = [length_attribute(argument) for argument in row.registered.input_arg]
        least = {attribute.name: attribute.minimum for attribute in row.registered.attr}
        if not any(lengths):
            return row.inputs == len(lengths)
        return lengths.count("") <= -1 - row.inputs <= sum(least.get(length, 1) for length in lengths)

    # An Exit is given its whole loop's result, and none of its own inputs.
    assert_none(f"{row.name}: {row.inputs}" for row in table if not suits(row) and row.name not in ("Exit", "RefExit"))


def test_output_names_are_tensorflows(table):
    def named(row):
        return [[output.name, length_attribute(output)] for output in row.registered.output_arg]

    assert_none(f"{row.name}: {row.ports}, not {named(row)}" for row in table if row.ports != named(row))
    assert_none(row.name for row in table if bool(row.gives_flow) != (row.ports == [["flow_out", ""]]))


def test_ops_with_effects_are_tensorflows_stateful_ones(table):
    """The others only read state, make it, or change what nothing else can see."""
    idle = "Random|Multinomial|Truncated|^Var|HashTable|TensorArray|Gather|Find|Export|Size|Read(?!And)|Temporary"
    idle += "|DeepCopy|GuaranteeConst|Empty|Sentencepiece|Wordpiece"
    assert_none(row.name for row in table if row.has_effect and not row.registered.is_stateful)
    assert_none(
        row.name for row in table if row.registered.is_stateful and not row.has_effect and not re.search(idle, row.name)
    )
