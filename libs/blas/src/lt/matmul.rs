//! From descriptors to a product.

use library_common::{
    Lock, Object, Out, Raw, Result, Scalar, Stream, Type, Untyped, ensure, object, unsupported,
};

use super::descriptor::Name::*;
use super::descriptor::{Descriptor, Kind};
use super::hipblaslt;
use crate::matrix::{Batch, Matrix, Operation};
use crate::product::{Activation, Output, Product, compute_type};

/// It has no state, since a `cublasHandle_t` may be used in its place. For the same reason it is
/// looked up only to be destroyed.
#[derive(Clone, Default)]
pub struct Handle;
object!(Handle, InvalidHandle);

impl Handle {
    pub fn open(out: Out<Raw>) -> Result {
        Stream::in_current_context().and_then(|_| Self::create(out))
    }
}

pub(super) fn check_handle(handle: Raw) -> Result {
    library_common::require(!handle.is_null(), Handle::UNKNOWN)
}

/// What the backends need. They have one workspace for each handle, so each stream has its own.
fn session(stream: Stream) -> Result<crate::handle::Handle> {
    static ALL: Lock<Vec<(u64, crate::handle::Handle)>> = Lock::new(Vec::new());
    const KEPT: usize = 16;
    let (mut all, id) = (ALL.lock(), stream.id()?);
    let known = all.iter().position(|(other, _)| *other == id);
    let mut session = known.map_or_else(Default::default, |position| all.remove(position).1);
    session.stream = stream;
    all.insert(0, (id, session.clone()));
    all.truncate(KEPT);
    Ok(session)
}

/// A layout's matrix after an operation, its size, and how many there are.
fn matrix(layout: &Descriptor, address: u64, operation: i32) -> Result<(Matrix, [i64; 2], i64)> {
    layout.check(Kind::MatrixLayout)?;
    let (operation, mut size) = (Operation::new(operation)?, [layout.get(ROWS), layout.get(COLS)]);
    let batch = match layout.get(BATCH_MODE) {
        0 => Batch::Strided(layout.get(STRIDED_BATCH_OFFSET)),
        mode => ensure(mode == 1).map(|()| Batch::Listed)?,
    };
    let order = match layout.get(ORDER) {
        0 => Operation::None,
        1 => Operation::Transpose,
        _ => return unsupported("an order other than by columns or by rows"),
    };
    let stored = Matrix::operand(
        (Type::new(layout.code(TYPE))?, address, layout.get(LD), batch),
        order,
        size,
    )?;
    size.rotate_left(usize::from(operation != Operation::None));
    Ok((stored.after(operation), size, layout.get(BATCH_COUNT)))
}

