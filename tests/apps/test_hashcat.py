"""Debian's hashcat, which compiles its kernels with an NVRTC that it does not bring."""

import hashlib
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("proof")

WORD = "4096"


def search(folder, **variables):
    # One small batch, since tuning for speed would take the virtual GPU minutes.
    options = "--quiet --potfile-disable --backend-ignore-opencl --force -n 1 -u 1 -T 32 -m 0 -a 3"
    command = ["hashcat", *options.split(), hashlib.md5(WORD.encode()).hexdigest(), "40?d?d"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)} | variables
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)


def test_it_finds_the_word_behind_a_hash(tmp_path):
    found = search(tmp_path, LD_LIBRARY_PATH=f"{sys.prefix}/lib")
    assert found.returncode == 0, found.stdout
    assert found.stdout.strip().endswith(f":{WORD}")


@pytest.mark.refused
def test_a_missing_nvrtc_is_named(tmp_path, capfd):
    assert search(tmp_path).returncode != 0
    assert "zluda: the program did not find NVRTC" in capfd.readouterr().err
