"""bitsandbytes' quantised layers and optimiser, against its own CPU code or PyTorch's."""

import bitsandbytes as bnb
import pytest
import torch

pytestmark = pytest.mark.usefixtures("proof")

torch.manual_seed(1)
WEIGHTS, INPUTS = torch.randn(64, 128), torch.randn(8, 128)


@pytest.mark.parametrize("kind", ["nf4", "fp4"])
@pytest.mark.parametrize("tokens", [1, 8])
def test_a_product_with_4_bit_weights(kind, tokens):
    packed, state = bnb.functional.quantize_4bit(WEIGHTS.cuda(), quant_type=kind)
    result = bnb.matmul_4bit(INPUTS[:tokens].cuda(), packed.t(), state)
    rounded = bnb.functional.dequantize_4bit(
        *bnb.functional.quantize_4bit(WEIGHTS, quant_type=kind)
    )
    torch.testing.assert_close(result.cpu(), INPUTS[:tokens] @ rounded.T, rtol=1e-4, atol=1e-4)


def test_a_product_of_8_bit_integers():
    a, b = [bnb.functional.int8_vectorwise_quant(it.half().cuda())[0] for it in (INPUTS, WEIGHTS)]
    scaled = 127 * WEIGHTS.half().float() / WEIGHTS.half().abs().amax(1, keepdim=True)
    torch.testing.assert_close(b.cpu().float(), scaled, rtol=0, atol=0.501)
    result = bnb.functional.int8_linear_matmul(a, b)
    torch.testing.assert_close(result.cpu(), a.cpu().int() @ b.cpu().int().T)


def test_adam_with_8_bit_state():
    def train(optimiser, device):
        weights = WEIGHTS.to(device, copy=True).requires_grad_()
        optimiser = optimiser([weights], lr=0.01)
        for _ in range(3):
            weights.grad = (WEIGHTS.sign() + WEIGHTS).to(device)
            optimiser.step()
        return weights.detach().cpu()

    # The weights move by 0.03, and the state has about two digits.
    result, expected = train(bnb.optim.Adam8bit, "cuda"), train(torch.optim.Adam, "cpu")
    torch.testing.assert_close(result, expected, rtol=0, atol=1e-3)
