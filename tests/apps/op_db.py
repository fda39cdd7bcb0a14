"""Runs the operators of PyTorch's op_db on its CUDA device and its CPU, and compares them.

    python op_db.py JOURNAL

A case is one operator in one type. This runs the cases that the journal lacks, and exits with 0
once none is left. A case may end the process, so the caller starts it again until then.

| Outcome | Meaning |
| --- | --- |
| passed | Every sample agrees within `tolerances` |
| near | Some agree only within the absolute tolerance of PyTorch's tests of layers in 16 bits |
| failed | A sample does not agree, or raises, or ends the process |
| ran | Its values are arbitrary, so only their shapes and types are compared |
| one device | PyTorch has it only for the CPU, or only for CUDA |
"""

import random
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import journal
import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import onlyCPU, precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import dtype2prec_DONTUSE as LAYER_TOLERANCES
from torch.testing._internal.opinfo.core import DecorateInfo
from torch.utils._pytree import tree_leaves, tree_map

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SAMPLES = 8
MOST_ELEMENTS = 4096
TIME_LIMIT = 900

# Both tolerances of PyTorch's own comparison with the CPU, test_compare_cpu.
TOLERANCE = 1e-3

# op_db does not say that the values of these are arbitrary.
ALSO_ARBITRARY = {
    "empty_strided",
    "nn.functional.alpha_dropout",
    "normal.number_mean",
    "randint",
    "randn",
}


def decorators(op, dtype, test=None):
    """What op_db applies to the operator's tests on CUDA, or to the one named."""
    for it in op.decorators:
        if not isinstance(it, DecorateInfo):
            yield it
        elif it.is_active(it.cls_name, test or it.test_name, "cuda", dtype, {}):
            yield from it.decorators


def is_arbitrary(op, dtype):
    """Whether its values are random, uninitialised or undefined."""
    reasons = [
        getattr(it(lambda: None), "__unittest_skip_why__", "")
        for it in decorators(op, dtype, "test_compare_cpu")
    ]
    named = any("non-deterministic" in why or "undefined" in why for why in reasons)
    return named or op.full_name in ALSO_ARBITRARY


def tolerances(op, dtype):
    """The widest of test_compare_cpu's, the type's default, and the operator's own in op_db."""
    pairs = [(TOLERANCE, TOLERANCE), default_tolerances(dtype)]
    for it in decorators(op, dtype):
        if isinstance(it, toleranceOverride) and dtype in it.d:
            pairs.append((it.d[dtype].rtol, it.d[dtype].atol))
        elif isinstance(it, precisionOverride) and dtype in it.d:
            pairs.append((0, it.d[dtype]))
    return {"rtol": max(it[0] for it in pairs), "atol": max(it[1] for it in pairs)}


def arguments(sample):
    return sample.input, sample.args, sample.kwargs


def tensors(tree):
    return [it for it in tree_leaves(tree) if isinstance(it, torch.Tensor)]


def has_race(op, sample):
    """With max_norm, two of PyTorch's blocks may each scale a row that two lines of indices name."""
    renormalises = op.name == "nn.functional.embedding" and "max_norm" in sample.kwargs
    return renormalises and sample.args[0].dim() > 1


def choose_samples(op, dtype):
    """A random few of the small samples that are not empty, or else the smallest."""

    def size(sample):
        return max((it.numel() for it in tensors(arguments(sample))), default=1)

    torch.manual_seed(0)
    # The CPU's samples of lstsq name methods that CUDA lacks.
    samples = list(op.sample_inputs("cuda" if op.name == "linalg.lstsq" else "cpu", dtype))
    samples = [it for it in samples if not has_race(op, it)]
    small = [
        it
        for it in samples
        if size(it) <= MOST_ELEMENTS and all(tensor.numel() for tensor in tensors(it.input))
    ]
    chosen = random.Random(f"{op.full_name} {dtype}").sample(small, min(SAMPLES, len(small)))
    return chosen or sorted(samples, key=size)[:1]


def copy_to(device, value):
    """Unlike `Tensor.to`, this keeps any strides and offset."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided:
        return value.to(device, copy=True)
    whole = value.new_empty(0).set_(value.untyped_storage()).to(device, copy=True)
    return whole.as_strided(value.shape, value.stride(), value.storage_offset())


def is_jiterator(op):
    """These compile a kernel from text. The CPU runs op_db's formula for it, in f32."""
    return op.name.startswith("jiterator_")


