"""HOOMD-blue, built with CUDA 11: a few steps of a liquid, against its CPU device."""

import hoomd
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

SIDE, SPACING = 6, 1.2
RANDOM = np.random.default_rng(1)
LATTICE = SPACING * (np.indices((SIDE,) * 3).reshape(3, -1).T - (SIDE - 1) / 2)
VELOCITIES = RANDOM.standard_normal(LATTICE.shape)


@pytest.mark.parametrize("neighbours", [hoomd.md.nlist.Cell, hoomd.md.nlist.Tree])
def test_a_lennard_jones_liquid(neighbours):
    def simulate(device):
        start = hoomd.Snapshot()
        start.configuration.box = hoomd.Box.cube(SIDE * SPACING)
        start.particles.N, start.particles.types = len(LATTICE), ["A"]
        start.particles.position[:], start.particles.velocity[:] = LATTICE, VELOCITIES
        simulation = hoomd.Simulation(device, seed=1)
        simulation.create_state_from_snapshot(start)
        force = hoomd.md.pair.LJ(neighbours(buffer=0.1), default_r_cut=2.0)
        force.params["A", "A"] = {"epsilon": 1, "sigma": 1}
        method = hoomd.md.methods.ConstantVolume(hoomd.filter.All())
        simulation.operations.integrator = hoomd.md.Integrator(
            0.005, False, [force], None, [method]
        )
        simulation.run(12)
        return simulation.state.get_snapshot().particles.velocity.copy()

    np.testing.assert_allclose(
        simulate(hoomd.device.GPU()), simulate(hoomd.device.CPU()), atol=1e-5
    )
