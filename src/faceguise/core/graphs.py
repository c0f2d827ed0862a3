"""Reading and rewriting other tools' ONNX graphs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SHAPING = {"Cast", "Transpose", "Identity"}
_LANES = 8  # floats in an AVX2 register


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """Its weights, and the values of its Constant nodes."""
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            values[node.output[0]] = (
                numpy_helper.to_array(value) if node.attribute[0].name == "value" else np.array(value)
            )
    return values


def input_scaling(graph: onnx.GraphProto, name: str) -> tuple[float, float]:
    """The mean that the graph's own first nodes subtract from its input `name`, and what they then divide it by."""
    constants, mean, deviation = constants_of(graph), 0.0, 1.0
    for node in (node for node in graph.node if node.op_type != "Shape"):
        if name not in node.input:
            continue
        operands = [float(constants[other].mean()) for other in node.input if other in constants]
        match node.op_type, operands:
            case "Sub", [shift]:
                mean += shift * deviation
            case "Add", [shift]:
                mean -= shift * deviation
            case "Div", [factor]:
                deviation *= factor
            case "Mul", [factor] if factor:
                deviation /= factor
            case "BatchNormalization", [_, _, shift, variance]:
                return mean + shift * deviation, deviation * variance**0.5
            case kind, _ if kind not in _SHAPING:
                break
        name = node.output[0]
    return mean, deviation


def free_sizes(model: onnx.ModelProto) -> None:
    """Let a fully convolutional network take images of any size."""
    height, width = model.graph.input[0].type.tensor_type.shape.dim[-2:]
    height.dim_param, width.dim_param = "height", "width"
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")


def take_as_input(name: str, model: onnx.ModelProto) -> None:
    """Make the value `name` its last input, and drop the nodes that worked it out."""
    inputs, outputs = ([value.name for value in values] for values in (model.graph.input, model.graph.output))
    model.graph.CopyFrom(onnx.utils.Extractor(model).extract_model([*inputs, name], outputs).graph)


def quicken_prelu(model: onnx.ModelProto) -> None:
    """With z = (1 - a)·x and a below 1, PReLU(x) is ReLU(z) + z·a / (1 - a).

    Written so, it keeps ONNX Runtime in its fast layout, and the first product is folded into the convolution before.
    """
    graph, nodes = model.graph, []
    constants = constants_of(graph)
    for node in graph.node:
        slopes = constants.get(node.input[1]) if node.op_type == "PRelu" else None
        if slopes is None or not _can_be_rewritten(slopes):
            nodes.append(node)
            continue
        target = node.output[0]
        scale, leak, scaled, positive, leaked = (f"{target}/{part}" for part in range(5))
        graph.initializer.append(numpy_helper.from_array((1 - slopes).reshape(-1, 1, 1), scale))
        graph.initializer.append(numpy_helper.from_array((slopes / (1 - slopes)).reshape(-1, 1, 1, 1), leak))
        nodes += [
            helper.make_node("Mul", [node.input[0], scale], [scaled]),
            helper.make_node("Relu", [scaled], [positive]),
            helper.make_node("Conv", [scaled, leak], [leaked], group=slopes.size),
            helper.make_node("Add", [leaked, positive], [target]),
        ]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def _can_be_rewritten(slopes: np.ndarray) -> bool:
    one_per_channel = slopes.size > 1 and slopes.shape[-3:] == (slopes.size, 1, 1)
    return one_per_channel and slopes.dtype == np.float32 and bool(slopes.max() < 1)


def merge_narrow_groups(model: onnx.ModelProto) -> None:
    """Join a convolution's groups of two or four channels, padded with zeros, into ones that fill a vector register."""
    graph = model.graph
    constants = constants_of(graph)
    for node in (node for node in graph.node if node.op_type == "Conv" and node.input[1] in constants):
        weights = constants[node.input[1]]
        groups, width = next((one for one in node.attribute if one.name == "group"), None), weights.shape[1]
        if groups is None or width not in (2, 4) or groups.i % (joined := _LANES // width):
            continue
        merged = np.zeros((len(weights), joined, *weights.shape[1:]), weights.dtype)
        outputs = np.arange(len(weights))
        merged[outputs, outputs // (len(weights) // groups.i) % joined] = weights
        node.input[1], groups.i = f"{node.output[0]}/merged", groups.i // joined
        graph.initializer.append(numpy_helper.from_array(merged.reshape(-1, _LANES, *weights.shape[2:]), node.input[1]))


def quicken(model: onnx.ModelProto) -> None:
    """The results stay the same."""
    merge_narrow_groups(model)
    quicken_prelu(model)
