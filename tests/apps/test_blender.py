"""Cycles on its CUDA device against its CPU device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("blender_render.py")


def render(scene, device, folder):
    """Returns the pixels, and the names of the kernels that the virtual GPU ran."""
    image, statistics = folder / device, folder / f"{device}.json"
    statistics.touch()
    settings = os.environ | {"ZLUDA_VGPU_STATS": str(statistics)}
    subprocess.run([sys.executable, SCRIPT, scene, device, image], env=settings, check=True)
    kernels = {json.loads(line)["kernel"] for line in statistics.read_text().splitlines()}
    return np.fromfile(image, np.float32).reshape(-1, 4), kernels


@pytest.mark.parametrize(
    "scene, kernel", [("mixed", "shade_volume"), ("denoised", "shade_surface")]
)
def test_the_gpu_renders_what_the_cpu_does(scene, kernel, tmp_path):
    expected, _ = render(scene, "CPU", tmp_path)
    image, kernels = render(scene, "CUDA", tmp_path)
    assert f"kernel_gpu_integrator_{kernel}" in kernels
    np.testing.assert_allclose(image, expected, atol=1e-3)
