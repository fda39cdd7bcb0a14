//! From descriptors to a product.

use library_common::{
    Enumeration, Error, Nullable, Object, Result, Scalar, Stream, Type, Untyped, ensure, object,
    require, unsupported,
};
use library_types::cublas::*;
use parking_lot::Mutex;

use super::descriptor::{Descriptor, Kind, Name};
use crate::api::arguments::Compute;
use crate::backends::Context;
use crate::backends::portable::{elementwise, training};
use crate::problem::{Activation, Batch, Matrix, Operation, Output, Product, Training};

/// It has no state, since a `cublasHandle_t` may be used in its place. For the same reason it is
/// looked up only to be destroyed.
#[derive(Clone, Default)]
pub struct Handle;
object!(Handle, InvalidHandle, cublasLtHandle_t);

pub fn check_handle(handle: cublasLtHandle_t) -> Result {
    require(!handle.is_null(), Handle::UNKNOWN)
}

/// A context has one workspace, so each stream needs its own. Those of recent streams are kept.
fn context(stream: Stream) -> Result<Context> {
    static RECENT: Mutex<Vec<(u64, Context)>> = Mutex::new(Vec::new());
    const KEPT: usize = 16;
    let (id, mut recent) = (stream.id()?, RECENT.lock());
    let known = recent.iter().position(|(other, _)| *other == id);
    let mut context = known.map_or_else(Context::default, |position| recent.remove(position).1);
    context.queue.stream = stream;
    recent.insert(0, (id, context.clone()));
    recent.truncate(KEPT);
    Ok(context)
}

impl Descriptor {
    fn operation(&self, name: impl Name) -> Result<Operation> {
        Operation::from_c(cublasOperation_t(self.code(name)))
    }

    fn data_type(&self, name: impl Name) -> Result<Type> {
        Type::new(cudaDataType(self.code(name)))
    }

    /// For the attributes whose default, -1, means that the type follows from others.
    fn data_type_or(&self, name: impl Name, default: Type) -> Result<Type> {
        if self.get(name) < 0 { Ok(default) } else { self.data_type(name) }
    }
}

/// A layout's matrix after an operation, its size, and how many there are. With `may_broadcast`, a
/// leading dimension of 0 repeats one column, or by rows one row.
fn matrix(
    layout: &Descriptor,
    address: u64,
    operation: Operation,
    may_broadcast: bool,
) -> Result<(Matrix, [i64; 2], i64)> {
    layout.check(Kind::MatrixLayout)?;
    let mut size =
        [layout.get(CUBLASLT_MATRIX_LAYOUT_ROWS), layout.get(CUBLASLT_MATRIX_LAYOUT_COLS)];
    let batch = match cublasLtBatchMode_t(layout.code(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE)) {
        CUBLASLT_BATCH_MODE_STRIDED => {
            Batch::Strided(layout.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET))
        }
        mode => ensure(mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY).map(|()| Batch::Listed)?,
    };
    let order = match cublasLtOrder_t(layout.code(CUBLASLT_MATRIX_LAYOUT_ORDER)) {
        CUBLASLT_ORDER_COL => Operation::None,
        CUBLASLT_ORDER_ROW => Operation::Transpose,
        _ => return unsupported("an order other than by columns or by rows"),
    };
    let ty = layout.data_type(CUBLASLT_MATRIX_LAYOUT_TYPE)?;
    let stored = match layout.get(CUBLASLT_MATRIX_LAYOUT_LD) {
        0 if may_broadcast => Matrix::new(ty, address, [1, 0], batch).after(order),
        leading => Matrix::operand((ty, address, leading, batch), order, size)?,
    };
    if operation != Operation::None {
        size.reverse();
    }
    Ok((stored.after(operation), size, layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)))
}

/// A vector with an element for each row of the result.
fn by_row(ty: Type, address: u64, batch_stride: i64) -> Matrix {
    Matrix::new(ty, address, [1, 0], Batch::Strided(batch_stride))
}

