//! What takes several calls: triangular solves, products of sparse matrices, and making a dense
//! matrix sparse. All are rocSPARSE's, and a choice of algorithm is a hint.

use library_common::handle::Shared;
use library_common::{
    Arc, Buffer, Error, MaybeOut, Out, Owned, Result, Scalar, Type, Untyped, call, ensure, object,
    unsupported,
};

use crate::dense::Dense;
use crate::handle::{Handle, Operation};
use crate::rocsparse::{BUFFER_SIZE, COMPUTE, PREPARE, ROCSPARSE, operation, type_code};
use crate::sparse::{Format, Sparse};

/// What an earlier call left for a later one.
struct Kept {
    /// rocSPARSE keeps its analysis in the matrix's descriptor.
    matrix: Arc<Owned>,
    buffer: Buffer,
    /// Of a product.
    offsets: Option<Buffer>,
}

#[derive(Clone, Default)]
pub struct Analysis(Option<Arc<Kept>>);
object!(Analysis, InvalidValue);

impl Analysis {
    fn kept(self) -> Result<Arc<Kept>> {
        self.0.ok_or(Error::InvalidValue)
    }
}

/// A triangular system. It has no second operation if its sides are vectors.
struct System {
    operations: (i32, Option<i32>),
    alpha: Scalar,
    sides: [Owned; 2],
    ty: i32,
}

impl System {
    fn new(
        handle: &Handle,
        (op_a, op_b): (Operation, Option<Operation>),
        alpha: Untyped,
        [b, c]: [Dense; 2],
        ty: Type,
    ) -> Result<Self> {
        let dense = if op_b.is_some() { Dense::to_rocsparse } else { Dense::to_rocsparse_vector };
        let (operations, alpha) =
            ((operation(op_a), op_b.map(operation)), handle.scalar(ty, alpha)?);
        Ok(Self { operations, alpha, sides: [dense(b)?, dense(c)?], ty: type_code(ty)? })
    }

    fn stage(
        &self,
        handle: u64,
        matrix: &Owned,
        stage: i32,
        bytes: *mut usize,
        buffer: u64,
    ) -> Result {
        let (a, b, c, ty) = (matrix.raw, self.sides[0].raw, self.sides[1].raw, self.ty);
        // SAFETY: these are the functions' parameters, and the program keeps device memory valid.
        Scalar::with_pointers([self.alpha], |[alpha]| unsafe {
            match self.operations {
                (op_a, None) => call!(
                    ROCSPARSE,
                    rocsparse_spsv(handle, op_a, alpha, a, b, c, ty, 0, stage, bytes, buffer)
                ),
                (op_a, Some(op_b)) => call!(
                    ROCSPARSE,
                    rocsparse_spsm(handle, op_a, op_b, alpha, a, b, c, ty, 0, stage, bytes, buffer)
                ),
            }
        })
    }

    fn run(self, handle: &Handle, kept: Arc<Kept>, stage: i32) -> Result {
        handle.enqueue(move |handle| {
            self.stage(handle, &kept.matrix, stage, &mut { kept.buffer.bytes }, kept.buffer.address)
        })
    }

    fn analyse(self, handle: &Handle, a: Sparse, analysis: &Shared<Analysis>) -> Result {
        if a.format == Format::Csc {
            return unsupported("a matrix that is compressed by columns");
        }
        let matrix = Arc::new(a.to_rocsparse()?);
        let buffer = Buffer::new(
            handle.ask_size(|handle, out| self.stage(handle, &matrix, BUFFER_SIZE, out, 0))?,
        )?;
        let kept =
            analysis.lock().0.insert(Arc::new(Kept { matrix, buffer, offsets: None })).clone();
        self.run(handle, kept, PREPARE)
    }
}

/// The vectors may be null, since only the matrix is analysed.
#[rustfmt::skip]
pub fn analyse_vector(
    handle: Handle, op: Operation, alpha: Untyped, a: Sparse, x: Option<Dense>, y: Option<Dense>,
    ty: Type, _algorithm: i32, analysis: Shared<Analysis>, _buffer: u64,
) -> Result {
    let sides = [x, y].map(|side| side.unwrap_or(Dense::vector(a.size[0], a.addresses[2], ty)));
    System::new(&handle, (op, None), alpha, sides, ty)?.analyse(&handle, a, &analysis)
}

