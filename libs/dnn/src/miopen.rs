//! MIOpen. Each function here returns false, having done nothing, if MIOpen is absent or cannot do
//! the work. It compiles kernels as it goes, and that too may fail.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use library_common::{Arc, Backend, Error, Lock, Owned, Result, Session, Stream, Type, call};

use crate::convolution::{Convolution, Direction};
use crate::data::Data;
use crate::handle::Handle;
use crate::tensor::Tensor;

static MIOPEN: Backend = Backend::new("MIOpen", "MIOpen", &[1], |_| Error::NotSupported);

/// A way to run one convolution.
struct Solution {
    /// In the order that the direction's functions take them: two sources, the settings, the result.
    descriptors: [Owned; 4],
    id: u64,
    bytes: usize,
    /// Until it has run, it may still have kernels to compile.
    has_run: AtomicBool,
}

#[derive(Clone, Default)]
pub struct State {
    session: Session,
    solutions: Arc<Lock<HashMap<Convolution, Option<Arc<Solution>>>>>,
    /// MIOpen would try again, and complain again, at every call.
    cannot_normalise: Arc<AtomicBool>,
}

impl State {
    fn with<T>(&self, action: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        self.session.with(|| Owned::plain(&MIOPEN, "miopenCreate", "miopenDestroy"), action)
    }
}

fn enqueue(handle: &Handle, task: impl Fn(u64) -> Result + Send + Sync + 'static) -> Result {
    let state = handle.miopen.clone();
    handle.stream.native(move |stream| {
        state.with(|miopen| {
            // SAFETY: the handle and the stream are live. MIOpen asks the stream for its device
            // later, so it must not keep one that the program may destroy.
            unsafe {
                call!(MIOPEN, miopenSetStream(miopen, stream))?;
                task(miopen).and(call!(MIOPEN, miopenSetStream(miopen, 0_u64)))
            }
        })
    })
}

/// Descriptors, if the tensors are all packed in the same one of the two usual ways.
fn describe<const N: usize>(tensors: [&Tensor; N]) -> Result<[Owned; N]> {
    let channels_last =
        [false, true].into_iter().find(|&last| tensors.iter().all(|tensor| tensor.is_packed(last)));
    let one = |tensor: &Tensor| {
        let Tensor { ty, sizes, strides } = Tensor::packed(
            tensor.ty,
            tensor.sizes.clone(),
            channels_last.ok_or(Error::NotSupported)?,
        )?;
        let types = [(Type::F16, 0), (Type::F32, 1), (Type::Bf16, 5)];
        let ty: i32 = types
            .iter()
            .find(|row| row.0 == ty && matches!(sizes.len(), 4 | 5))
            .ok_or(Error::NotSupported)?
            .1;
        let made =
            Owned::plain(&MIOPEN, "miopenCreateTensorDescriptor", "miopenDestroyTensorDescriptor")?;
        let (sizes, strides) = (narrow(sizes)?, narrow(strides)?);
        // SAFETY: the lists have the length given.
        unsafe {
            call!(
                MIOPEN,
                miopenSetTensorDescriptor(
                    made.raw,
                    ty,
                    sizes.len() as i32,
                    sizes.as_ptr(),
                    strides.as_ptr()
                )
            )
        }?;
        Ok(made)
    };
    tensors.into_iter().map(one).collect::<Result<Vec<_>>>()?.try_into().or(Err(Error::Internal))
}

fn narrow(values: impl IntoIterator<Item = i64>) -> Result<Vec<i32>> {
    values.into_iter().map(|value| Ok(value.try_into()?)).collect()
}

/// The part of its functions' names for a direction, and which tensors are its sources and result.
fn form(direction: Direction) -> (&'static str, [usize; 3]) {
    match direction {
        Direction::Forward => ("miopenConvolutionForward", [1, 0, 2]),
        Direction::BackwardData => ("miopenConvolutionBackwardData", [2, 1, 0]),
        Direction::BackwardFilter => ("miopenConvolutionBackwardWeights", [2, 0, 1]),
    }
}

fn solve(
    state: &State,
    Convolution { direction, settings, tensors }: &Convolution,
) -> Result<Solution> {
    const DETERMINISTIC: i32 = 1;
    let is_uniform = tensors.iter().all(|tensor| tensor.ty == tensors[0].ty);
    if settings.is_flipped
        || !is_uniform
        || settings.axes.iter().any(|axis| axis.padding[0] != axis.padding[1])
    {
        return Err(Error::NotSupported);
    }
    Stream::select_gpu()?;
    let (name, order) = form(*direction);
    let [first, second, result] = describe(order.map(|which| &tensors[which]))?;
    let list = |which: usize| {
        narrow(
            settings.axes.iter().map(|axis| [axis.padding[0], axis.stride, axis.dilation][which]),
        )
    };
    let (paddings, strides, dilations) = (list(0)?, list(1)?, list(2)?);
    let made = Owned::plain(
        &MIOPEN,
        "miopenCreateConvolutionDescriptor",
        "miopenDestroyConvolutionDescriptor",
    )?;
    let (rank, [a, b, c, d]) =
        (paddings.len() as i32, [&first, &second, &made, &result].map(|owned| owned.raw));
    // `miopenConvSolution_t`: a time, a workspace's size, an ID and an algorithm.
    let (mut found, mut count) = ([[0_u64; 4]; 8], 0_usize);
    // SAFETY: the descriptors are live, the lists have the lengths given, and the results have room.
    let [_, bytes, id, _] = state.with(|miopen| unsafe {
        call!(
            MIOPEN,
            miopenInitConvolutionNdDescriptor(
                c,
                rank,
                paddings.as_ptr(),
                strides.as_ptr(),
                dilations.as_ptr(),
                0
            )
        )?;
        call!(MIOPEN, miopenSetConvolutionGroupCount(c, settings.groups as i32))?;
        // We tell programs that our one algorithm is.
        call!(MIOPEN, miopenSetConvolutionAttribute(c, DETERMINISTIC, 1))?;
        call!(
            MIOPEN,
            [&format!("{name}GetSolution")](
                miopen,
                a,
                b,
                c,
                d,
                found.len(),
                &raw mut count,
                found.as_mut_ptr()
            )
        )?;
        let compiles = |solution: &[u64; 4]| {
            call!(MIOPEN, [&format!("{name}CompileSolution")](miopen, a, b, c, d, solution[2]))
                .is_ok()
        };
        found.into_iter().take(count).find(compiles).ok_or(Error::NotSupported)
    })?;
    Ok(Solution {
        descriptors: [first, second, made, result],
        id,
        bytes: bytes as usize,
        has_run: false.into(),
    })
}

