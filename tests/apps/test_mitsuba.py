"""Mitsuba's CUDA variant, which traces with OptiX, against its CPU variant with the same samples."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("mitsuba_render.py")


def render(scene, variant, folder):
    """Returns the result, and the names of the kernels that the virtual GPU ran."""
    result, statistics = folder / f"{variant}.npy", folder / f"{variant}.json"
    statistics.touch()
    settings = os.environ | {"ZLUDA_VGPU_STATS": str(statistics)}
    if variant.startswith("llvm"):
        # The system's LLVM may be too old for Dr.Jit.
        settings["DRJIT_LIBLLVM_PATH"] = str(next(Path(sys.prefix, "lib").glob("libLLVM.so.*")))
    command = [sys.executable, SCRIPT, scene, variant, result]
    outcome = subprocess.run(command, env=settings, stderr=subprocess.PIPE, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
    assert all("virtual GPU" in line for line in outcome.stderr.splitlines()), outcome.stderr
    kernels = {json.loads(line)["kernel"] for line in statistics.read_text().splitlines()}
    return np.load(result), kernels


def both(scene, folder):
    expected, _ = render(scene, "llvm_ad_rgb", folder)
    result, kernels = render(scene, "cuda_ad_rgb", folder)
    assert any(name.startswith("optix__raygen__") for name in kernels)
    return result, expected


@pytest.mark.parametrize("scene", ["cornell_box", "shapes"])
def test_the_gpu_renders_what_the_cpu_does(scene, tmp_path):
    image, expected = both(scene, tmp_path)
    # A path that grazes an edge may go another way, and the filter spreads it over 16 pixels.
    assert np.mean(abs(image - expected) > 1e-3) < 0.02
    np.testing.assert_allclose(image.mean(axis=(0, 1)), expected.mean(axis=(0, 1)), rtol=1e-3)


def test_a_gradient_is_the_cpus(tmp_path):
    gradient, expected = both("gradient", tmp_path)
    assert np.all(expected > 0)
    np.testing.assert_allclose(gradient, expected, rtol=1e-3)


def test_the_denoiser_removes_most_of_the_noise(tmp_path, monkeypatch):
    # This is what our message asks for.
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{sys.prefix}/lib", prepend=":")
    (clean, noisy, result), _ = render("denoised", "cuda_ad_rgb", tmp_path)
    assert abs(result - clean).mean() < abs(noisy - clean).mean() / 5
