"""CuPy's sums and products of sparse matrices on rocSPARSE, against SciPy."""

from test_cupy import check_sparse


def test_sum():
    check_sparse(lambda s, a: (s + s * 2).toarray())


def test_product():
    check_sparse(lambda s, a: (s @ s.T).toarray())
