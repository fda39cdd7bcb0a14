"""llama.cpp with every layer on the GPU, against what the same build gave on an NVIDIA GPU.

Run as a program on such a GPU, this file writes the recording again.
"""

import contextlib
import functools
import hashlib
import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from llama_model import model, write_wide_heads

LLAMA = Path(os.environ["APPS_DIR"]) / "llama"
RECORDING = Path(__file__).with_name("llama_recording.json")
FORMAT_VERSION = 1

# On NVIDIA's GPU each token of this prompt's continuation wins by far more than rounding can change.
PROMPT = "1, 2, 3,"
TOKENS = 16
# How many of the likeliest tokens are compared at each step.
CHOICES = 3

# For each kind of model, with flash attention on and off, the most that each statistic of the errors
# in log-probability may be. docs/applications.md gives the evidence.
BOUNDS = {
    ("f16", "on"): {"largest": 0.03},
    ("f16", "off"): {"largest": 0.03},
    ("q4_0", "on"): {"chosen token": 0.15, "mean": 0.3},
    ("q4_0", "off"): {"chosen token": 0.15, "mean": 0.3},
    ("q4_0-one-layer", "on"): {"largest": 0.5},
    ("q4_0-one-layer", "off"): {"largest": 0.5, "median": 0.001},
}


@contextlib.contextmanager
def server(log, *options):
    """Yields a connection to a llama-server that has loaded its model."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [LLAMA / "bin/llama-server", "--port", str(port), *options]
    command += ["--no-warmup", "--ctx-size", "256", "--parallel", "1", "--threads", "1"]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            while "server is listening" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield http.client.HTTPConnection("127.0.0.1", port)
        finally:
            process.terminate()


def complete(options, prompt):
    """Continues a prompt greedily. Returns the server's log, and its account of each step."""
    request = {
        "prompt": prompt,
        "n_predict": TOKENS,
        "temperature": 0,
        "n_probs": 20,
        "ignore_eos": True,
    }
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with server(log, *options) as connection:
            connection.request("POST", "/completion", json.dumps(request))
            steps = json.load(connection.getresponse())["completion_probabilities"]
        return log.read_text(), steps


def complete_on_gpu(file, flash_attention, prompt):
    """Returns the GPU's name, and the steps."""
    messages, steps = complete(["-m", file, "-fa", flash_attention, "-ngl", "99"], prompt)
    assert re.search(r"offloaded (\d+)/\1 layers to GPU", messages)
    assert re.search(r"CUDA0 model buffer size = +[1-9]", messages)
    return re.search(r"Device 0: (.+), compute capability", messages)[1], steps


def generate(kind, flash_attention):
    return complete_on_gpu(model(LLAMA, kind), flash_attention, PROMPT)


def log_probabilities(step):
    """By token number, with the likeliest first."""
    return {str(choice["id"]): choice["logprob"] for choice in step["top_logprobs"]}


@functools.cache
def inputs():
    """What a recording depends on."""
    models = sorted({model(LLAMA, kind) for kind, _ in BOUNDS})
    files = [LLAMA / "lib/libggml-cuda.so", *models]
    sha256 = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    return {"prompt": PROMPT, "sha256": sha256}


def error_statistics(steps, expected):
    by_step = [
        [
            abs(log_probabilities(ours)[token] - value)
            for token, value in theirs["log_probabilities"].items()
        ]
        for ours, theirs in zip(steps, expected, strict=True)
    ]
    errors = [error for step in by_step for error in step]
    return {
        "largest": max(errors),
        "chosen token": max(step[0] for step in by_step),
        "mean": statistics.mean(errors),
        "median": statistics.median(errors),
    }


@pytest.mark.parametrize(("kind", "flash_attention"), BOUNDS)
def test_generation(kind, flash_attention):
    recording = json.loads(RECORDING.read_bytes())
    assert recording["version"] == FORMAT_VERSION
    assert inputs() == recording["inputs"], "this is not the build and model that were recorded"
    expected = recording["steps"][kind][flash_attention]

    _, steps = generate(kind, flash_attention)
    assert [step["token"] for step in steps] == [step["token"] for step in expected]
    found = error_statistics(steps, expected)
    print(", ".join(f"{name} {value:.5f}" for name, value in found.items()))
    for name, bound in BOUNDS[kind, flash_attention].items():
        assert found[name] <= bound, name


def test_grouped_heads_of_128(tmp_path):
    """Their flash attention takes 70,176 bytes of shared memory. The reference is llama.cpp's CPU."""
    file, prompt = tmp_path / "wide.gguf", list(range(4, 44))
    write_wide_heads(file)
    _, steps = complete_on_gpu(file, "on", prompt)
    _, expected = complete(["-m", file, "--device", "none"], prompt)
    assert [step["id"] for step in steps] == [step["id"] for step in expected]
    largest = error_statistics(steps, [recorded(step) for step in expected])["largest"]
    print(f"largest {largest:.5f}")
    assert largest <= BOUNDS["f16", "on"]["largest"]


def recorded(step):
    likeliest = list(log_probabilities(step).items())[:CHOICES]
    rounded = {token: round(value, 5) for token, value in likeliest}
    return {"token": step["token"], "log_probabilities": rounded}


def record():
    # `zluda --` sets this for the test. This build stops fusing kernels at any value.
    os.environ["GGML_CUDA_DISABLE_FUSION"] = "0"
    cases = {kind: {} for kind, _ in BOUNDS}
    for kind, flash_attention in BOUNDS:
        gpu, steps = generate(kind, flash_attention)
        assert gpu.startswith("NVIDIA"), f"recordings come from NVIDIA's GPUs, and this is {gpu}"
        cases[kind][flash_attention] = [recorded(step) for step in steps]
    recording = {"version": FORMAT_VERSION, "gpu": gpu, "inputs": inputs(), "steps": cases}
    RECORDING.write_text(json.dumps(recording, indent=1) + "\n")


if __name__ == "__main__":
    record()
