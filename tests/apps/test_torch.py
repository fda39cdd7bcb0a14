"""PyTorch's CUDA device against its CPU device."""

import copy

import pytest
import torch
from torch import nn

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