/// The output with its factors, each of which the pointer mode makes a number or a vector.
unsafe fn scaled(
    description: &Descriptor,
    scalars: Option<[Untyped; 2]>,
    c: Matrix,
    d: Matrix,
) -> Result<Output> {
    let scale = description.data_type(CUBLASLT_MATMUL_DESC_SCALE_TYPE)?;
    let mode = cublasLtPointerMode_t(description.code(CUBLASLT_MATMUL_DESC_POINTER_MODE));
    ensure(mode.0 <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST.0)?;
    let [one, zero] = [1.0, 0.0].map(|value| Scalar::real(scale, value));
    let Some([alpha, beta]) = scalars else { return Ok(Output::new(one, one, c, d)) };
    let read = |pointer| Scalar::read(scale, pointer, mode == CUBLASLT_POINTER_MODE_DEVICE);
    let alphas = Some(by_row(
        scale,
        alpha.address(),
        description.get(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE),
    ));
    let betas = Some(by_row(scale, beta.address(), 0));
    let (alpha, beta, scales) = match mode {
        CUBLASLT_POINTER_MODE_DEVICE_VECTOR => (one, one, [alphas, betas]),
        CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO => (one, zero, [alphas, None]),
        CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST => (one, read(beta)?, [alphas, None]),
        _ => (read(alpha)?, read(beta)?, [None, None]),
    };
    Ok(Output { scales, ..Output::new(alpha, beta, c, d) })
}

/// A product that is only being checked may not have been given its addresses yet.
fn add_epilogue(
    product: &mut Product,
    description: &Descriptor,
    will_run: bool,
) -> Result<Training> {
    let Product { size: [m, n, k], a, b, ref mut output, .. } = *product;
    let (scale, d) = (output.alpha.ty(), output.d);
    let address = |name| {
        let address = description.get(name) as u64;
        ensure(address != 0 || !will_run).map(|()| address)
    };
    let bias = || -> Result<Matrix> {
        let default = if d.ty == Type::I8 { scale } else { d.ty };
        Ok(by_row(
            description.data_type_or(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, default)?,
            address(CUBLASLT_MATMUL_DESC_BIAS_POINTER)?,
            description.get(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE),
        ))
    };
    // ReLU's has a bit for each element, and the descriptor counts in those.
    let auxiliary = |activation: Activation| {
        let (ty, each) = match activation {
            Activation::Relu => (Type::U8, 8),
            Activation::Gelu => {
                (description.data_type_or(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, d.ty)?, 1)
            }
        };
        let [leading, stride] =
            [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE]
                .map(|name| description.get(name));
        ensure(leading % each == 0 && stride % each == 0)?;
        let at = address(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)?;
        Matrix::operand(
            (ty, at, leading / each, Batch::Strided(stride / each)),
            Operation::None,
            [(m + each - 1) / each, n],
        )
    };
    let (code, mut training) =
        (description.code(CUBLASLT_MATMUL_DESC_EPILOGUE), Training::default());
    output.bias = (code & CUBLASLT_EPILOGUE_BIAS.0 != 0).then(bias).transpose()?;
    let epilogue = cublasLtEpilogue_t(code & !CUBLASLT_EPILOGUE_BIAS.0);
    match epilogue {
        cublasLtEpilogue_t(0) | CUBLASLT_EPILOGUE_DEFAULT => return Ok(training),
        CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_RELU_AUX => {
            output.activation = Some(Activation::Relu)
        }
        CUBLASLT_EPILOGUE_GELU | CUBLASLT_EPILOGUE_GELU_AUX => {
            output.activation = Some(Activation::Gelu)
        }
        _ if output.bias.is_some() => return Err(Error::InvalidValue),
        CUBLASLT_EPILOGUE_DRELU | CUBLASLT_EPILOGUE_DRELU_BGRAD => {
            training.slope = Some((Activation::Relu, auxiliary(Activation::Relu)?))
        }
        CUBLASLT_EPILOGUE_DGELU | CUBLASLT_EPILOGUE_DGELU_BGRAD => {
            training.slope = Some((Activation::Gelu, auxiliary(Activation::Gelu)?))
        }
        CUBLASLT_EPILOGUE_BGRADA => training.sums = Some((a, [m, k], bias()?)),
        CUBLASLT_EPILOGUE_BGRADB => training.sums = Some((b.transposed(), [n, k], bias()?)),
        _ => return Err(Error::InvalidValue),
    }
    match epilogue {
        CUBLASLT_EPILOGUE_RELU_AUX => training.mask = Some(auxiliary(Activation::Relu)?),
        CUBLASLT_EPILOGUE_GELU_AUX => output.before = Some(auxiliary(Activation::Gelu)?),
        CUBLASLT_EPILOGUE_DRELU_BGRAD | CUBLASLT_EPILOGUE_DGELU_BGRAD => {
            training.sums = Some((d, [m, n], bias()?))
        }
        _ => {}
    }
    if d.ty.is_complex() || !scale.is_float() {
        return unsupported("an activation or a gradient of integers or complex numbers");
    }
    Ok(training)
}

