"""llama.cpp with every layer on the GPU, against its CPU back end."""

import os
import re
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest

APPS = Path(os.environ["APPS_DIR"])
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The three primary colours are"


def llama(program, *arguments):
    command = [APPS / "llama/bin" / program, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, input="")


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
            llama("llama-quantize", model("f16"), partial, kind)
        partial.rename(file)
    return file


def generate(kind, flash_attention, *placement):
    options = f"-n 16 --temp 0 -no-cnv --no-warmup --ignore-eos -c 256 -t 1 -fa {flash_attention}"
    return llama("llama-completion", "-m", model(kind), "-p", PROMPT, *options.split(), *placement)


@pytest.mark.parametrize("flash_attention", ["on", "off"])
@pytest.mark.parametrize("kind", ["f16", "q4_0"])
def test_greedy_tokens(kind, flash_attention):
    found = generate(kind, flash_attention, "-ngl", "99")
    assert re.search(r"offloaded (\d+)/\1 layers to GPU", found.stderr)
    assert re.search(r"CUDA0 model buffer size = +[1-9]", found.stderr)
    expected = generate(kind, flash_attention, "-ngl", "0", "--device", "none")
    assert len(expected.stdout.split()) > len(PROMPT.split()) + 8
    assert found.stdout == expected.stdout
