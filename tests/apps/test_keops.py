"""KeOps, which compiles a kernel for each formula with NVRTC, against NumPy."""

import os
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

# On any driver, KeOps must be told where conda keeps the toolkit's headers.
os.environ["CUDA_PATH"] = f"{sys.prefix}/targets/x86_64-linux"

X, Y = np.random.default_rng(1).random((2, 200, 3), np.float32)
DISTANCES = ((X[:, None] - Y[None]) ** 2).sum(-1)


def distances():
    import pykeops
    from pykeops.numpy import LazyTensor

    assert pykeops.config.gpu_available
    return ((LazyTensor(X[:, None]) - LazyTensor(Y[None])) ** 2).sum(-1)


def test_a_sum_of_gaussians():
    result = (-distances()).exp().sum(1, backend="GPU")
    np.testing.assert_allclose(result[:, 0], np.exp(-DISTANCES).sum(1), rtol=1e-5)


def test_nearest_neighbours():
    result = distances().argKmin(3, axis=1, backend="GPU")
    np.testing.assert_array_equal(result, DISTANCES.argsort(1)[:, :3])
