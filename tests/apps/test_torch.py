"""PyTorch's CUDA device against its CPU device."""

import copy
import json
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# Otherwise convolutions may round their inputs to 10 bits.
torch.backends.cudnn.allow_tf32 = False


def train(model, images, labels):
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
    for _ in range(5):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def test_cnn_training():
    torch.manual_seed(1)
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 8, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(8 * 4 * 4, 10),
    )
    images, labels = torch.randn(16, 1, 12, 12), torch.randint(10, (16,))
    found = train(copy.deepcopy(model).cuda(), images.cuda(), labels.cuda())
    expected = train(model, images, labels)
    assert expected[-1] < 0.8 * expected[0], "the model should learn"
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=0)


def check_cudnn(function, *arguments, tolerance=1e-4):
    """Compares a result and its gradients with the CPU's, and sees that cuDNN made it."""
    outcomes = []
    for device in ["cpu", "cuda"]:
        moved = [copy.deepcopy(argument).to(device) for argument in arguments]
        leaves = [
            leaf
            for it in moved
            for leaf in (it.parameters() if isinstance(it, nn.Module) else [it.requires_grad_()])
        ]
        result = function(*moved)
        outcomes.append([result, *torch.autograd.grad(result.square().sum(), leaves)])
    assert "Cudnn" in type(result.grad_fn).__name__
    torch.testing.assert_close(*outcomes, rtol=tolerance, atol=tolerance, check_device=False)


def test_lstm():
    torch.manual_seed(1)
    model = nn.LSTM(5, 6, 2, bidirectional=True, proj_size=3)
    check_cudnn(lambda model, x: model(x)[0], model, torch.randn(4, 3, 5))


def test_gru_on_packed_sequences():
    def run(model, x):
        return model(nn.utils.rnn.pack_padded_sequence(x, [4, 2, 1]))[0].data

    torch.manual_seed(1)
    check_cudnn(run, nn.GRU(5, 6, 2), torch.randn(4, 3, 5))


def test_ctc_loss():
    def loss(x):
        labels = torch.tensor([1, 2, 3, 1, 1], dtype=torch.int32)
        return functional.ctc_loss(x.log_softmax(2), labels, [4] * 3, [2, 1, 2], reduction="none")

    torch.manual_seed(1)
    check_cudnn(loss, torch.randn(4, 3, 5))


def test_spatial_transformer():
    def warp(maps, images):
        grid = functional.affine_grid(maps, [2, 3, 4, 5], align_corners=True)
        return functional.grid_sample(images, grid, align_corners=True)

    torch.manual_seed(1)
    check_cudnn(warp, torch.randn(2, 2, 3), torch.randn(2, 3, 6, 5))


@pytest.mark.parametrize("is_causal", [False, True])
def test_cudnn_attention(is_causal):
    def attend(*qkv):
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if qkv[0].is_cuda else SDPBackend.MATH):
            return functional.scaled_dot_product_attention(
                *qkv, is_causal=is_causal, enable_gqa=True
            )

    torch.manual_seed(1)
    qkv = [torch.randn(1, heads, 16, 16).half() for heads in [2, 1, 1]]
    check_cudnn(attend, *qkv, tolerance=2e-2)


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_sparse_by_sparse(layout):
    torch.manual_seed(1)
    dense = torch.randn(6, 6).relu()
    sparse = dense.to_sparse(layout=layout).cuda()
    torch.testing.assert_close(torch.sparse.mm(sparse, sparse).to_dense().cpu(), dense @ dense)


def test_stft():
    torch.manual_seed(1)
    signal, window = torch.randn(2, 2048), torch.hann_window(256)
    found = torch.stft(signal.cuda(), 256, window=window.cuda(), return_complex=True)
    expected = torch.stft(signal, 256, window=window, return_complex=True)
    torch.testing.assert_close(found.cpu(), expected, rtol=1e-4, atol=1e-4)


def test_transformer():
    torch.manual_seed(1)
    layer = nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True)
    model = nn.Sequential(
        nn.Embedding(100, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 100)
    )
    tokens = torch.randint(100, (2, 24))
    with torch.no_grad():
        expected = model.eval()(tokens)
        torch.testing.assert_close(
            model.cuda()(tokens.cuda()).cpu(), expected, rtol=1e-3, atol=1e-3
        )


@pytest.mark.parametrize("name", ["cholesky", "lu_factor", "qr"])
def test_cusolver_factors_order_200(name):
    torch.backends.cuda.preferred_linalg_library("cusolver")
    torch.manual_seed(1)
    root = torch.randn(200, 200, dtype=torch.double)
    matrix, factor = root @ root.T + 200 * torch.eye(200), getattr(torch.linalg, name)
    torch.testing.assert_close(factor(matrix.cuda()), factor(matrix), check_device=False)


def test_running_out_of_memory_is_its_own_error():
    with pytest.raises(torch.OutOfMemoryError, match="total capacity"):
        torch.empty(1 << 40, device="cuda")


PROFILED = """
import sys, torch
from torch.profiler import profile, record_function
side = torch.cuda.Stream()
with profile(acc_events=True) as profiler:
    with record_function("upload"):
        x = torch.ones(1000).cuda()
    with torch.cuda.stream(side):
        side.wait_stream(torch.cuda.default_stream())
        y = x.sin()
        assert torch.equal(x.clone().cpu(), torch.ones(1000))
profiler.export_chrome_trace(sys.argv[1])
times = {row.key: row.device_time_total for row in profiler.key_averages()}
assert times["aten::sin"] > 0 and times["upload"] > 0 and times["aten::ones"] == 0, times
"""


def test_profiler_sees_the_gpu_and_says_nothing(tmp_path):
    command = [sys.executable, "-c", PROFILED, tmp_path / "trace.json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    messages = [line for line in ended.stderr.splitlines() if "using the virtual GPU" not in line]
    assert (ended.returncode, messages) == (0, [])

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = {it["args"]["correlation"]: it for it in events if it.get("cat") == "cuda_runtime"}
    work = [it for it in events if it.get("cat") in ("kernel", "gpu_memcpy")]
    upload, kernel, clone, download = sorted(work, key=lambda it: it["ts"])
    assert [(it["name"], it["args"]["bytes"]) for it in (upload, clone, download)] == [
        ("Memcpy HtoD (Pageable -> Device)", 4000),
        ("Memcpy DtoD (Device -> Device)", 4000),
        ("Memcpy DtoH (Device -> Pageable)", 4000),
    ]
    assert "sin_kernel" in kernel["name"]
    assert upload["args"]["stream"] != kernel["args"]["stream"] == download["args"]["stream"]
    for it in work:
        call = calls[it["args"]["correlation"]]
        assert call["name"] == ("cudaLaunchKernel" if it is kernel else "cudaMemcpyAsync")
        assert call["ts"] <= it["ts"] and it["dur"] > 0
