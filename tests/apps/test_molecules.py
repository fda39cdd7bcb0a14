"""Molecular dynamics: a few steps of GROMACS and LAMMPS, against the same program on the CPU."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

TOPOLOGY = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
Water
[ molecules ]
SOL 216
"""

PARAMETERS = """
nsteps = 2
dt = 0.001
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
nstlist = 10
nstxout = 2
nstfout = 2
"""


def test_gromacs_with_forces_pme_and_update_on_the_gpu(tmp_path):
    def gmx(arguments, answer=""):
        command = ["gmx", "-quiet", *arguments.split()]
        subprocess.run(command, cwd=tmp_path, input=answer, text=True, check=True)

    def simulate(device):
        places = f"-nb {device} -pme {device} -update {device}"
        gmx(f"mdrun -s water.tpr -deffnm {device} -nt 1 -notunepme {places}")
        gmx(f"traj -s water.tpr -f {device}.trr -fp -ox {device}_x -of {device}_f -xvg none", "0")
        return [np.loadtxt(tmp_path / f"{device}_{kind}.xvg") for kind in "xf"]

    (tmp_path / "topol.top").write_text(TOPOLOGY)
    (tmp_path / "grompp.mdp").write_text(PARAMETERS)
    gmx("solvate -cs spc216 -box 1.86206 -scale 0 -o conf.gro")
    gmx("grompp -o water.tpr")
    (positions, forces), (cpu_positions, cpu_forces) = simulate("gpu"), simulate("cpu")
    np.testing.assert_allclose(positions, cpu_positions, atol=1e-5)
    np.testing.assert_allclose(forces, cpu_forces, atol=1e-4 * np.abs(cpu_forces).max())


MELT = """
atom_style charge
lattice fcc 0.8442
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
mass 1 1.0
set atom 1*128 charge 0.2
set atom 129*256 charge -0.2
velocity all create 3.0 87287 loop geom
{forces}
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 10
write_dump all custom ${{output}} x y z fx fy fz modify sort id format float %.12g
"""


@pytest.mark.parametrize(
    "forces", ["pair_style lj/cut 2.5", "pair_style lj/cut/coul/long 2.5\nkspace_style pppm 1e-3"]
)
def test_lammps_on_kokkos(tmp_path, forces):
    def simulate(output, options):
        command = ["lmp", "-in", "melt", "-var", "output", output, *options.split()]
        subprocess.run(command, cwd=tmp_path, check=True)
        return np.loadtxt(tmp_path / output, skiprows=9)

    (tmp_path / "melt").write_text(MELT.format(forces=forces))
    np.testing.assert_allclose(simulate("gpu", "-k on g 1 -sf kk"), simulate("cpu", ""), atol=1e-7)
