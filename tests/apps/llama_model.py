"""Models as GGUF files. llama.cpp's own converter would need PyTorch."""

import json
import subprocess
from pathlib import Path

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401 (It gives NumPy the weights' type, bfloat16.)
import numpy as np
import safetensors.numpy

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS = 30

# The options of llama-quantize that make each other kind of file from the f16 one.
QUANTISED = {
    "q4_0": [],
    "q4_0-one-layer": ["--prune-layers", ",".join(map(str, range(1, LAYERS)))],
}


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, source):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def interleave_halves(weights, heads):
    """llama.cpp rotates neighbouring rows of a head, and Transformers rows from its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer, source, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in sorted(safetensors.numpy.load_file(source / "model.safetensors").items()):
        if name.endswith("q_proj.weight"):
            weights = interleave_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_halves(weights, config["num_key_value_heads"])
        weights = weights.astype(np.float32)
        # The vectors scale normalised values, which llama.cpp does only in f32.
        if weights.ndim == 2:
            weights = weights.astype(np.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)


def write_f16(file):
    wanted = ["*.json", "*.txt", "model.safetensors"]
    source = Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=wanted))
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(file, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, source)
    add_weights(writer, source, config)
    finish(writer)


def write_wide_heads(file):
    """One layer of random weights, whose attention has Llama 3's heads: 128 wide, four to a key."""
    width, heads, key_heads, head = 256, 8, 2, 128
    writer = gguf.GGUFWriter(file, "llama")
    config = {
        "num_hidden_layers": 1,
        "max_position_embeddings": 256,
        "hidden_size": width,
        "intermediate_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "rms_norm_eps": 1e-5,
        "rope_theta": 5e5,
    }
    add_shape(writer, config)
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_rope_dimension_count(head)
    tokens = ["<unk>", "<s>", "</s>", "<0x0A>", *(f"t{number}" for number in range(252))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    shapes = {
        "token_embd": (len(tokens), width),
        "output": (len(tokens), width),
        "blk.0.attn_q": (heads * head, width),
        "blk.0.attn_k": (key_heads * head, width),
        "blk.0.attn_v": (key_heads * head, width),
        "blk.0.attn_output": (width, heads * head),
        **{f"blk.0.ffn_{name}": (width, width) for name in ["gate", "up", "down"]},
    }
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.07, shape).astype(np.float16))
    for name in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]:
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    finish(writer)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model(environment, kind):
    """The file with weights of this kind, which is made once in llama.cpp's environment."""
    file = environment / f"smollm2-135m-{kind}.gguf"
    if not file.exists():
        partial = file.with_suffix(".partial")
        if kind == "f16":
            write_f16(partial)
        else:
            quantise = [environment / "bin/llama-quantize", *QUANTISED[kind]]
            subprocess.run([*quantise, model(environment, "f16"), partial, "q4_0"], check=True)
        partial.rename(file)
    return file