def defined_part(op, sample, result):
    """Removes what PyTorch leaves open, such as the signs of singular vectors."""
    if op.name in ("topk", "mode") and sample.input.dim():
        # Any of several equal elements will do, so an index stands for the element there.
        axis = [*sample.args[op.name == "topk" :], -1][0]
        indices = result.indices
        indices = indices if indices.dim() == sample.input.dim() else indices.unsqueeze(axis)
        return result.values, sample.input.gather(axis, indices).to(result.values.dtype)
    is_training = any(it is True for it in sample.args)
    if op.name in ("native_batch_norm", "_native_batch_norm_legit") and not is_training:
        # Outside training, only CUDA returns statistics.
        return result[0]
    return sample.output_process_fn_grad(result)


def call(op, sample, device, convert=lambda value: value):
    first, rest, named = tree_map(lambda it: convert(copy_to(device, it)), arguments(sample))
    if "device" in named or op.is_factory_function:
        named["device"] = device
    if op.name == "tensor_split":
        # Its indices must be on the CPU.
        rest = sample.args
    function = op.ref if device == "cpu" and is_jiterator(op) else op
    result = function(first, *rest, **named)
    assert device == "cpu" or any(it.is_cuda for it in tensors([first, rest, result])), "no GPU"
    result = tree_map(lambda it: it.cpu() if isinstance(it, torch.Tensor) else it, result)
    return tree_leaves(defined_part(op, sample, result))


def in_f32(op, sample, dtype, like):
    """The CPU's result when only the inputs and the outputs are rounded to `dtype`."""

    def widen(value):
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype == dtype else value
        return torch.float32 if value is dtype else value

    results = zip(call(op, sample, "cpu", widen), like, strict=True)
    return [it.to(other.dtype) if isinstance(it, torch.Tensor) else it for it, other in results]


def compare(op, sample, dtype):
    """Raises if the results differ. If they are only near, it returns how they differ."""
    found = call(op, sample, "cuda")
    has_type = op.supports_dtype(dtype, "cpu") and not is_jiterator(op)
    expected = call(op, sample, "cpu") if has_type else in_f32(op, sample, dtype, found)
    if is_arbitrary(op, dtype):
        forms = [[(it.shape, it.dtype) for it in tensors(side)] for side in (found, expected)]
        assert forms[0] == forms[1], forms
        return None

    def difference(**bounds):
        # CUDA keeps a normalisation's statistics in f32, and the CPU in the input's type.
        options = {"equal_nan": True, "check_dtype": "_norm" not in op.name, **bounds}
        references = [lambda: expected, lambda: in_f32(op, sample, dtype, expected)]
        # Where the CPU rounds between its steps and the GPU does not, the second is the nearer.
        for reference in references:
            try:
                return torch.testing.assert_close(found, reference(), **options)
            except AssertionError as error:
                last = str(error)
        return last

    bounds = tolerances(op, dtype)
    close = difference(**bounds)
    if close:
        wider = {**bounds, "atol": max(bounds["atol"], LAYER_TOLERANCES[dtype])}
        assert not difference(**wider), close
    return close


def run_case(op, dtype):
    lacks_cpu = not op.supports_dtype(torch.float32, "cpu") and not op.supports_dtype(dtype, "cpu")
    if lacks_cpu or onlyCPU in op.decorators or op.name == "broadcast_shapes":
        return "one device", ""
    try:
        samples = choose_samples(op, dtype)
        assert samples, "it has no samples"
        differences = list(filter(None, [compare(op, sample, dtype) for sample in samples]))
    except Exception:  # noqa: BLE001
        return "failed", traceback.format_exc()
    if differences:
        return "near", differences[0]
    return "ran" if is_arbitrary(op, dtype) else "passed", f"{len(samples)} samples"


def main(path):
    warnings.simplefilter("ignore")
    done = journal.outcomes(path)
    # In a random order, a run that is cut short is a fair sample.
    for op in random.Random(0).sample(op_db, len(op_db)):
        for name, dtype in TYPES.items():
            case = f"{op.full_name} {name}"
            if case in done or not op.supports_dtype(dtype, "cuda"):
                continue
            journal.note(path, case, "failed", "it ended the process")
            signal.alarm(TIME_LIMIT)
            start = time.monotonic()
            outcome, detail = run_case(op, dtype)
            journal.note(path, case, outcome, detail)
            print(f"{case}: {outcome} in {time.monotonic() - start:.1f} s", flush=True)
            # After a sticky error this raises, and the next case gets a new process.
            torch.cuda.synchronize()


if __name__ == "__main__":
    # Otherwise convolutions may round their inputs to 10 bits.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        main(Path(sys.argv[1]))
