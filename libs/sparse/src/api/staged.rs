//! What takes several calls: triangular solves, products of sparse matrices, and making a dense
//! matrix sparse. A choice of algorithm is a hint.

use library_common::{
    Error, MaybeOut, Nullable, Out, Result, Shared, Type, Untyped, ensure, object, unsupported,
};
use library_types::cusparse::*;

use super::handle::Handle;
use crate::backends::portable::sparse_product::Census;
use crate::backends::staged::Analysis;
use crate::problem::{Dense, Format, Operation, Sparse, SparseProduct, System};

/// What a program passes from one stage to the next.
#[derive(Clone, Default)]
pub struct Descriptor {
    analysis: Option<Analysis>,
    /// How many products of two entries a sparse product takes.
    terms: Option<i64>,
}
object!(Descriptor, InvalidValue, cusparseSpSVDescr_t, cusparseSpSMDescr_t, cusparseSpGEMMDescr_t);

impl Descriptor {
    fn analysis(self) -> Result<Analysis> {
        self.analysis.ok_or(Error::InvalidValue)
    }
}

fn analyse(
    handle: &Handle,
    a: &Sparse,
    system: &System,
    descriptor: &Shared<Descriptor>,
) -> Result {
    handle.context.analyse(a, system).map(|analysis| descriptor.lock().analysis = Some(analysis))
}

fn update(
    handle: &Handle,
    descriptor: &Shared<Descriptor>,
    values: u64,
    is_diagonal: bool,
) -> Result {
    ensure(values != 0)?;
    let triangle = handle.context.own_triangle(descriptor.lock().clone().analysis()?)?;
    descriptor.lock().analysis = Some(Analysis::Triangle(triangle.clone()));
    match is_diagonal {
        true => triangle.set_diagonal(handle.stream(), values),
        false => triangle.set_values(handle.stream(), values),
    }
}

pub fn update_for_vector(
    handle: Handle,
    descriptor: Shared<Descriptor>,
    values: u64,
    part: cusparseSpSVUpdate_t,
) -> Result {
    ensure(matches!(part, CUSPARSE_SPSV_UPDATE_GENERAL | CUSPARSE_SPSV_UPDATE_DIAGONAL))?;
    update(&handle, &descriptor, values, part == CUSPARSE_SPSV_UPDATE_DIAGONAL)
}

pub fn update_for_matrix(
    handle: Handle,
    descriptor: Shared<Descriptor>,
    values: u64,
    part: cusparseSpSMUpdate_t,
) -> Result {
    ensure(matches!(part, CUSPARSE_SPSM_UPDATE_GENERAL | CUSPARSE_SPSM_UPDATE_DIAGONAL))?;
    update(&handle, &descriptor, values, part == CUSPARSE_SPSM_UPDATE_DIAGONAL)
}

/// The analysis has memory of its own, so no buffer is asked for.
#[rustfmt::skip]
pub fn vector_buffer(
    _: Handle, _: Operation, _alpha: u64, _: Sparse, _b: Nullable<Dense>, _x: Nullable<Dense>,
    _: Type, _: cusparseSpSVAlg_t, _: cusparseSpSVDescr_t, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

/// The vectors may be null, since only the matrix is analysed.
pub unsafe fn analyse_vector(
    handle: Handle,
    operation: Operation,
    alpha: Untyped,
    a: Sparse,
    b: Nullable<Dense>,
    x: Nullable<Dense>,
    ty: Type,
    _: cusparseSpSVAlg_t,
    descriptor: Shared<Descriptor>,
    _buffer: u64,
) -> Result {
    let stand_in = Dense::vector(a.size[0], a.addresses[2], ty);
    let sides = [b, x].map(|Nullable(side)| side.unwrap_or(stand_in));
    let system = System { operation, b_operation: None, alpha: handle.scalar(ty, alpha)?, sides };
    analyse(&handle, &a, &system, &descriptor)
}

pub unsafe fn solve_vector(
    handle: Handle,
    operation: Operation,
    alpha: Untyped,
    _: Sparse,
    b: Dense,
    x: Dense,
    ty: Type,
    _: cusparseSpSVAlg_t,
    descriptor: Descriptor,
) -> Result {
    let alpha = handle.scalar(ty, alpha)?;
    let system = System { operation, b_operation: None, alpha, sides: [b, x] };
    handle.context.solve(descriptor.analysis()?, &system)
}

#[rustfmt::skip]
pub fn matrix_buffer(
    _: Handle, _: Operation, _: Operation, _alpha: u64, _: Sparse, _b: Nullable<Dense>,
    _x: Nullable<Dense>, _: Type, _: cusparseSpSMAlg_t, _: cusparseSpSMDescr_t, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub unsafe fn analyse_matrix(
    handle: Handle,
    operation: Operation,
    b_operation: Operation,
    alpha: Untyped,
    a: Sparse,
    b: Dense,
    x: Dense,
    ty: Type,
    _: cusparseSpSMAlg_t,
    descriptor: Shared<Descriptor>,
    _buffer: u64,
) -> Result {
    let alpha = handle.scalar(ty, alpha)?;
    let system = System { operation, b_operation: Some(b_operation), alpha, sides: [b, x] };
    analyse(&handle, &a, &system, &descriptor)
}

pub unsafe fn solve_matrix(
    handle: Handle,
    operation: Operation,
    b_operation: Operation,
    alpha: Untyped,
    _: Sparse,
    b: Dense,
    x: Dense,
    ty: Type,
    _: cusparseSpSMAlg_t,
    descriptor: Descriptor,
) -> Result {
    let alpha = handle.scalar(ty, alpha)?;
    let system = System { operation, b_operation: Some(b_operation), alpha, sides: [b, x] };
    handle.context.solve(descriptor.analysis()?, &system)
}

/// A call with no buffer only asks for its size, so the size must not be 0.
const TOKEN_BYTES: usize = 16;

unsafe fn product(
    handle: &Handle,
    operations: [Operation; 2],
    [alpha, beta]: [Untyped; 2],
    factors: [Sparse; 2],
    ty: Type,
) -> Result<SparseProduct> {
    let (alpha, beta) = (handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?);
    if operations != [Operation::None; 2]
        || factors.iter().any(|factor| factor.format != Format::Csr)
    {
        return unsupported("factors other than untransposed CSR");
    }
    let beta = Some(beta.on_host(handle.stream())?).filter(|beta| !beta.is(0.0));
    Ok(SparseProduct { alpha, beta, factors })
}

fn check_sizes(a: &Sparse, b: &Sparse, c: &Sparse) -> Result {
    ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])
}