#[rustfmt::skip]
pub fn solve_vector(
    handle: Handle, op: Operation, alpha: Untyped, _: Sparse, x: Dense, y: Dense, ty: Type, _algorithm: i32, analysis: Analysis,
) -> Result {
    System::new(&handle, (op, None), alpha, [x, y], ty)?.run(&handle, analysis.kept()?, COMPUTE)
}

#[rustfmt::skip]
pub fn analyse_matrix(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Dense, c: Dense,
    ty: Type, _algorithm: i32, analysis: Shared<Analysis>, _buffer: u64,
) -> Result {
    System::new(&handle, (op_a, Some(op_b)), alpha, [b, c], ty)?.analyse(&handle, a, &analysis)
}

#[rustfmt::skip]
pub fn solve_matrix(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, _: Sparse, b: Dense, c: Dense,
    ty: Type, _algorithm: i32, analysis: Analysis,
) -> Result {
    System::new(&handle, (op_a, Some(op_b)), alpha, [b, c], ty)?.run(&handle, analysis.kept()?, COMPUTE)
}

/// A call with no buffer only asks for its size, so the size must not be 0.
const TOKEN_BYTES: u64 = 16;

/// One stage of `C = alpha A B`, given rocSPARSE's handle and C.
fn product_stages(
    handle: &Handle,
    operations: [Operation; 2],
    [alpha, beta]: [Untyped; 2],
    [a, b]: [Sparse; 2],
    ty: Type,
) -> Result<impl Fn(u64, &Owned, i32, *mut usize, u64) -> Result + Send + Sync + use<>> {
    let (alpha, beta, code) = (handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?, type_code(ty)?);
    if operations != [Operation::None; 2] || [a.format, b.format] != [Format::Csr; 2] {
        return unsupported("factors other than untransposed CSR");
    } else if !beta.on_host(handle.stream)?.is(0.0) {
        return unsupported("a beta other than 0");
    }
    let nothing = Sparse::new(Format::Csr, [0; 2], 0, [0; 3], a.types, a.base)?;
    let (operands, plain) = (
        [a.to_rocsparse()?, b.to_rocsparse()?, nothing.to_rocsparse()?],
        operation(Operation::None),
    );
    Ok(move |handle: u64, c: &Owned, stage: i32, bytes: *mut usize, buffer: u64| {
        let [a, b, d] = operands.each_ref().map(|operand| operand.raw);
        // SAFETY: these are the function's parameters, and the program keeps device memory valid.
        Scalar::with_pointers([alpha], |[alpha]| unsafe {
            call!(
                ROCSPARSE,
                rocsparse_spgemm(
                    handle, plain, plain, alpha, a, b, 0_u64, d, c.raw, code, 0, stage, bytes,
                    buffer
                )
            )
        })
    })
}

fn entries(matrix: &Owned) -> Result<i64> {
    let (mut rows, mut columns, mut count) = (0_i64, 0_i64, 0);
    // SAFETY: the results have room.
    unsafe {
        call!(
            ROCSPARSE,
            rocsparse_spmat_get_size(matrix.raw, &raw mut rows, &raw mut columns, &raw mut count)
        )
    }?;
    Ok(count)
}

fn offset_bytes(matrix: &Sparse) -> usize {
    (matrix.size[0] as usize + 1) * matrix.types[0].bytes()
}

#[rustfmt::skip]
pub fn estimate(
    _: Handle, _: Operation, _: Operation, _alpha: Untyped, a: Sparse, b: Sparse, _beta: Untyped, c: Sparse,
    _: Type, _algorithm: i32, _: Analysis, bytes: Out<u64>, _buffer: u64,
) -> Result {
    ROCSPARSE.need()?;
    ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])?;
    bytes.set(TOKEN_BYTES)
}

