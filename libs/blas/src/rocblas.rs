//! rocBLAS.

use library_common::{
    Backend, Error, Forwarded, Object, Owned, Result, Scalar, Twin, Type, call, ensure,
};

use crate::handle::Handle;
use crate::matrix::Matrix;
use crate::product::{Output, Product};

pub static ROCBLAS: Backend = Backend::new("rocBLAS", "rocblas", &[5, 4], |status| match status {
    3 | 4 | 11 => Error::InvalidValue,
    2 | 14 | 15 => Error::NotSupported,
    5 => Error::OutOfMemory,
    _ => Error::Execution,
});

/// For each role, rocBLAS's values in the order of cuBLAS's.
const ENUMERATIONS: [(&str, &[u64]); 4] = [
    ("operation", &[111, 112, 113]),
    ("fill", &[122, 121]),
    ("diagonal", &[131, 132]),
    ("side", &[141, 142]),
];

const TYPES: [(Type, i32); 8] = [
    (Type::F16, 150),
    (Type::F32, 151),
    (Type::F64, 152),
    (Type::C32, 154),
    (Type::C64, 155),
    (Type::I8, 160),
    (Type::I32, 162),
    (Type::Bf16, 168),
];

/// Asking this first keeps us from loading a library that we will not use.
fn is_usable() -> bool {
    ROCBLAS.has_kernels("ROCBLAS_TENSILE_LIBPATH") && ROCBLAS.is_usable()
}

/// Gives `task` rocBLAS's handle, set up as ours is.
fn enqueue(
    handle: &Handle,
    on_device: bool,
    task: impl Fn(u64) -> Result + Send + Sync + 'static,
) -> Result {
    let (session, atomics) = (handle.rocblas.clone(), handle.allows_atomics());
    handle.stream.native(move |stream| {
        let create = || Owned::plain(&ROCBLAS, "rocblas_create_handle", "rocblas_destroy_handle");
        session.with(create, |rocblas| {
            // SAFETY: the handle and the stream are live.
            unsafe {
                call!(ROCBLAS, rocblas_set_stream(rocblas, stream))?;
                call!(ROCBLAS, rocblas_set_pointer_mode(rocblas, i32::from(on_device)))?;
                call!(ROCBLAS, rocblas_set_atomics_mode(rocblas, i32::from(atomics)))?;
            }
            task(rocblas)
        })
    })
}

pub fn forward(twin: &'static Twin, words: &[u64]) -> Option<Result> {
    let forward = || {
        let handle = Handle::find(words[0] as _)?.lock().clone();
        let translate = |role: &str, word: u64| {
            let values = ENUMERATIONS.iter().find(|row| row.0 == role).ok_or(Error::Internal)?.1;
            values.get(word as usize).copied().ok_or(Error::InvalidValue)
        };
        // SAFETY: the words are the running call's, and the program keeps device memory valid.
        unsafe {
            let call = Forwarded::new(twin, words, (handle.stream, handle.on_device()), translate)?;
            enqueue(&handle, handle.on_device(), move |rocblas| call.call(&ROCBLAS, rocblas))
        }
    };
    (is_usable() && ROCBLAS.has(twin.name)).then(forward)
}

/// A matrix as ROCm's libraries take it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub operation: i32,
    pub address: u64,
    pub leading: i32,
    pub stride: i64,
}

impl Operand {
    fn new(matrix: Matrix, rows: i64, columns: i64, is_listed: bool) -> Option<Self> {
        let [down, across] = matrix.steps.map(|step| step.0);
        let (operation, leading) = match matrix.conjugate {
            false if down == 1 && across >= rows.max(1) => (111, across),
            conjugate if across == 1 && down >= columns.max(1) => {
                (112 + i32::from(conjugate), down)
            }
            _ => return None,
        };
        ensure(matrix.triangle.is_none() && matrix.is_listed == is_listed).ok()?;
        ensure(!is_listed || matrix.offset == 0).ok()?;
        let address = matrix.ty.offset(matrix.address, matrix.offset);
        Some(Self { operation, address, leading: leading.try_into().ok()?, stride: matrix.stride })
    }

    /// A, B, C and D, if the product is one of plain column-major matrices.
    pub fn all(product: &Product) -> Option<[Self; 4]> {
        let &Product { size: [m, n, k], a, b, output, .. } = product;
        let Output { alpha, beta, c, d, scales: [None, None], triangle: None, .. } = output else {
            return None;
        };
        let c = c.unwrap_or(d);
        let scalars_agree =
            alpha.is_on_device() == beta.is_on_device() && alpha.ty() == product.compute;
        ensure(k > 0 && scalars_agree && c.ty == d.ty).ok()?;
        let [a, b, c, d] = [(a, m, k), (b, k, n), (c, m, n), (d, m, n)]
            .map(|(matrix, rows, columns)| Self::new(matrix, rows, columns, d.is_listed));
        Some([a?, b?, c?, d?]).filter(|[.., c, d]| c.operation == 111 && d.operation == 111)
    }
}

/// Sums in half precision lose more on AMD's GPUs than on NVIDIA's, so we widen them where we can.
pub fn widened(mut product: Product) -> Product {
    if let (Scalar::Host(Type::F16, alpha), Scalar::Host(_, beta)) =
        (product.output.alpha, product.output.beta)
    {
        [product.output.alpha, product.output.beta] =
            [alpha, beta].map(|value| Scalar::Host(Type::F32, value));
        product.compute = Type::F32;
    }
    product
}

/// Returns false, and does nothing, if rocBLAS is absent or has no such product.
pub fn multiply(handle: &Handle, product: &Product) -> Result<bool> {
    let mut forms = [*product, product.transposed()].into_iter().map(widened);
    let Some((product, [a, b, c, d])) = forms.find_map(|form| Some((form, Operand::all(&form)?)))
    else {
        return Ok(false);
    };
    let codes = product.types().map(|ty| TYPES.iter().find(|row| row.0 == ty).map(|row| row.1));
    let [Some(compute), Some(input), Some(result)] = codes else { return Ok(false) };
    if product.a.ty == Type::I8 && product.output.d.ty != Type::I32 || !is_usable() {
        return Ok(false);
    }
    let ([m, n, k], count) = (product.size.map(|size| size as i32), product.batches as i32);
    let Output { alpha, beta, d: Matrix { is_listed, .. }, .. } = product.output;
    #[rustfmt::skip]
    // SAFETY: these are the functions' parameters, and the program keeps device memory valid.
    let gemm = move |rocblas: u64, alpha: u64, beta: u64| unsafe {
        match is_listed {
            true => call!(ROCBLAS, rocblas_gemm_batched_ex(
                rocblas, a.operation, b.operation, m, n, k, alpha, a.address, input, a.leading,
                b.address, input, b.leading, beta, c.address, result, c.leading,
                d.address, result, d.leading, count, compute, 0, 0, 0,
            )),
            false => call!(ROCBLAS, rocblas_gemm_strided_batched_ex(
                rocblas, a.operation, b.operation, m, n, k, alpha, a.address, input, a.leading, a.stride,
                b.address, input, b.leading, b.stride, beta, c.address, result, c.leading, c.stride,
                d.address, result, d.leading, d.stride, count, compute, 0, 0, 0,
            )),
        }
    };
    enqueue(handle, alpha.is_on_device(), move |rocblas| {
        Scalar::with_pointers([alpha, beta], |[alpha, beta]| gemm(rocblas, alpha, beta))
    })?;
    Ok(true)
}
