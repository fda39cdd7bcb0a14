"""The fixture `proof`: a test must run a kernel on the GPU, and zluda must have nothing to warn of.

Many programs go back to the CPU without a word, and then agree with it very well. Only the virtual
GPU keeps a list of its launches, so on an AMD GPU the proof is each script's own.
"""

import json
import os
import tempfile
from pathlib import Path

import pytest

# The virtual GPU reads the variable when CUDA starts, which may be as a package is imported.
FOLDER = tempfile.TemporaryDirectory()
LAUNCHES = Path(os.environ.setdefault("ZLUDA_VGPU_STATS", f"{FOLDER.name}/launches"))
LAUNCHES.touch()


def kernels():
    """The names of the kernels that have run, without HIP's own for copying and filling."""
    names = (json.loads(line)["kernel"] for line in LAUNCHES.read_text().splitlines())
    return [name for name in names if not name.startswith("__amd_rocclr")]


@pytest.fixture
def proof(request, capfd):
    before = len(kernels())
    yield
    if request.node.get_closest_marker("refused"):
        return
    said = [line for line in capfd.readouterr().err.splitlines() if line.startswith("zluda:")]
    assert [line for line in said if "virtual GPU" not in line] == []
    assert len(kernels()) > before or Path("/dev/kfd").exists(), "no kernel ran"


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "refused: zluda refuses something, so `proof` does not apply"
    )
