"""Packages with one short check each, against their own CPU code."""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

RANDOM = np.random.default_rng(1)
POINTS = RANDOM.random((200, 16), np.float32)


def test_openmm():
    import openmm

    def forces(platform):
        system, force = openmm.System(), openmm.NonbondedForce()
        for index in range(64):
            system.addParticle(40)
            force.addParticle((-1) ** index * 0.1, 0.3, 1)
        system.addForce(force)
        platform = openmm.Platform.getPlatformByName(platform)
        context = openmm.Context(system, openmm.VerletIntegrator(0.001), platform)
        context.setPositions(0.4 * np.indices((4, 4, 4)).reshape(3, -1).T + 0.05 * POINTS[:64, :3])
        return context.getState(forces=True).getForces(asNumpy=True)._value

    np.testing.assert_allclose(forces("CUDA"), forces("Reference"), rtol=1e-3, atol=1e-2)


def test_xgboost():
    import xgboost

    def fit(device):
        data = xgboost.DMatrix(np.round(POINTS[:, :4] * 8), POINTS[:, 0] + POINTS[:, 1] ** 2)
        model = xgboost.train({"device": device, "max_depth": 2}, data, 3)
        # It goes back to the CPU, with only a warning, if it finds no GPU.
        assert f'"device":"{device}' in model.save_config()
        return model.predict(data)

    np.testing.assert_allclose(fit("cuda"), fit("cpu"), atol=1e-4)


def test_faiss():
    import faiss

    index = faiss.IndexFlatL2(POINTS.shape[1])
    index.add(POINTS[8:])
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(1 << 24)
    distances, found = faiss.index_cpu_to_gpu(resources, 0, index).search(POINTS[:8], 4)
    expected_distances, expected = index.search(POINTS[:8], 4)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(distances, expected_distances, atol=1e-4)


def test_taichi():
    import taichi as ti

    def histogram(arch):
        ti.init(arch, enable_fallback=False, offline_cache=False)
        bins = np.zeros(8, np.float32)

        @ti.kernel
        def add(points: ti.types.ndarray(), bins: ti.types.ndarray()):
            for i, j in points:
                bins[int(points[i, j] * 8)] += ti.sin(points[i, j])

        add(POINTS, bins)
        return bins

    np.testing.assert_allclose(histogram(ti.cuda), histogram(ti.cpu), rtol=1e-4)
