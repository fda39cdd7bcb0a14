"""CTranslate2, the engine of faster-whisper: a small random translator, against its CPU device."""

import ctranslate2
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

WIDTH = 32
WORDS = ["<unk>", "<s>", "</s>", *"abcdefghijklmnopqrstuvwxyzABC"]
SENTENCES = [list("hello"), list("radeons")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    random = np.random.default_rng(1)
    spec = ctranslate2.specs.TransformerSpec.from_config(num_layers=1, num_heads=2)

    def fill(linear, parts=1):
        linear.weight = random.normal(0, WIDTH**-0.5, (parts * WIDTH, WIDTH)).astype(np.float32)

    def unit(norm):
        norm.gamma, norm.beta = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)

    for table in spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection:
        fill(table)
    for stack in spec.encoder, spec.decoder:
        layer = stack.layer[0]
        for part in stack, layer.self_attention, layer.ffn:
            unit(part.layer_norm)
        fill(layer.self_attention.linear[0], 3)
        for linear in layer.self_attention.linear[1], layer.ffn.linear_0, layer.ffn.linear_1:
            fill(linear)
    across = spec.decoder.layer[0].attention
    unit(across.layer_norm)
    for linear, parts in zip(across.linear, [1, 2, 1], strict=True):
        fill(linear, parts)
    spec.register_source_vocabulary(WORDS)
    spec.register_target_vocabulary(WORDS)
    spec.validate()
    spec.optimize()
    folder = str(tmp_path_factory.mktemp("model"))
    spec.save(folder)
    return folder


def test_a_beam_search(model):
    def translate(device):
        translator = ctranslate2.Translator(model, device, compute_type="float32")
        results = translator.translate_batch(SENTENCES, max_decoding_length=5, return_scores=True)
        return [it.hypotheses for it in results], [it.scores for it in results]

    (words, scores), (expected_words, expected_scores) = translate("cuda"), translate("cpu")
    assert words == expected_words
    np.testing.assert_allclose(scores, expected_scores, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "bound"), [("float16", 0.01), ("bfloat16", 0.08), ("int8_float32", 0.08)]
)
def test_log_probabilities_in_smaller_types(model, kind, bound):
    def score(device, kind):
        translator = ctranslate2.Translator(model, device, compute_type=kind)
        return np.concatenate([it.log_probs for it in translator.score_batch(SENTENCES, SENTENCES)])

    np.testing.assert_allclose(score("cuda", kind), score("cpu", "float32"), atol=bound)
