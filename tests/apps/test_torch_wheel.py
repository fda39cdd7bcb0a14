"""PyPI's PyTorch has no PTX. Its user is told so, and where to get a build that has."""

import subprocess
import sys


def test_the_message_names_a_build_that_works():
    script = "import torch; torch.ones(3, device='cuda')"
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert run.returncode == 1
    assert "has no PTX" in run.stderr
    assert "conda-forge" in run.stderr