/// Each operand is a layout and an address. Without scalars, the product can only be checked.
pub unsafe fn describe(
    description: &Descriptor,
    scalars: Option<[Untyped; 2]>,
    [a, b, c, d]: [(&Descriptor, u64); 4],
) -> Result<(Product, Training)> {
    description.check(Kind::MatmulDesc)?;
    let (a, [m, k], a_count) =
        matrix(a.0, a.1, description.operation(CUBLASLT_MATMUL_DESC_TRANSA)?, false)?;
    let (b, [b_rows, n], b_count) =
        matrix(b.0, b.1, description.operation(CUBLASLT_MATMUL_DESC_TRANSB)?, false)?;
    let (c, c_size, c_count) = matrix(c.0, c.1, Operation::None, true)?;
    let (d, d_size, batches) = matrix(d.0, d.1, Operation::None, false)?;
    ensure(b_rows == k && [c_size, d_size] == [[m, n]; 2])?;
    ensure([a_count, b_count, c_count] == [batches; 3])?;

    let output = scaled(description, scalars, c, d)?;
    let compute =
        Compute::new(cublasComputeType_t(description.code(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)))?
            .of(d.ty);
    let mut product = Product { size: [m, n, k], batches, a, b, compute, output };
    let training = add_epilogue(&mut product, description, scalars.is_some())?;
    product.check().map(|()| (product, training))
}

/// We have one algorithm, so any that the program names is that one.
pub unsafe fn run(
    handle: cublasLtHandle_t,
    description: Descriptor,
    alpha: Untyped,
    a: u64,
    a_layout: Descriptor,
    b: u64,
    b_layout: Descriptor,
    beta: Untyped,
    c: u64,
    Nullable(c_layout): Nullable<Descriptor>,
    d: u64,
    d_layout: Descriptor,
    _: *const cublasLtMatmulAlgo_t,
    workspace: u64,
    workspace_bytes: usize,
    stream: Stream,
) -> Result {
    check_handle(handle)?;
    let c_layout = c_layout.as_ref().unwrap_or(&d_layout);
    let operands = [(&a_layout, a), (&b_layout, b), (c_layout, c), (&d_layout, d)];
    let (product, training) = describe(&description, Some([alpha, beta]), operands)?;
    let mut context = context(stream)?;
    context.queue.offered = (workspace, workspace_bytes);
    context.multiply_fused(product)?;
    training::finish(stream, &product, &training)
}

pub unsafe fn transform(
    handle: cublasLtHandle_t,
    description: Descriptor,
    alpha: Untyped,
    a: u64,
    a_layout: Nullable<Descriptor>,
    beta: Untyped,
    b: u64,
    b_layout: Nullable<Descriptor>,
    c: u64,
    c_layout: Descriptor,
    stream: Stream,
) -> Result {
    check_handle(handle)?;
    description.check(Kind::MatrixTransformDesc)?;
    let scale = description.data_type(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE)?;
    let on_device = match cublasLtPointerMode_t(
        description.code(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE),
    ) {
        CUBLASLT_POINTER_MODE_HOST => false,
        CUBLASLT_POINTER_MODE_DEVICE => true,
        _ => return unsupported("vectors of scalars"),
    };
    let (result, [m, n], count) = matrix(&c_layout, c, Operation::None, false)?;
    let mut terms = Vec::new();
    for (factor, address, Nullable(layout), operation) in [
        (alpha, a, a_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA),
        (beta, b, b_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB),
    ] {
        if let Some(layout) = layout.filter(|_| address != 0) {
            let (term, size, terms_count) =
                matrix(&layout, address, description.operation(operation)?, false)?;
            ensure(size == [m, n] && terms_count == count)?;
            terms.push((Scalar::read(scale, factor, on_device)?, term));
        }
    }
    elementwise::add(stream, [m, n, count], terms, result)
}