/// Each operand is a layout and an address. Without scalars, the product can only be checked.
pub(super) fn describe(
    description: &Descriptor,
    scalars: Option<[Untyped; 2]>,
    [a, b, c, d]: [(&Descriptor, u64); 4],
) -> Result<Product> {
    description.check(Kind::MatmulDesc)?;
    let (a, [m, k], a_count) = matrix(a.0, a.1, description.code(TRANSA))?;
    let (b, [b_rows, n], b_count) = matrix(b.0, b.1, description.code(TRANSB))?;
    let ((c, c_size, c_count), (d, d_size, batches)) = (matrix(c.0, c.1, 0)?, matrix(d.0, d.1, 0)?);
    ensure(
        b_rows == k
            && [c_size, d_size] == [[m, n]; 2]
            && [a_count, b_count, c_count] == [batches; 3],
    )?;

    let by_row = |ty, address, stride| Matrix::new(ty, address, [1, 0], Batch::Strided(stride));
    let (scale, mode) = (Type::new(description.code(SCALE_TYPE))?, description.get(POINTER_MODE));
    ensure((0..=4).contains(&mode))?;
    let [one, zero] = [1.0, 0.0].map(|value| Scalar::real(scale, value));
    let mut output = Output::new(one, one, c, d);
    if let Some([alpha, beta]) = scalars {
        let factors = match mode {
            0 | 1 => [Scalar::new(scale, alpha, mode == 1)?, Scalar::new(scale, beta, mode == 1)?],
            2 => [one, one],
            3 => [one, zero],
            _ => [one, Scalar::new(scale, beta, false)?],
        };
        output = Output::new(factors[0], factors[1], c, d);
        let stride = description.get(ALPHA_VECTOR_BATCH_STRIDE);
        output.scales[0] = (mode >= 2).then(|| by_row(scale, alpha.address(), stride));
        output.scales[1] = (mode == 2).then(|| by_row(scale, beta.address(), 0));
    }

    let typed = |name, default| {
        if description.get(name) < 0 { Ok(default) } else { Type::new(description.code(name)) }
    };
    const BIAS: i64 = 4;
    let epilogue = description.get(EPILOGUE);
    if epilogue & BIAS != 0 {
        let (address, stride) =
            (description.get(BIAS_POINTER) as u64, description.get(BIAS_BATCH_STRIDE));
        ensure(address != 0 || scalars.is_none())?;
        output.bias = Some(by_row(
            typed(BIAS_DATA_TYPE, if d.ty == Type::I8 { scale } else { d.ty })?,
            address,
            stride,
        ));
    }
    output.activation = match epilogue & !BIAS {
        0 | 1 => None,
        2 => Some(Activation::Relu),
        32 => Some(Activation::Gelu),
        160 => {
            let [address, leading, stride] =
                [EPILOGUE_AUX_POINTER, EPILOGUE_AUX_LD, EPILOGUE_AUX_BATCH_STRIDE]
                    .map(|name| description.get(name));
            ensure(address != 0 || scalars.is_none())?;
            let given = (
                typed(EPILOGUE_AUX_DATA_TYPE, d.ty)?,
                address as u64,
                leading,
                Batch::Strided(stride),
            );
            output.before = Some(Matrix::operand(given, Operation::None, [m, n])?);
            Some(Activation::Gelu)
        }
        _ => {
            return unsupported(format_args!(
                "the epilogue {epilogue}, which is one for gradients"
            ));
        }
    };
    if output.activation.is_some() && (d.ty.is_complex() || !scale.is_float()) {
        return unsupported("an activation of integers or complex numbers");
    }
    let compute = compute_type(description.code(COMPUTE_TYPE), d.ty)?;
    let product = Product { size: [m, n, k], batches, a, b, compute, output };
    product.check().map(|()| product)
}

/// We have one algorithm, so any that the program names is that one.
#[rustfmt::skip]
pub fn run(
    handle: Raw, description: Descriptor, alpha: Untyped, a: u64, a_layout: Descriptor,
    b: u64, b_layout: Descriptor, beta: Untyped, c: u64, c_layout: Option<Descriptor>,
    d: u64, d_layout: Descriptor, _algorithm: Raw, workspace: u64, workspace_bytes: u64, stream: Stream,
) -> Result {
    check_handle(handle)?;
    let operands = [(&a_layout, a), (&b_layout, b), (c_layout.as_ref().unwrap_or(&d_layout), c), (&d_layout, d)];
    let mut product = describe(&description, Some([alpha, beta]), operands)?;
    if !product.prepare()? || hipblaslt::multiply(stream, &product, [workspace, workspace_bytes])? {
        return Ok(());
    }
    product.run(&session(stream)?)
}

#[rustfmt::skip]
pub fn transform(
    handle: Raw, description: Descriptor, alpha: Untyped, a: u64, a_layout: Option<Descriptor>,
    beta: Untyped, b: u64, b_layout: Option<Descriptor>, c: u64, c_layout: Descriptor, stream: Stream,
) -> Result {
    check_handle(handle)?;
    description.check(Kind::MatrixTransformDesc)?;
    let (scale, mode) = (Type::new(description.code(TRANSFORM_SCALE_TYPE))?, description.get(TRANSFORM_POINTER_MODE));
    if mode > 1 {
        return unsupported("vectors of scalars");
    }
    let ((result, [m, n], count), mut terms) = (matrix(&c_layout, c, 0)?, Vec::new());
    for (factor, address, layout, operation) in [(alpha, a, a_layout, TRANSFORM_TRANSA), (beta, b, b_layout, TRANSFORM_TRANSB)] {
        if let Some(layout) = layout.filter(|_| address != 0) {
            let (term, size, terms_count) = matrix(&layout, address, description.code(operation))?;
            ensure(size == [m, n] && terms_count == count)?;
            terms.push((Scalar::new(scale, factor, mode == 1)?, term));
        }
    }
    crate::level3::add(stream, [m, n, count], terms, result)
}
