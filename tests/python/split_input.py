"""Give a policy of three observations the two inputs `pose` and `gyro`. Usage: SOURCE TARGET"""

import sys

import onnx
from onnx import TensorProto, helper

model = onnx.load(sys.argv[1])
whole = model.graph.input.pop().name
for name, width in ("pose", 2), ("gyro", 1):
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))
model.graph.node.insert(0, helper.make_node("Concat", ["pose", "gyro"], [whole], axis=1))
onnx.save(model, sys.argv[2])
