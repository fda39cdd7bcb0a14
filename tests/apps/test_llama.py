"""llama.cpp with every layer on the GPU, against its CPU back end."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import huggingface_hub
import pytest

APPS = Path(os.environ["APPS_DIR"])
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The three primary colours are"

# For the log-probabilities of the three likeliest tokens. With 4-bit weights, each back end rounds
# the activations to 8 bits, and the CUDA one's formula has up to five times the CPU one's error.
TOLERANCES = {"f16": 0.1, "q4_0": 1.0}


def model(kind):
    file = APPS / f"smollm2-135m-{kind}.gguf"
    if not file.exists():
        partial = file.with_suffix(".partial")
        if kind == "f16":
            source = huggingface_hub.snapshot_download(
                MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]
            )
            convert = [sys.executable, APPS / "llama/bin/convert_hf_to_gguf.py", source]
            subprocess.run([*convert, "--outtype", "f16", "--outfile", partial], check=True)
        else:
            quantise = [APPS / "llama/bin/llama-quantize", model("f16"), partial, kind]
            subprocess.run(quantise, check=True)
        partial.rename(file)
    return file


@contextlib.contextmanager
def server(log, *options):
    """Yields a function that continues a prompt greedily."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [APPS / "llama/bin/llama-server", "--port", str(port), *options]
    command += ["--no-warmup", "--ctx-size", "256", "--parallel", "1", "--threads", "1"]

    def complete(prompt, length):
        request = {"prompt": prompt, "n_predict": length, "temperature": 0, "n_probs": 20}
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/completion", json.dumps({**request, "ignore_eos": True}))
        return json.load(connection.getresponse())["completion_probabilities"]

    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            while "server is listening" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield complete
        finally:
            process.terminate()


def scores(step):
    return {choice["id"]: choice["logprob"] for choice in step["top_logprobs"]}


@pytest.mark.parametrize("flash_attention", ["on", "off"])
@pytest.mark.parametrize("kind", TOLERANCES)
def test_generation(kind, flash_attention, tmp_path):
    """The CPU is given the GPU's tokens, so that a near tie does not end the comparison."""
    options, log = ["-m", model(kind), "-fa", flash_attention], tmp_path / "log"
    with server(log, *options, "-ngl", "99") as complete:
        steps = complete(PROMPT, 16)
    assert re.search(r"offloaded (\d+)/\1 layers to GPU", log.read_text())
    assert re.search(r"CUDA0 model buffer size = +[1-9]", log.read_text())

    tokens, worst = [step["id"] for step in steps], 0
    with server(log, *options, "-ngl", "0", "--device", "none") as complete:
        expected = [complete([PROMPT, *tokens[:index]], 1)[0] for index in range(16)]
    for ours, theirs in zip(map(scores, steps), map(scores, expected), strict=True):
        worst = max(worst, *(abs(ours[token] - theirs[token]) for token in list(theirs)[:3]))
    same = sum(step["id"] == token for step, token in zip(expected, tokens, strict=True))
    text = "".join(step["token"] for step in steps)
    print(f"{text!r}: {same} of 16 are the CPU's choice; log-probabilities within {worst:.3f}")
    assert worst <= TOLERANCES[kind]
