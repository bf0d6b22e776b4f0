"""The blocks of a random graph. Each takes the graph, a value and its shape, and gives a value."""

import numpy as np
from onnx import TensorProto, helper

BLOCKS = []


def block(since=9, weight=1):
    def register(function):
        BLOCKS.extend([(since, function)] * weight)
        return function

    return register


@block(weight=4)
def activation(g, x, shape):
    plain = [
        "Relu",
        "Tanh",
        "Sigmoid",
        "Softplus",
        "Softsign",
        "Abs",
        "Neg",
        "Erf",
        "Sin",
        "Cos",
        "Atan",
        "Asinh",
        "Selu",
    ]
    plain += ["HardSwish"] * (g.opset >= 14) + ["Mish"] * (g.opset >= 18)
    tuned = ["Elu", "LeakyRelu", "HardSigmoid", "Selu"] + ["ThresholdedRelu"] * (g.opset >= 10)
    tuned += ["Celu"] * (g.opset >= 12) + ["Swish"] * (g.opset >= 24)
    if g.opset >= 20 and g.int(0, 5) == 0:
        return g.op("Gelu", x, approximate=g.pick(["none", "tanh"]))
    if g.int(0, 1):
        return g.op(g.pick(plain), x)
    return g.op(g.pick(tuned), x, alpha=g.pick([0.1, 0.7, 1.5]))


@block(weight=2)
def restricted_function(g, x, shape):
    inside = g.op("Mul", g.op("Tanh", x), g.const(0.9))
    if g.int(0, 1):
        return g.op(g.pick(["Asin", "Acos", "Atanh", "Tan", "Exp", "Sinh", "Cosh"]), inside)
    return g.op(g.pick(["Log", "Sqrt", "Reciprocal", "Acosh"]), g.op("Add", inside, g.const(2)))


@block()
def written_out_activation(g, x, shape):
    """Known curves, and near misses of them."""
    gain = g.const(g.pick([1, 1, 1.01]))
    kind = g.int(0, 4)
    if kind == 0:
        return g.op("Mul", g.op("Sigmoid", g.op("Mul", x, gain)), x)
    if kind == 1:
        return g.op("Mul", x, g.op("Tanh", g.op("Mul", g.op("Softplus", x), gain)))
    if kind == 2:
        bell = g.op("Add", g.op("Erf", g.op("Div", x, g.const(2**0.5))), gain)
        return g.op("Mul", g.op("Mul", x, bell), g.const(0.5))
    if kind == 3:
        return g.op("Log", g.op(g.pick(["Sigmoid", "Softplus"]), x))
    below = g.op("Sub", g.op("Exp", x), gain)
    return g.op("Where", g.op("Greater", x, g.const(0)), x, below)


@block(weight=4)
def binary(g, x, shape):
    narrow = [g.pick([1, n]) for n in shape][g.int(0, len(shape)) :]
    earlier = [name for name, own in g.seen if own == shape]
    other = g.pick([g.random(*narrow), g.pick(earlier)])
    operator = g.pick(["Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean", "Div", "Pow", "PRelu"])
    if operator == "Div":
        return g.op("Div", x, g.op("Add", g.op("Abs", other), g.const(0.5)))
    if operator == "Pow":
        base = g.op("Add", g.op("Abs", x), g.const(0.1))
        return g.op("Pow", base, g.const(g.pick([2, 3, 0.5, -1, 1.7])))
    if operator == "PRelu" or g.int(0, 1):
        return g.op(operator, x, other)
    return g.op(operator, other, x)


@block(weight=2)
def selection(g, x, shape):
    tests = ["Less", "Greater"] + ["LessOrEqual", "GreaterOrEqual"] * (g.opset >= 12)
    a, b = (g.op(g.pick(tests), x, g.random(*shape[-1:])) for _ in range(2))
    condition = g.op(g.pick(["And", "Or", "Xor"]), a, g.op("Not", b))
    return g.op("Where", condition, x, g.pick([g.random(), g.op("Neg", x)]))


