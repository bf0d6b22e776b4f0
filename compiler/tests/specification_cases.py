"""Writes the examples of the ONNX specification itself, in the layout of tests/cases.

Usage: specification_cases.py FOLDER OPERATOR... An example's first input becomes the observation,
its other inputs become weights, and its first output is the action.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node as examples

TYPES = {
    "float16",
    "float32",
    "float64",
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "int64",
}


def is_representable(value):
    """Whether `value` is a small tensor of a type and range that the device holds exactly."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in TYPES:
        return False
    return value.size < 3000 and bool(np.all(np.abs(value.astype(float)) < 2**24))


def write_case(folder, example):
    graph, (inputs, outputs) = example.model.graph, example.data_sets[0]
    if not inputs or not all(map(is_representable, [*inputs, outputs[0]])):
        return
    # The device's observations are f32.
    if np.any(inputs[0].astype(np.float32) != inputs[0]):
        return
    if inputs[0].size == 0 or outputs[0].size == 0:
        return
    for declared, value in zip(graph.input[1:], inputs[1:], strict=True):
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), declared.name))
    del graph.input[1:], graph.output[1:]

    folder.mkdir(parents=True)
    onnx.save(example.model, folder / "policy.onnx")
    for name, value in [("observations", inputs[0]), ("actions", outputs[0])]:
        header = ",".join(f"{name}_{i}" for i in range(value.size))
        np.savetxt(
            folder / f"{name}.csv", value.reshape(1, -1), "%.9g", ",", header=header, comments=""
        )
    tolerance = 3e-3 if any(value.dtype == np.float16 for value in inputs) else 1e-4
    case = {"source": example.name, "tolerance": tolerance, "row_may_be_batch": True}
    (folder / "case.json").write_text(json.dumps(case))


def main(folder, operators):
    warnings.simplefilter("ignore")
    for example in examples.collect_testcases(None):
        is_supported = all(node.op_type in operators for node in example.model.graph.node)
        # An expanded example repeats another, with its operator written out.
        if is_supported and "_expanded" not in example.name:
            write_case(folder / example.name, example)


if __name__ == "__main__":
    main(Path(sys.argv[1]), set(sys.argv[2:]))