#[rustfmt::skip]
pub fn estimate_memory(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Sparse, beta: Untyped, c: Sparse,
    ty: Type, algorithm: i32, analysis: Analysis, _fraction: f32, bytes: Out<u64>, buffer: u64, later_bytes: MaybeOut<u64>,
) -> Result {
    later_bytes.set(TOKEN_BYTES);
    estimate(handle, op_a, op_b, alpha, a, b, beta, c, ty, algorithm, analysis, bytes, buffer)
}

/// Finds how many entries the product has. The program need not have given C any memory yet.
#[rustfmt::skip]
pub fn count_product(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Sparse, beta: Untyped,
    result: Shared<Sparse>, ty: Type, _algorithm: i32, analysis: Shared<Analysis>, bytes: Out<u64>, buffer: u64,
) -> Result {
    if buffer == 0 {
        return bytes.set(TOKEN_BYTES);
    }
    let (run, c) = (product_stages(&handle, [op_a, op_b], [alpha, beta], [a, b], ty)?, *result.lock());
    let offsets = Buffer::new(offset_bytes(&c))?;
    let matrix = Arc::new(Sparse { count: 0, addresses: [offsets.address, 0, 0], ..c }.to_rocsparse()?);
    let buffer = Buffer::new(handle.ask_size(|handle, out| run(handle, &matrix, BUFFER_SIZE, out, 0))?)?;
    let kept = analysis.lock().0.insert(Arc::new(Kept { matrix: matrix.clone(), buffer, offsets: Some(offsets) })).clone();
    handle.run_now(move |handle| run(handle, &kept.matrix, PREPARE, &mut { kept.buffer.bytes }, kept.buffer.address))?;
    result.lock().count = entries(&matrix)?;
    Ok(())
}

#[rustfmt::skip]
pub fn multiply(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Sparse, beta: Untyped, c: Sparse,
    ty: Type, _algorithm: i32, analysis: Analysis,
) -> Result {
    let (run, kept) = (product_stages(&handle, [op_a, op_b], [alpha, beta], [a, b], ty)?, analysis.kept()?);
    let [offsets, columns, values] = c.addresses;
    handle.stream.copy(offsets, kept.offsets.as_ref().ok_or(Error::InvalidValue)?.address, offset_bytes(&c))?;
    if c.count == 0 {
        return Ok(());
    }
    handle.enqueue(move |handle| {
        // SAFETY: the descriptor is live.
        unsafe { call!(ROCSPARSE, rocsparse_csr_set_pointers(kept.matrix.raw, offsets, columns, values)) }?;
        run(handle, &kept.matrix, COMPUTE, &mut { kept.buffer.bytes }, kept.buffer.address)
    })
}

/// rocSPARSE tells the stages apart by which of the last two arguments are null.
fn sparsify_stage(
    handle: u64,
    dense: &Owned,
    sparse: &Owned,
    bytes: *mut usize,
    buffer: u64,
) -> Result {
    // SAFETY: these are the function's parameters, and the program keeps device memory valid.
    unsafe {
        call!(ROCSPARSE, rocsparse_dense_to_sparse(handle, dense.raw, sparse.raw, 0, bytes, buffer))
    }
}

pub fn sparsify_buffer(
    handle: Handle,
    dense: Dense,
    sparse: Sparse,
    _algorithm: i32,
    out: Out<u64>,
) -> Result {
    let (dense, sparse) = (dense.to_rocsparse()?, sparse.to_rocsparse()?);
    out.set(
        (handle.ask_size(|handle, out| sparsify_stage(handle, &dense, &sparse, out, 0))? as u64)
            .max(TOKEN_BYTES),
    )
}

pub fn sparsify(
    converts: bool,
    handle: Handle,
    dense: Dense,
    result: Shared<Sparse>,
    _algorithm: i32,
    buffer: u64,
) -> Result {
    ensure(buffer != 0)?;
    let (dense, sparse) = (dense.to_rocsparse()?, Arc::new(result.lock().to_rocsparse()?));
    if converts {
        return handle
            .enqueue(move |handle| sparsify_stage(handle, &dense, &sparse, &mut 0, buffer));
    }
    let counted = sparse.clone();
    handle.run_now(move |handle| {
        sparsify_stage(handle, &dense, &counted, std::ptr::null_mut(), buffer)
    })?;
    result.lock().count = entries(&sparse)?;
    Ok(())
}