@block(since=11)
def rounding(g, x, shape):
    spread = g.op("Add", g.op("Mul", x, g.const(2.7)), g.const(0.113))
    whole = g.op("Cast", spread, to=TensorProto.INT64)
    divisor = g.pick([2, -3])
    stepped = g.pick(
        [
            lambda: g.op(g.pick(["Floor", "Ceil", "Round", "Sign"]), spread),
            lambda: g.float(g.op(g.pick(["Mod", "Div"]), whole, g.ints(divisor))),
            lambda: g.op("Mod", spread, g.const(divisor), fmod=1),
            lambda: g.op("Shrink", spread, bias=0.2, lambd=0.7),
            lambda: g.float(g.op("Cast", g.op("Relu", spread), to=TensorProto.BOOL)),
        ]
    )()
    return g.op("Add", stepped, x)


@block()
def clip(g, x, shape):
    if g.opset < 11:
        return g.op("Clip", x, **g.pick([{"min": -0.5}, {"min": 0.0, "max": 0.7}]))
    return g.op("Clip", x, *g.pick([[g.const(0)], ["", g.const(0.4)], [g.const(-1), g.const(1)]]))


@block(weight=3)
def gemm(g, x, shape):
    rows, depth, columns = int(np.prod(shape[:-1])), shape[-1], g.int(1, 9)
    a, turn_a, turn_b = g.reshape(x, rows, depth), g.int(0, 1), g.int(0, 1)
    b = g.random(columns, depth) if turn_b else g.random(depth, columns)
    bias = g.random(*g.pick([[columns], [1, columns], [rows, 1], [rows, columns], []]))
    scales = g.pick([{}, {"alpha": 0.5, "beta": -2.0}])
    a = g.op("Transpose", a) if turn_a else a
    return g.op("Gemm", a, b, bias, transA=turn_a, transB=turn_b, **scales)


@block(weight=3)
def matmul(g, x, shape):
    kind = g.int(0, 3) if len(shape) > 1 else 0
    if kind == 0:
        return g.op(
            "MatMul", x, g.random(shape[-1], *g.sizes(int(len(shape) < 2 or g.int(0, 3) > 0)))
        )
    if kind == 1:
        return g.op("MatMul", g.random(g.int(1, 4), shape[-2]), x)
    if kind == 2:
        return g.op("MatMul", x, g.random(*shape[:-2], shape[-1], 3))
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    return g.op("MatMul", g.op("Tanh", x), g.op("Transpose", x, perm=order))


@block(since=12)
def einsum(g, x, shape):
    a, b = g.layer(x, shape, 2, 3, 4), g.pick([g.layer(x, shape, 2, 4, 3), g.random(2, 4, 3)])
    forms = ["bij,bjk->bik", "bij,bjk->ki", "...ij,...jk", "bij,bji->b", "aij,bjk->kab"]
    return g.op("Einsum", a, b, equation=g.pick(forms))


@block(weight=2)
def softmax(g, x, shape):
    operator = g.pick(["Softmax", "Softmax", "LogSoftmax"])
    return g.op(operator, x, axis=g.axis(shape))


@block(weight=3)
def reduce(g, x, shape):
    kind = g.pick(
        ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp", "LogSum"]
    )
    axes = [int(a) for a in g.rng.permutation(len(shape))[: g.int(1, len(shape))]]
    x = g.op("Sigmoid", x) if kind in ("Prod", "LogSum") else x
    keep = int(len(axes) == len(shape) or g.int(0, 1))
    return g.listed(f"Reduce{kind}", x, 13 if kind == "Sum" else 18, "axes", axes, keepdims=keep)


@block(since=11, weight=2)
def choice(g, x, shape):
    x, axis, kind = g.layer(x, shape, 2, 3, 4), g.int(-3, 2), g.int(0, 5)
    count = [2, 3, 4][axis]
    if kind == 0:
        return g.op("Add", g.op("Hardmax", x, axis=axis), x)
    if kind == 1:
        values, places = g.op("TopK", x, g.ints([2]), axis=axis, largest=g.int(0, 1), outputs=2)
        return g.op("Add", values, g.float(places))
    last = {"select_last_index": g.int(0, 1)} if g.opset >= 12 else {}
    scores = g.pick([x, g.op("Relu", x), g.op("Softmax", x, axis=axis)])
    index = g.op(g.pick(["ArgMax", "ArgMin"]), scores, axis=axis, **last)
    index = g.pick([index, g.op("Sub", index, g.ints(count))])
    if kind == 2:
        return g.op("GatherElements", x, index, axis=axis)
    if kind == 3:
        return g.op("Gather", g.random(count, 2), index)
    if kind == 4:
        updates = g.op("GatherElements", g.op("Sin", x), index, axis=axis)
        return g.op("ScatterElements", x, index, updates, axis=axis)
    values = g.const(g.pick([[0, 1], [-0.5, 2]]))
    return g.op("OneHot", index, g.ints(count), values, axis=g.int(-1, 2))


