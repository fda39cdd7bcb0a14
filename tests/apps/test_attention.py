"""Transformers in PyTorch, whose kernels ask for more shared memory than a Radeon has, against its CPU."""

import copy

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention
from transformers import LlamaConfig, LlamaForCausalLM

VOCABULARY = 64


def llama(head_size):
    torch.manual_seed(1)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=head_size,
        initializer_range=0.1,
        eos_token_id=None,
    )
    return LlamaForCausalLM(config)


def assert_near(found, expected, dtype):
    """The CPU works in f32. A few roundings to `dtype` may lie between its results and ours."""
    error = (found.cpu().float() - expected).norm() / expected.norm()
    print(f"error {error / torch.finfo(dtype).eps:.2f} epsilons")
    assert error < 4 * torch.finfo(dtype).eps


@pytest.mark.parametrize("head_size", [64, 128])
def test_generation_past_512_tokens(head_size):
    model = llama(head_size).half().eval()
    prompt = torch.randint(VOCABULARY, (1, 510))
    options = {"max_new_tokens": 8, "output_logits": True, "return_dict_in_generate": True}
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        found = copy.deepcopy(model).cuda().generate(prompt.cuda(), **options)
    expected = model.float().generate(prompt, **options)
    assert found.sequences.tolist() == expected.sequences.tolist()
    assert_near(torch.stack(found.logits), torch.stack(expected.logits), torch.half)


def train(model, tokens):
    """Returns the loss at each step, and the first step's gradients."""
    optimiser, losses, gradients = torch.optim.SGD(model.parameters(), lr=0.5), [], []
    for _ in range(3):
        optimiser.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        gradients.append(torch.cat([it.grad.flatten() for it in model.parameters()]))
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses), gradients[0]


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_training(dtype):
    model, tokens = llama(64).to(dtype), torch.randint(VOCABULARY, (1, 48))
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        losses, gradients = train(copy.deepcopy(model).cuda(), tokens.cuda())
    expected_losses, expected_gradients = train(model.float(), tokens)
    assert expected_losses[-1] < 0.9 * expected_losses[0], "the model should learn"
    assert_near(losses, expected_losses, dtype)
    assert_near(gradients, expected_gradients, dtype)


def check_attention(attend, head_size, **options):
    """Compares the output and the three gradients with those of the CPU's plain attention."""

    def results(function, inputs):
        *inputs, weights = (it.requires_grad_() for it in inputs)
        output = function(*inputs)
        return output, *torch.autograd.grad(output, inputs, weights)

    torch.manual_seed(1)
    inputs = torch.randn(4, 1, 1, 128, head_size).half()
    found = results(attend, [it.cuda() for it in inputs])
    expected = results(
        lambda *it: scaled_dot_product_attention(*it, **options), [it.float() for it in inputs]
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert_near(ours, theirs, torch.half)


def test_heads_of_256():
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION]):
        check_attention(scaled_dot_product_attention, 256)


def test_flex_attention():
    def causal(score, _batch, _head, query, key):
        return torch.where(query >= key, score, -torch.inf)

    compiled = torch.compile(flex_attention)
    check_attention(lambda *it: compiled(*it, score_mod=causal), 64, is_causal=True)