pub fn convolve(handle: &Handle, convolution: &Convolution, at: [u64; 3]) -> Result<bool> {
    if !MIOPEN.is_usable() {
        return Ok(false);
    }
    let search = || solve(&handle.miopen, convolution).ok().map(Arc::new);
    let Some(solution) =
        handle.miopen.solutions.lock().entry(convolution.clone()).or_insert_with(search).clone()
    else {
        return Ok(false);
    };
    if !solution.has_run.load(Relaxed) && handle.stream.is_capturing()? {
        return Ok(false);
    }
    let (name, order) = form(convolution.direction);
    let (bytes, [first, second, result]) = (solution.bytes, order.map(|which| at[which]));
    let workspace = if bytes > 0 { handle.scratch.get(handle.stream, bytes)? } else { 0 };
    #[rustfmt::skip]
    let queued = enqueue(handle, move |miopen| {
        let [a, b, c, d] = solution.descriptors.each_ref().map(|owned| owned.raw);
        // SAFETY: these are the function's parameters, and the program keeps device memory valid.
        unsafe { call!(MIOPEN, [&format!("{name}Immediate")](
            miopen, a, first, b, second, c, d, result, workspace, bytes, solution.id,
        )) }?;
        solution.has_run.store(true, Relaxed);
        Ok(())
    });
    if queued.is_err() {
        handle.miopen.solutions.lock().insert(convolution.clone(), None);
    }
    Ok(queued.is_ok())
}

static ONE: f32 = 1.0;
static ZERO: f32 = 0.0;
const SPATIAL: i32 = 1;

/// MIOpen compiles these when they are called. So in a capture a failure would come too late for
/// our own kernel to step in.
fn attempt<const N: usize>(
    handle: &Handle,
    data: &[Data; N],
    features: &Tensor,
    task: impl Fn(u64, [(u64, u64); N], u64) -> Result + Send + Sync + 'static,
) -> Result<bool> {
    if handle.miopen.cannot_normalise.load(Relaxed)
        || !MIOPEN.is_usable()
        || handle.stream.is_capturing()?
        || data[0].tensor.elements() == features.elements()
    {
        return Ok(false);
    }
    let (Ok(tensors), Ok(features)) =
        (describe(data.each_ref().map(|data| &data.tensor)), describe([features]))
    else {
        return Ok(false);
    };
    let at = data.each_ref().map(|data| data.address);
    let run = move |miopen| {
        task(miopen, std::array::from_fn(|which| (tensors[which].raw, at[which])), features[0].raw)
    };
    Ok(enqueue(handle, run)
        .inspect_err(|_| handle.miopen.cannot_normalise.store(true, Relaxed))
        .is_ok())
}

#[rustfmt::skip]
pub fn train(handle: &Handle, data: &[Data; 2], features: &Tensor, lists: [u64; 6], [momentum, epsilon]: [f64; 2]) -> Result<bool> {
    let [scale, bias, running_mean, running_variance, saved_mean, saved_inverse] = lists;
    // SAFETY: these are the function's parameters, and the program keeps device memory valid.
    attempt(handle, data, features, move |miopen, [x, y], features| unsafe {
        call!(MIOPEN, miopenBatchNormalizationForwardTraining(
            miopen, SPATIAL, &ONE, &ZERO, x.0, x.1, y.0, y.1, features, scale, bias,
            momentum, running_mean, running_variance, epsilon, saved_mean, saved_inverse,
        ))
    })
}

#[rustfmt::skip]
pub fn train_backward(handle: &Handle, data: &[Data; 3], features: &Tensor, lists: [u64; 5], epsilon: f64) -> Result<bool> {
    let [scale, scale_gradient, bias_gradient, saved_mean, saved_inverse] = lists;
    // SAFETY: these are the function's parameters, and the program keeps device memory valid.
    attempt(handle, data, features, move |miopen, [x, dy, dx], features| unsafe {
        call!(MIOPEN, miopenBatchNormalizationBackward(
            miopen, SPATIAL, &ONE, &ZERO, &ONE, &ZERO, x.0, x.1, dy.0, dy.1, dx.0, dx.1,
            features, scale, scale_gradient, bias_gradient, epsilon, saved_mean, saved_inverse,
        ))
    })
}