@block(weight=3)
def transpose(g, x, shape):
    return g.op("Transpose", x, perm=[int(a) for a in g.rng.permutation(len(shape))])


@block(weight=3)
def reshape(g, x, shape):
    kind = g.int(0, 4)
    if kind == 0:
        return g.op("Flatten", x, axis=g.int(0, len(shape)))
    if kind == 1:
        return g.reshape(x, *g.rng.permutation(shape)[1:], -1)
    if kind == 2:
        return g.listed("Unsqueeze", x, 13, "axes", [g.int(0, len(shape))])
    if kind == 3 and 1 in shape and len(shape) > 1:
        return g.listed("Squeeze", x, 13, "axes", [shape.index(1)])
    last = g.op("Gather", g.op("Shape", x), g.ints([len(shape) - 1]))
    return g.op("Reshape", x, g.op("Concat", last, g.ints([-1]), axis=0))


@block(weight=3)
def slice_(g, x, shape):
    axis = g.axis(shape)
    low = g.int(0, shape[axis] - 1)
    high = g.pick([g.int(low + 1, shape[axis]), 2**63 - 1])
    if g.opset < 10:
        return g.op("Slice", x, starts=[low], ends=[high], axes=[axis])
    start, end, step = g.pick([(low, high, g.int(1, 2)), (-1 - low, -(2**63), -g.int(1, 2))])
    return g.op("Slice", x, *(g.ints([value]) for value in (start, end, axis, step)))


@block(weight=3)
def split_and_join(g, x, shape):
    axis = g.axis(shape)
    parts = [x, x]
    if shape[axis] > 1:
        cut = g.int(1, shape[axis] - 1)
        parts = g.listed("Split", x, 13, "split", [cut, shape[axis] - cut], axis=axis, outputs=2)
    parts = [g.pick([part, part, g.op("Tanh", part)]) for part in g.pick([parts, parts[::-1]])]
    return g.op("Concat", *parts, axis=axis)


@block(weight=2)
def repeat(g, x, shape):
    if g.int(0, 1):
        return g.op("Tile", x, g.ints(g.sizes(len(shape), 1, 2)))
    return g.op(
        "Expand", x, g.ints([g.int(1, 3) if n == 1 else 1 for n in [1, *shape]][g.int(0, 1) :])
    )


@block(weight=2)
def gather(g, x, shape):
    axis = g.axis(shape)
    least = -shape[axis] if g.opset >= 11 else 0
    indices = g.rng.integers(least, shape[axis], size=g.sizes(g.int(int(len(shape) < 2), 2), 1, 3))
    return g.op("Gather", x, g.ints(indices), axis=axis)


@block(since=12)
def by_coordinates(g, x, shape):
    x = g.layer(x, shape, 2, 3, 4)
    places = g.ints([[1, 2], [0, -1], [1, 0]])
    if g.int(0, 1):
        return g.op("ScatterND", g.op("Cos", x), places, g.layer(x, [24], 3, 4))
    if g.int(0, 1):
        return g.op("GatherND", x, places)
    return g.op("GatherND", x, g.ints([[[2], [0]], [[1], [1]]]), batch_dims=1)


@block()
def pad(g, x, shape):
    mode = g.pick(["constant", "edge", "reflect"] + ["wrap"] * (g.opset >= 19))
    pads = [g.int(0, min(2, n - 1)) for n in shape * 2]
    if g.opset < 11:
        return g.op("Pad", x, pads=pads, mode=mode, value=0.3)
    return g.op("Pad", x, g.ints(pads), g.const(0.3), mode=mode)


@block(since=14)
def running_and_triangular(g, x, shape):
    if len(shape) > 1 and g.int(0, 1):
        return g.op("Trilu", x, g.ints(g.int(-1, 1)), upper=g.int(0, 1))
    return g.op("CumSum", x, g.ints(g.axis(shape)), exclusive=g.int(0, 1), reverse=g.int(0, 1))


