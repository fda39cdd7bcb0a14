"""CuPy against NumPy and SciPy."""

import cupy as cp
import numpy as np
import pytest
import scipy.sparse
from cupyx.scipy import sparse

pytestmark = pytest.mark.usefixtures("proof")

RANDOM = np.random.default_rng(1)
MATRIX = RANDOM.standard_normal((70, 90)).astype(np.float32)
INTEGERS = RANDOM.integers(-1000, 1000, 20_000)
INDICES = RANDOM.integers(0, 70, 50)


def scatter(xp, a):
    out = xp.zeros(70, dtype=a.dtype)
    xp.add.at(out, xp.asarray(INDICES), a[:50, 0])
    return out


def assign(xp, a):
    a = a.copy()
    a[a < 0] = 7
    a[::3, 5] = xp.arange(24)
    return a


FLOAT_CASES = {
    "elementwise_arithmetic": lambda xp, a: (a * 2 + 1) / (xp.abs(a) + 3),
    "elementwise_functions": lambda xp, a: xp.sin(a) + xp.exp(a) * xp.tanh(a) + xp.log1p(a * a),
    "elementwise_double": lambda xp, a: xp.power(xp.abs(a).astype(np.float64), 1.7),
    "elementwise_half": lambda xp, a: a.astype(np.float16) * np.float16(3),
    "elementwise_complex": lambda xp, a: xp.sqrt(a + 1j * a[::-1]),
    "elementwise_broadcast": lambda xp, a: xp.where(a.T > 0, a[:, 0], a[0, :, None]),
    "reduce_sum": lambda xp, a: a.sum(),
    "reduce_axis": lambda xp, a: a.mean(axis=0) + a.max(axis=0),
    "reduce_rows": lambda xp, a: a.std(axis=1),
    "reduce_argmin": lambda xp, a: a.argmin(axis=1),
    "sort_rows": lambda xp, a: xp.sort(a, axis=1),
    "sort_indices": lambda xp, a: xp.argsort(a.ravel(), kind="stable"),
    "scan_rows": lambda xp, a: xp.cumsum(a, axis=1),
    "index_gather": lambda xp, a: a[xp.asarray(INDICES), ::2],
    "index_mask": lambda xp, a: a[a > 0.5],
    "index_assign": assign,
    "index_scatter": scatter,
    "matmul": lambda xp, a: a @ a.T,
    "matmul_double": lambda xp, a: a.astype(np.float64).T @ a.astype(np.float64),
    "matmul_batched": lambda xp, a: a.reshape(7, 10, 90) @ a.reshape(7, 90, 10),
    "matmul_vector": lambda xp, a: a @ a[0],
    "fft": lambda xp, a: xp.fft.fft(a[:, :64]),
    "fft_real": lambda xp, a: xp.fft.irfft(xp.fft.rfft(a)),
    "fft_inverse": lambda xp, a: xp.fft.ifft2(a[:6, :10].astype(np.complex128), norm="ortho"),
    "fft_2d": lambda xp, a: xp.fft.fft2(a[:32, :48].astype(np.complex128)),
}

INTEGER_CASES = {
    "elementwise": lambda xp, a: (a // 7) ^ (a % 13) << 2,
    "reduce": lambda xp, a: xp.stack([a.sum(), a.min(), xp.count_nonzero(a)]),
    "sort": lambda xp, a: xp.sort(a),
    "sort_unique": lambda xp, a: xp.unique(a),
    "scan": lambda xp, a: xp.cumsum(a),
    "index_nonzero": lambda xp, a: xp.nonzero(a % 5 == 0)[0],
    "histogram": lambda xp, a: xp.bincount(a + 1000),
}


@pytest.mark.parametrize("name", FLOAT_CASES)
def test_floats(name):
    found, expected = FLOAT_CASES[name](cp, cp.asarray(MATRIX)), FLOAT_CASES[name](np, MATRIX)
    np.testing.assert_allclose(found.get(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_fft_callbacks_from_numba(dtype):
    from nvmath import fft

    def load(data, offset, _info, _shared):
        return data[offset] * 2j

    def store(data, offset, value, _info, _shared):
        data[offset] = value + 1

    signal = MATRIX[:3, :8].astype(dtype)
    prolog = {"ltoir": fft.compile_prolog(load, dtype, dtype)}
    epilog = {"ltoir": fft.compile_epilog(store, dtype, dtype)}
    found = fft.fft(cp.asarray(signal), axes=[-1], prolog=prolog, epilog=epilog)
    np.testing.assert_allclose(found.get(), np.fft.fft(signal * 2j) + 1, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", INTEGER_CASES)
def test_integers(name):
    case = INTEGER_CASES[name]
    np.testing.assert_array_equal(case(cp, cp.asarray(INTEGERS)).get(), case(np, INTEGERS))


@pytest.mark.parametrize("make", [cp.random.RandomState, cp.random.default_rng])
def test_random(make):
    """The generators are not NumPy's, so their distributions are compared."""
    from scipy import stats

    assert stats.kstest(make(1).standard_normal(20_000).get(), "norm").pvalue > 1e-3
    assert stats.kstest(make(2).uniform(size=20_000).get(), "uniform").pvalue > 1e-3
    assert (make(3).uniform(size=100) == make(3).uniform(size=100)).all()


def test_raw_kernel():
    source = r"""
    extern "C" __global__ void row_sums(const float *in, float *out, int columns) {
        float sum = 0;
        for (int i = threadIdx.x; i < columns; i += 32) sum += in[blockIdx.x * columns + i];
        for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x == 0) out[blockIdx.x] = sum;
    }"""
    out = cp.empty(70, np.float32)
    cp.RawKernel(source, "row_sums")((70,), (32,), (cp.asarray(MATRIX), out, np.int32(90)))
    np.testing.assert_allclose(out.get(), MATRIX.sum(axis=1), atol=1e-4)


SPARSE_CASES = {
    "sum": lambda s, a: (s + s * 2).toarray(),
    "product": lambda s, a: (s @ s.T).toarray(),
    "vector": lambda s, a: s @ a[0],
    "matrix": lambda s, a: s @ a.T,
    "transposed": lambda s, a: s.T @ a,
    "conversions": lambda s, a: s.tocoo().tocsc().tocsr().toarray(),
}


def check_sparse(case):
    matrix = scipy.sparse.csr_matrix(np.where(MATRIX > 1, MATRIX, 0))
    found = case(sparse.csr_matrix(matrix), cp.asarray(MATRIX))
    np.testing.assert_allclose(found.get(), case(matrix, MATRIX), atol=1e-4)


@pytest.mark.parametrize("name", SPARSE_CASES)
def test_sparse(name):
    check_sparse(SPARSE_CASES[name])
