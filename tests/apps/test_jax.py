"""JAX's default device, which must be the GPU, against its CPU device."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

RANDOM = np.random.default_rng(1)
A, B = RANDOM.standard_normal((2, 24, 24), np.float32)


def gradient(a, b):
    return jax.grad(lambda w: jnp.sum(jnp.tanh(a @ w) ** 2))(b)


def recurrence(a, b):
    return jax.lax.scan(lambda state, row: (jnp.tanh(state * b[0] + row), state), b[1], a)[1]


def convolution(a, b):
    return jax.lax.conv(a.reshape(1, 4, 12, 12), b[:3, :12].reshape(1, 4, 3, 3), (1, 1), "SAME")


CASES = {
    "softmax": lambda a, b: jax.nn.softmax(a * b),
    "gradient": gradient,
    "recurrence": recurrence,
    "convolution": convolution,
    "sort": lambda a, b: jnp.sort(a + b),
    "fft": lambda a, b: jnp.fft.fft(a + 1j * b),
    "random": lambda a, _: a + jax.random.normal(jax.random.key(7), a.shape),
    "cholesky": lambda a, _: jnp.linalg.cholesky(a @ a.T + 24 * jnp.eye(24)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_gpu_agrees_with_the_cpu(name):
    function = jax.jit(CASES[name])
    with jax.default_matmul_precision("float32"):
        result = function(A, B)
        expected = function(*jax.device_put((A, B), jax.devices("cpu")[0]))
    assert [device.platform for device in result.devices()] == ["gpu"]
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.refused
def test_skipping_its_check_is_warned_of():
    command = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    environment = {**os.environ, "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ended.stdout == "cpu\n" and "JAX_SKIP_CUDA_CONSTRAINTS_CHECK is set" in ended.stderr
