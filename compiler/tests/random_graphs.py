"""Writes seeded random graphs, with ONNX Runtime's outputs, in the layout of tests/cases.

Usage: random_graphs.py FOLDER FIRST_SEED COUNT. Each graph is a chain of random blocks, each of
which exercises one operator with random attributes, on shapes left behind by the others.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from random_blocks import BLOCKS

ROWS = 6
OPSETS = [9, 10, 11, 12, 13, 15, 17, 18, 20, 21, 23, 24, 26, 28]


class Graph:
    """A growing graph, in which a value is a name."""

    def __init__(self, rng, opset):
        self.rng, self.opset = rng, opset
        self.nodes, self.weights = [], []
        self.input_shape = [1, *self.sizes(self.int(1, 3), 2, 5)]
        self.seen = []

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def sizes(self, count, low=1, high=4):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, options):
        return options[self.int(0, len(options) - 1)]

    def axis(self, shape):
        """An axis, counted from either end where the opset allows it."""
        return self.int(-len(shape) if self.opset >= 11 else 0, len(shape) - 1)

    def const(self, value, dtype=np.float32):
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def ints(self, value):
        return self.const(value, np.int64)

    def random(self, *shape, scale=0.6):
        return self.const(scale * self.rng.normal(size=shape))

    def positive(self, *shape):
        return self.const(self.rng.uniform(0.5, 2, size=shape))

    def op(self, operator, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def listed(self, operator, x, since, name, values, **attributes):
        """An operator whose list moved from an attribute to an input in opset `since`."""
        if self.opset >= since:
            return self.op(operator, x, self.ints(values), **attributes)
        return self.op(operator, x, **{name: values}, **attributes)

    def reshape(self, x, *shape):
        return self.op("Reshape", x, self.ints(shape))

    def float(self, x):
        return self.op("Cast", x, to=TensorProto.FLOAT)

    def layer(self, x, shape, *wanted):
        """A dense layer from any shape to another."""
        size = int(np.prod(shape))
        weights = self.random(size, int(np.prod(wanted)), scale=size**-0.5)
        return self.reshape(self.op("MatMul", self.reshape(x, 1, -1), weights), *wanted)

    def model(self, output):
        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [output], ["action"])],
            "random",
            [helper.make_tensor_value_info("obs", TensorProto.FLOAT, self.input_shape)],
            [helper.make_tensor_value_info("action", TensorProto.FLOAT, None)],
            self.weights,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, output, rows):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(self.model(output).SerializeToString(), options)
        return np.array([session.run(None, {"obs": row})[0] for row in rows])


def write_case(folder, rng, opset):
    g = Graph(rng, opset)
    rows = rng.normal(size=(ROWS, *g.input_shape)).astype(np.float32)
    x, shape, used = g.op("Add", "obs", g.random(g.input_shape[-1])), g.input_shape, []
    for _ in range(g.int(2, 7)):
        g.seen.append((x, shape))
        function = g.pick([function for since, function in BLOCKS if since <= g.opset])
        used.append(function.__name__)
        x = function(g, x, shape)
        values = g.run(x, rows)
        shape = list(values.shape[1:])
        if values[0].size > 150 or len(shape) > 4 or np.abs(values).max() > 30:
            x, shape = g.op("Tanh", g.layer(g.op("Softsign", x), shape, 1, 3, 4)), [1, 3, 4]
    actions = g.run(x, rows).reshape(ROWS, -1)
    # Nudged observations show how far rounding alone can move each row.
    nudged = (rows + rng.normal(size=(8, *rows.shape)) * 3e-6).astype(np.float32)
    others = g.run(x, nudged.reshape(-1, *g.input_shape)).reshape(8, ROWS, -1)
    steady = (np.abs(others - actions) < 2e-4 * np.maximum(1, np.abs(actions))).all(axis=(0, 2))

    folder.mkdir(parents=True)
    onnx.save(g.model(x), folder / "policy.onnx")
    for name, table in [("observations", rows.reshape(ROWS, -1)), ("actions", actions)]:
        header = ",".join(f"{name}_{i}" for i in range(table.shape[1]))
        np.savetxt(folder / f"{name}.csv", table[steady], "%.9g", ",", header=header, comments="")
    case = {"source": f"opset {g.opset}: {', '.join(used)}", "expect": "match", "tolerance": 2e-4}
    (folder / "case.json").write_text(json.dumps(case))


def main(folder, first, count):
    for seed in range(first, first + count):
        rng = np.random.default_rng(seed)
        # ONNX Runtime lacks a few valid operators, and refuses a few valid shapes.
        for attempts_left in reversed(range(5)):
            try:
                write_case(folder / f"seed-{seed}", rng, OPSETS[seed % len(OPSETS)])
                break
            except (errors.NotImplemented, errors.Fail):
                if not attempts_left:
                    raise


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
