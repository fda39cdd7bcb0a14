"""TensorFlow's own kernels, XLA and Keras on the GPU, against its CPU device."""

import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.usefixtures("proof")

tf.config.set_soft_device_placement(False)
tf.config.experimental.enable_tensor_float_32_execution(False)

RANDOM = np.random.default_rng(1)
A, B = RANDOM.standard_normal((2, 24, 24), np.float32)


def convolution(a, b):
    images, filters = tf.reshape(a, (2, 6, 6, 8)), tf.reshape(b, (3, 3, 8, 8))
    with tf.GradientTape() as tape:
        tape.watch([images, filters])
        features = tf.nn.relu(tf.nn.conv2d(images, filters, 1, "SAME"))
        loss = tf.reduce_sum(tf.nn.max_pool2d(features, 2, 2, "VALID"))
    return tf.concat([tf.reshape(it, [-1]) for it in tape.gradient(loss, [images, filters])], 0)


CASES = {
    "elementwise": lambda a, b: tf.tanh(a * b) + tf.exp(b),
    "softmax": lambda a, b: tf.nn.softmax(a @ b),
    "top_k": lambda a, b: tf.math.top_k(a + b, 5).values,
    "fft": lambda a, b: tf.signal.fft(tf.complex(a, b)),
    "cholesky": lambda a, _: tf.linalg.cholesky(a @ tf.transpose(a) + 24 * tf.eye(24)),
    "convolution": convolution,
    "xla": tf.function(lambda a, b: tf.reduce_sum(tf.sin(a @ b), 0), jit_compile=True),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operation(name):
    def on(device):
        with tf.device(device):
            return CASES[name](tf.identity(A), tf.identity(B))

    result = on("GPU")
    assert "GPU" in result.device
    np.testing.assert_allclose(result, on("CPU"), rtol=1e-4, atol=1e-4)


def test_keras_trains_a_network():
    def losses(device):
        tf.keras.utils.set_random_seed(1)
        layers = tf.keras.layers
        with tf.device(device):
            model = tf.keras.Sequential(
                [layers.Conv2D(4, 3, activation="relu"), layers.Flatten(), layers.Dense(2)]
            )
            model.compile("adam", "mse")
            return [model.train_on_batch(A.reshape(4, 6, 6, 4), B[:4, :2]) for _ in range(3)]

    # Keras has steps that only the CPU can do.
    tf.config.set_soft_device_placement(True)
    np.testing.assert_allclose(losses("GPU"), losses("CPU"), rtol=1e-4)
