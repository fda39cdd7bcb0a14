"""ONNX Runtime's CUDA provider against its CPU provider."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

onnxruntime.preload_dlls()


def random(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def check(folder, nodes, x, weights, tolerance=1e-5):
    """The graph's input is x, and its results are those of its last node."""
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", kind, x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 13)])
    model = model.SerializeToString()
    cpu = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    gpu = onnxruntime.InferenceSession(model, options, [("CUDAExecutionProvider", {"use_tf32": 0})])
    gpu.disable_fallback()
    for found, expected in zip(gpu.run(None, {"x": x}), cpu.run(None, {"x": x}), strict=True):
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)

    events = json.loads(Path(gpu.end_profiling()).read_text())
    ran = {(it["args"]["op_name"], it["args"]["provider"]) for it in events if it["cat"] == "Node"}
    assert {provider for _, provider in ran} == {"CUDAExecutionProvider"}
    assert (nodes[-1].op_type, "CUDAExecutionProvider") in ran


REDUCTIONS = ["Mean", "Sum", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]


@pytest.mark.parametrize("axes", [[1], [0, 2], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction(tmp_path, name, axes):
    if name == "Sum":
        node = helper.make_node("ReduceSum", ["x", "axes"], ["y"])
    else:
        node = helper.make_node(f"Reduce{name}", ["x"], ["y"], axes=axes)
    check(
        tmp_path, [node], 1 + random(3, 5, 7) / 2, {"axes": np.array(axes)} if name == "Sum" else {}
    )


def test_reduction_in_f16(tmp_path):
    node = helper.make_node("ReduceMean", ["x"], ["y"], axes=[1])
    check(tmp_path, [node], random(3, 50, 7).astype(np.float16), {}, tolerance=1e-3)


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
def test_index_of_an_extreme(tmp_path, name):
    check(tmp_path, [helper.make_node(name, ["x"], ["y"], axis=1)], random(3, 9, 7), {})


@pytest.mark.parametrize("has_lengths", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("name", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_recurrent_layer(tmp_path, name, gates, direction, has_lengths):
    ways, hidden = 2 if direction == "bidirectional" else 1, 6
    weights = {
        "w": random(ways, gates * hidden, 5),
        "r": random(ways, gates * hidden, hidden),
        "b": random(ways, 2 * gates * hidden),
        "lengths": np.array([4, 2, 3] if has_lengths else [4] * 3, np.int32),
        "h": random(ways, 3, hidden),
    }
    results = ["y", "last", "cell"] if name == "LSTM" else ["y", "last"]
    # cuDNN has only this form of GRU.
    form = {"linear_before_reset": 1} if name == "GRU" else {}
    node = helper.make_node(
        name, ["x", *weights], results, hidden_size=hidden, direction=direction, **form
    )
    check(tmp_path, [node], random(4, 3, 5), weights)


def test_cnn(tmp_path):
    weights = {
        "w1": random(4, 3, 3, 3),
        "b1": random(4),
        "scale": 2 + random(4),
        "w2": random(8, 2, 3, 3),
        "w3": random(8, 10) / 20,
    }
    nodes = [
        helper.make_node("Conv", ["x", "w1", "b1"], ["a"], pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("BatchNormalization", ["b", "scale", "b1", "b1", "scale"], ["c"]),
        helper.make_node("MaxPool", ["c"], ["d"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Conv", ["d", "w2"], ["e"], group=2),
        helper.make_node("GlobalAveragePool", ["e"], ["f"]),
        helper.make_node("Flatten", ["f"], ["g"]),
        helper.make_node("Gemm", ["g", "w3"], ["h"]),
        helper.make_node("Softmax", ["h"], ["y"]),
    ]
    check(tmp_path, nodes, random(2, 3, 12, 12), weights)
