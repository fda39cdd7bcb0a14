"""The ASTRA Toolbox's tomography, which samples 2D and 3D textures, against its CPU projector."""

import astra
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

SIZE, DETECTORS = 32, 48
ANGLES = np.linspace(0, np.pi, 48, endpoint=False)
Y, X = np.indices((SIZE, SIZE))
BLOB = np.exp(-((X - 13) ** 2 / 30 + (Y - 18) ** 2 / 15)).astype(np.float32)
SLICE = astra.create_vol_geom(SIZE, SIZE)
BEAM = astra.create_proj_geom("parallel", 1, DETECTORS, ANGLES)


def projector(kind):
    return astra.OpTomo(astra.create_projector(kind, BEAM, SLICE))


SINOGRAM = projector("linear").FP(BLOB)
# Textures interpolate in steps of 1/256.
BOUND = SINOGRAM.max() / 256


def test_a_projection():
    np.testing.assert_allclose(projector("cuda").FP(BLOB), SINOGRAM, atol=BOUND)


def test_a_projection_of_a_volume():
    weights = np.arange(1, 5, dtype=np.float32)[:, None, None]
    beam = astra.create_proj_geom("parallel3d", 1, 1, len(weights), DETECTORS, ANGLES)
    volume = astra.create_vol_geom(SIZE, SIZE, len(weights))
    # The rows of a volume run the other way from a slice's.
    _, result = astra.create_sino3d_gpu(weights * BLOB[::-1], beam, volume)
    np.testing.assert_allclose(result / weights, [SINOGRAM] * len(weights), atol=BOUND)


@pytest.mark.parametrize(("method", "rounds"), [("FBP_CUDA", 1), ("CGLS_CUDA", 12)])
def test_a_reconstruction_finds_the_object(method, rounds):
    result = projector("cuda").reconstruct(method, SINOGRAM, rounds)
    np.testing.assert_allclose(result, BLOB, atol=0.04)