/// Factors that we do not take are refused by the stage that computes.
#[rustfmt::skip]
pub fn estimate(
    handle: Handle, op_a: Operation, op_b: Operation, _alpha: u64, a: Sparse, b: Sparse, _beta: u64,
    c: Sparse, _: Type, _algorithm: cusparseSpGEMMAlg_t, descriptor: Shared<Descriptor>,
    bytes: Out<usize>, buffer: u64,
) -> Result {
    check_sizes(&a, &b, &c)?;
    if buffer != 0 && [op_a, op_b] == [Operation::None; 2] && [a.format, b.format] == [Format::Csr; 2] {
        descriptor.lock().terms = Some(Census::new(&handle.context.queue, [a, b])?.count);
    }
    bytes.set(TOKEN_BYTES)
}

pub fn count_terms(descriptor: Descriptor, out: Out<i64>) -> Result {
    out.set(descriptor.terms.ok_or(Error::InvalidValue)?)
}

#[rustfmt::skip]
pub fn estimate_memory(
    _: Handle, _: Operation, _: Operation, _alpha: u64, a: Sparse, b: Sparse, _beta: u64, c: Sparse,
    _: Type, _algorithm: cusparseSpGEMMAlg_t, _: Descriptor, _fraction: f32, bytes: Out<usize>,
    _buffer: u64, later_bytes: MaybeOut<usize>,
) -> Result {
    check_sizes(&a, &b, &c)?;
    later_bytes.set(TOKEN_BYTES);
    bytes.set(TOKEN_BYTES)
}

pub unsafe fn count_product(
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    alpha: Untyped,
    a: Sparse,
    b: Sparse,
    beta: Untyped,
    result: Shared<Sparse>,
    ty: Type,
    _: cusparseSpGEMMAlg_t,
    descriptor: Shared<Descriptor>,
    bytes: Out<usize>,
    buffer: u64,
) -> Result {
    if buffer == 0 {
        return bytes.set(TOKEN_BYTES);
    }
    let (product, c) = (product(&handle, [op_a, op_b], [alpha, beta], [a, b], ty)?, *result.lock());
    ensure(c.format == Format::Csr).and(check_sizes(&a, &b, &c))?;
    let (analysis, count) = handle.context.count_product(&product, &c)?;
    descriptor.lock().analysis = Some(analysis);
    result.lock().count = count;
    Ok(())
}

pub unsafe fn multiply(
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    alpha: Untyped,
    a: Sparse,
    b: Sparse,
    beta: Untyped,
    c: Sparse,
    ty: Type,
    _: cusparseSpGEMMAlg_t,
    descriptor: Descriptor,
) -> Result {
    let product = product(&handle, [op_a, op_b], [alpha, beta], [a, b], ty)?;
    handle.context.finish_product(descriptor.analysis()?, &product, &c)
}

pub fn sparsify_buffer(
    handle: Handle,
    dense: Dense,
    sparse: Sparse,
    _: cusparseDenseToSparseAlg_t,
    out: Out<usize>,
) -> Result {
    let bytes = handle.context.sparsify_buffer(&dense, &sparse)?;
    out.set(bytes.max(TOKEN_BYTES))
}

pub fn count_nonzeros(
    handle: Handle,
    dense: Dense,
    result: Shared<Sparse>,
    _: cusparseDenseToSparseAlg_t,
    buffer: u64,
) -> Result {
    ensure(buffer != 0)?;
    let sparse = *result.lock();
    result.lock().count = handle.context.count_nonzeros(&dense, &sparse, buffer)?;
    Ok(())
}

pub fn sparsify(
    handle: Handle,
    dense: Dense,
    sparse: Sparse,
    _: cusparseDenseToSparseAlg_t,
    buffer: u64,
) -> Result {
    ensure(buffer != 0)?;
    handle.context.sparsify(&dense, &sparse, buffer)
}