@block(weight=3)
def normalise(g, x, shape):
    x = g.layer(x, shape, g.int(1, 2), 4, 5)
    affine = [g.positive(4), g.random(4)]
    options = [
        lambda: g.op("BatchNormalization", x, *affine, g.random(4), g.positive(4), epsilon=0.01),
        lambda: g.op("InstanceNormalization", x, *affine, epsilon=0.01),
        lambda: g.op("LpNormalization", x, p=g.int(1, 2), axis=g.int(1, 2)),
        lambda: g.op("MeanVarianceNormalization", x, axes=[1, 2]),
    ]
    tail = g.pick([[5], [4, 5]])
    scaled = [x, g.positive(*tail)]
    if g.opset >= 17:
        options += [
            lambda: g.op("LayerNormalization", *scaled, g.random(*tail), axis=-len(tail))
        ] * 2
    if g.opset >= 21:
        options.append(lambda: g.op("GroupNormalization", x, *affine, num_groups=2))
    if g.opset >= 23:
        options.append(lambda: g.op("RMSNormalization", *scaled, axis=-len(tail)))
    return g.pick(options)()


def window(g, axes, dilates):
    kernel = g.sizes(axes, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": g.sizes(axes, 1, 2)}
    if g.int(0, 2) == 0:
        # ONNX Runtime cannot pool where a stride longer than the kernel needs negative padding.
        attributes["strides"] = [
            min(s, k) for s, k in zip(attributes["strides"], kernel, strict=True)
        ]
        return attributes | {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = {"dilations": g.sizes(axes, 1, 2)} if dilates else {}
    return attributes | dilations | {"pads": [g.int(0, k - 1) for k in kernel * 2]}


@block(weight=4)
def convolution(g, x, shape):
    axes, groups, channels = g.int(1, 2), g.pick([1, 1, 2]), g.int(1, 3)
    x = g.layer(x, shape, g.pick([1, 1, 2]), groups * channels, *g.sizes(axes, 5, 7))
    attributes, outputs = window(g, axes, dilates=True), groups * g.int(1, 3)
    weights = [g.random(outputs, channels, *attributes["kernel_shape"]), g.random(outputs)]
    x = g.op("Conv", x, *weights[: g.int(1, 2)], group=groups, **attributes)
    if g.int(0, 1):
        statistics = [
            g.positive(outputs),
            g.random(outputs),
            g.random(outputs),
            g.positive(outputs),
        ]
        x = g.op("Relu", g.op("BatchNormalization", x, *statistics))
    return x


@block(weight=2)
def pool(g, x, shape):
    axes, operator = g.int(1, 2), g.pick(["MaxPool", "AveragePool"])
    x = g.layer(x, shape, 1, 2, *g.sizes(axes, 5, 7))
    if g.int(0, 4) == 0:
        return g.op(f"Global{operator}", x)
    attributes = window(g, axes, dilates=g.opset >= (10 if operator == "MaxPool" else 19))
    if g.opset >= 10 and "pads" in attributes:
        attributes["ceil_mode"] = g.int(0, 1)
    if operator == "AveragePool" and not attributes.get("ceil_mode"):
        attributes["count_include_pad"] = g.int(0, 1)
    return g.op(operator, x, **attributes)


@block(weight=4)
def recurrent(g, x, shape):
    operator, gates, states = g.pick([("LSTM", 4, 2), ("GRU", 3, 1), ("RNN", 1, 1)])
    direction, ways = g.pick([("forward", 1), ("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    steps, batch, width, hidden = g.int(1, 3), g.int(1, 2), g.int(1, 4), g.int(1, 5)
    rows = gates * hidden
    inputs = [g.layer(x, shape, steps, batch, width), g.random(ways, rows, width)]
    inputs += [g.random(ways, rows, hidden), g.pick(["", g.random(ways, 2 * rows)]), ""]
    inputs += [g.pick(["", g.layer(x, shape, ways, batch, hidden)]) for _ in range(states)]
    attributes = g.pick([{}, {}, {}, {"clip": 0.8}])
    if operator == "GRU":
        attributes["linear_before_reset"] = g.int(0, 1)
    if operator == "RNN":
        attributes["activations"] = [g.pick(["Tanh", "Relu"])] * ways
    if operator == "LSTM" and g.int(0, 3) == 0:
        inputs.append(g.random(ways, 3 * hidden))
    attributes |= {"hidden_size": hidden, "direction": direction}
    return g.pick(g.op(operator, *inputs, outputs=1 + states, **attributes))


@block(since=23, weight=2)
def attention(g, x, shape):
    shared, flat = g.int(1, 2), g.int(0, 1)
    shapes = [[1, 3, 4 * heads] if flat else [1, heads, 3, 4] for heads in (2, shared, shared)]
    inputs = [g.layer(x, shape, *own) for own in shapes]
    inputs += g.pick([[], [g.random(3, 3)], [g.const(np.tri(3).T, np.bool_)]])
    attributes = {"q_num_heads": 2, "kv_num_heads": shared} if flat else {}
    attributes |= g.pick([{}, {"is_causal": 1}, {"scale": 0.3}])
    return g.op("Attention", *inputs, **attributes)


@block(since=13, weight=2)
def quantize(g, x, shape):
    x, axis = g.layer(x, shape, 2, 3), g.int(0, 1)
    size = g.pick([[], [2 + axis]])
    dtype = g.pick([np.int8, np.uint8] + [np.int16] * (g.opset >= 21))
    scale = g.const(g.rng.uniform(0.005, 0.05, size))
    zero = g.const(g.rng.integers(0, 100, size), dtype)
    x = g.op(
        "DequantizeLinear",
        g.op("QuantizeLinear", x, scale, zero, axis=axis),
        scale,
        zero,
        axis=axis,
    )
    # Seven bits, as ONNX Runtime's sums of 8-bit products saturate on x86 without VNNI.
    weights = g.const(g.rng.integers(-127, 127, (3, 4)) // 2, np.int8)
    scales = g.const(g.rng.uniform(0.002, 0.01, 4))
    if g.int(0, 2):
        return g.op("MatMul", x, g.op("DequantizeLinear", weights, scales, axis=1))
    x, scale, zero = g.op("DynamicQuantizeLinear", g.op("Sin", x), outputs=3)
    product = g.float(g.op("MatMulInteger", x, weights, zero))
    return g.op("Mul", product, g.op("Mul", scale, scales))


@block(since=13)
def control_flow(g, x, shape):
    def subgraph(nodes, inputs, outputs):
        def declare(pairs):
            return [helper.make_tensor_value_info(*pair) for pair in pairs]

        return helper.make_graph(nodes, "body", declare(inputs), declare(outputs))

    kind, tag, real = g.int(0, 2), f"s{len(g.nodes)}", TensorProto.FLOAT
    if kind == 0:
        axis = g.axis(shape)
        pieces = g.op("SplitToSequence", x, axis=axis)
        pieces = g.op("SequenceInsert", pieces, g.op("SequenceAt", pieces, g.ints(-1)), g.ints(0))
        return g.op("ConcatFromSequence", pieces, axis=axis)
    if kind == 1:
        branches = {
            f"{side}_branch": subgraph(
                [helper.make_node(operator, [x], [tag + side])], [], [(tag + side, real, None)]
            )
            for side, operator in [("then", "Sin"), ("else", "Relu")]
        }
        total = g.op("ReduceSum", g.pick([x, g.random(2)]), keepdims=0)
        return g.op("If", g.op("Greater", total, g.const(0.01)), **branches)
    nodes = [
        helper.make_node("Add", [tag + "x", x], [tag + "sum"]),
        helper.make_node("Tanh", [tag + "sum"], [tag + "y"]),
        helper.make_node("Identity", [tag + "go"], [tag + "on"]),
    ]
    inputs = [
        (tag + "i", TensorProto.INT64, []),
        (tag + "go", TensorProto.BOOL, []),
        (tag + "x", real, None),
    ]
    outputs = [
        (tag + "on", TensorProto.BOOL, []),
        (tag + "y", real, None),
        (tag + "sum", real, None),
    ]
    body = subgraph(nodes, inputs, outputs)
    return g.pick(g.op("Loop", g.ints(3), g.const(True, np.bool_), x, body=body, outputs=2))
