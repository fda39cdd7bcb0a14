"""Dr.Jit's CUDA arrays against NumPy. It starts CUDA on a thread that ends, so its exit is checked."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("proof")

SCRIPT = """
import drjit as dr
import numpy as np
from drjit.cuda.ad import Float

values = np.linspace(0, 3, 500, dtype=np.float32)
x = Float(values)
dr.enable_grad(x)
y = dr.sum(dr.sin(x) * x)
dr.backward(y)
np.testing.assert_allclose(y[0], (np.sin(values) * values).sum(), rtol=1e-5)
np.testing.assert_allclose(x.grad.numpy(), np.cos(values) * values + np.sin(values), atol=1e-5)
"""


def test_a_gradient_is_right_and_the_process_exits_with_0():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
