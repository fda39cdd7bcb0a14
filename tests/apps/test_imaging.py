"""NVIDIA's own NPP and nvJPEG, which have PTX, against NumPy and Pillow."""

import ctypes
import io
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.usefixtures("proof")

HEIGHT, WIDTH = 40, 72
NOISE = np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
PICTURE = Image.fromarray(NOISE[:5, :9]).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
DRIVER = ctypes.CDLL("libcuda.so.1")


class Pair(ctypes.Structure):
    _fields_ = (("x", c_int), ("y", c_int))


class Planes(ctypes.Structure):
    _fields_ = (("addresses", c_void_p * 4), ("pitches", c_size_t * 4))


def call(library, function, *arguments):
    library = DRIVER if library == "cuda" else ctypes.CDLL(f"{sys.prefix}/lib/lib{library}.so.12")
    assert getattr(library, function)(*arguments) == 0


@pytest.fixture(scope="module", autouse=True)
def context():
    context = c_void_p()
    call("cuda", "cuInit", 0)
    call("cuda", "cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuda", "cuCtxSetCurrent", context)


def upload(array):
    address = c_void_p()
    call("cuda", "cuMemAlloc_v2", byref(address), c_size_t(array.nbytes))
    call("cuda", "cuMemcpyHtoD_v2", address, array.tobytes(), c_size_t(array.nbytes))
    return address


def download(address, shape):
    array = np.empty(shape, np.uint8)
    call("cuda", "cuCtxSynchronize")
    call("cuda", "cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
    return array


@pytest.mark.parametrize(("name", "reference"), [("Max", np.max), ("Box", np.mean)])
def test_a_filter_of_npp(name, reference):
    grey = NOISE[..., 0]
    expected = reference(np.lib.stride_tricks.sliding_window_view(grey, (3, 5)), axis=(2, 3))
    height, width = expected.shape
    output = upload(np.zeros_like(grey))
    sizes = Pair(width, height), Pair(5, 3), Pair(0, 0)
    call("nppif", f"nppiFilter{name}_8u_C1R", upload(grey), WIDTH, output, width, *sizes)
    np.testing.assert_allclose(download(output, expected.shape), expected, atol=0.99)


def test_nvjpeg_decodes():
    rgb_interleaved = 5
    file = io.BytesIO()
    PICTURE.save(file, "JPEG", subsampling=0)
    handle, state, output = c_void_p(), c_void_p(), upload(NOISE)
    call("nvjpeg", "nvjpegCreateSimple", byref(handle))
    call("nvjpeg", "nvjpegJpegStateCreate", handle, byref(state))
    data, planes = (file.getvalue(), c_size_t(file.tell())), Planes((output,), (3 * WIDTH,))
    call("nvjpeg", "nvjpegDecode", handle, state, *data, rgb_interleaved, byref(planes), None)
    # Decoders may round the transform differently by a unit, and the change of colours adds to that.
    expected = np.asarray(Image.open(file), float)
    np.testing.assert_allclose(download(output, NOISE.shape), expected, atol=4)
