"""PyCUDA, which runs nvcc for cubins, against NumPy."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pytest
from pycuda import cumath, driver, gpuarray
from pycuda.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("proof")

VALUES = np.random.default_rng(1).random(1000, np.float32)


def test_source_module():
    source = """
    __constant__ float factors[4];
    __global__ void scale(float *x) { x[threadIdx.x] *= factors[threadIdx.x % 4]; }"""
    module, factors, x = SourceModule(source), np.float32([1, 2, 3, 5]), VALUES[:64].copy()
    driver.memcpy_htod(module.get_global("factors")[0], factors)
    module.get_function("scale")(driver.InOut(x), block=(64, 1, 1))
    np.testing.assert_array_equal(x, VALUES[:64] * np.tile(factors, 16))


def test_arrays():
    total = gpuarray.sum(cumath.sin(gpuarray.to_gpu(VALUES))).get()
    np.testing.assert_allclose(total, np.sin(VALUES).sum(), rtol=1e-5)
