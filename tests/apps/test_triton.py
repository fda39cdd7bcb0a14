"""Triton's kernels against PyTorch on the CPU."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def softmax(out, rows, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(rows + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def matmul(out, a, b, n, k, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * n + columns[None, :]), total)
    tl.store(out + rows[:, None] * n + columns[None, :], total)


def test_softmax():
    torch.manual_seed(1)
    rows, out = torch.randn(40, 781), torch.empty(40, 781, device="cuda")
    softmax[(40,)](out, rows.cuda(), 781, BLOCK=1024)
    torch.testing.assert_close(out.cpu(), rows.softmax(1))


# Products of float32 use tf32, which has 10 bits.
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float16, 1e-4), (torch.bfloat16, 1e-4), (torch.float32, 0.06)]
)
def test_matmul(dtype, tolerance):
    torch.manual_seed(1)
    a, b = torch.randn(128, 96, dtype=dtype), torch.randn(96, 192, dtype=dtype)
    out = torch.empty(128, 192, device="cuda")
    matmul[(2, 3)](out, a.cuda(), b.cuda(), 192, 96, TILE=64)
    torch.testing.assert_close(out.cpu(), a.float() @ b.float(), rtol=0, atol=tolerance)
