"""Each row of the op table agrees with TensorFlow's op registry."""

import os
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry


@pytest.fixture(scope="module")
def table():
    printed = subprocess.check_output([os.environ["FLEXOR_BUILD"] + "/tests/tf_lower_print_rows"], text=True)
    rows = []
    for line in printed.split("\0")[:-1]:
        name, inputs, defaults, outputs, has_effect = line.split("|")
        defaults = dict(re.findall(r"(\w+)=('[^']*'|\S+)", defaults))
        rows.append(SimpleNamespace(name=name, inputs=int(inputs), defaults=defaults, outputs=outputs.split()))
        rows[-1].has_effect = int(has_effect)
        rows[-1].registered = op_def_registry.get(name)
    return rows


def assert_none(faults):
    assert not (listed := "\n".join(faults)), listed


def length_attribute(argument):
    return argument.number_attr or argument.type_list_attr


def means(text, attribute):
    value = attribute.default_value
    match attribute.type:
        case "string":
            return text == f"'{value.s.decode()}'"
        case "int":
            return text == str(value.i)
        case "float":
            return "." in text and np.float32(text) == np.float32(value.f)
        case "bool":
            return text == str(value.b).lower()
        case "type":
            return text == tf.as_dtype(value.type).name
        case "shape":
            return text == ("?" if value.shape.unknown_rank else "()") and not value.shape.dim
        case "list(int)":
            return text == str(list(value.list.i)).replace(" ", "")
        case "list(float)":
            return np.array_equal(np.array(re.findall(r"[^][,]+", text), np.float32), value.list.f)
    return text == "[]" and not value.list.ListFields()


def test_each_op_is_registered_and_has_one_row(table):
    names = [row.name for row in table]
    assert_none(row.name for row in table if not row.registered or names.count(row.name) > 1)


def test_defaults_are_tensorflows(table):
    """A row may also give a default where its op has none, as when one function serves several versions of an op."""
    assert_none(
        f"{row.name}: {attribute.name}={row.defaults[attribute.name]}, not {attribute.default_value}"
        for row in table
        for attribute in row.registered.attr
        if attribute.name in row.defaults
        and attribute.HasField("default_value")
        and not means(row.defaults[attribute.name], attribute)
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
        return [f"{output.name}*{length_attribute(output)}".rstrip("*") for output in row.registered.output_arg]

    assert_none(
        f"{row.name}: {row.outputs}, not {named(row)}"
        for row in table
        if (row.outputs or ["output"]) != (named(row) or ["output"])
    )


def test_ops_with_effects_are_tensorflows_stateful_ones(table):
    """The others only read state, make it, or change what nothing else can see."""
    idle = "Random|Multinomial|Truncated|^Var|HashTable|TensorArray|Gather|Find|Export|Size|Read(?!And)|Temporary"
    idle += "|DeepCopy|GuaranteeConst|Empty"
    assert_none(row.name for row in table if row.has_effect and not row.registered.is_stateful)
    assert_none(
        row.name for row in table if row.registered.is_stateful and not row.has_effect and not re.search(idle, row.name)
    )
