"""Cycles on its CUDA and OptiX devices, against its CPU device."""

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


@pytest.mark.parametrize(
    "scene", ["transparency", "ribbons", "round_hair", "linear_hair", "motion", "occlusion"]
)
def test_optix_renders_what_the_cpu_does(scene, tmp_path):
    expected, _ = render(scene, "CPU", tmp_path)
    image, kernels = render(scene, "OPTIX", tmp_path)
    assert "optix__raygen__kernel_optix_integrator_intersect_closest" in kernels
    assert "kernel_gpu_integrator_intersect_closest" not in kernels
    # A path that grazes a hair may go another way, as it does on the CUDA device.
    different = np.any(abs(image - expected) > 1e-3, axis=1)
    assert different.sum() <= (2 if "hair" in scene or scene == "ribbons" else 0)


def test_optixs_denoiser_gives_what_blenders_own_does(tmp_path):
    noisy, _ = render("cube", "CPU", tmp_path)
    expected, _ = render("optix_denoiser", "CPU", tmp_path)
    image, _ = render("optix_denoiser", "OPTIX", tmp_path)
    assert abs(noisy - expected).max() > 1e-2
    np.testing.assert_allclose(image, expected, atol=1e-5)
