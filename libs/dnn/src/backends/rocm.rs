//! MIOpen. It compiles kernels as it goes, and where that fails it declines the problem.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use library_common::rocm::{MIOPEN, Owned, ROCBLAS, Session};
use library_common::{Attempt, Error, Queue, Result, Stream, Type};
use parking_lot::Mutex;
use rocm_sys::miopen::*;

use crate::problem::{
    Blend, Convolution, Direction, Feature, Gradients, Normalisation, Settings, Tensor, Training,
};

type Descriptor = Owned<miopenTensorDescriptor_t>;

/// A way to run one convolution.
struct Solution {
    /// In the order of [`operands`].
    tensors: [Descriptor; 3],
    settings: Owned<miopenConvolutionDescriptor_t>,
    id: u64,
    workspace_bytes: usize,
    /// Until it has run, it may still have kernels to compile.
    has_run: AtomicBool,
}

/// What one of our handles keeps for MIOpen.
#[derive(Clone, Default)]
pub struct State {
    session: Session<miopenHandle_t>,
    solutions: Arc<Mutex<HashMap<Convolution, Option<Arc<Solution>>>>>,
    /// MIOpen would try again, and complain again, at every call.
    cannot_normalise: Arc<AtomicBool>,
}

fn narrow(values: impl IntoIterator<Item = i64>) -> Result<Vec<i32>> {
    values.into_iter().map(|value| Ok(value.try_into()?)).collect()
}

fn describe(miopen: &'static Miopen, tensor: &Tensor, channels_last: bool) -> Result<Descriptor> {
    let Tensor { ty, sizes, strides } =
        Tensor::packed(tensor.ty, tensor.sizes.clone(), channels_last)?;
    let ty = match ty {
        _ if !matches!(sizes.len(), 4 | 5) => return Err(Error::NotSupported),
        Type::F16 => miopenHalf,
        Type::Bf16 => miopenBFloat16,
        Type::F32 => miopenFloat,
        _ => return Err(Error::NotSupported),
    };
    let (rank, sizes, strides) = (sizes.len() as i32, narrow(sizes)?, narrow(strides)?);
    // SAFETY: the two functions are a pair, and the lists have the length given.
    unsafe {
        let made = Owned::new(
            miopen,
            Miopen::miopenCreateTensorDescriptor,
            Miopen::miopenDestroyTensorDescriptor,
        )?;
        miopen.miopenSetTensorDescriptor(made.raw(), ty, rank, sizes.as_ptr(), strides.as_ptr())?;
        Ok(made)
    }
}

/// Descriptors, if the tensors are all packed in the same one of the two usual ways.
fn describe_all<const N: usize>(
    miopen: &'static Miopen,
    tensors: [&Tensor; N],
) -> Result<[Descriptor; N]> {
    let suits =
        |&channels_last: &bool| tensors.iter().all(|tensor| tensor.is_packed(channels_last));
    let channels_last = [false, true].into_iter().find(suits).ok_or(Error::NotSupported)?;
    let made = tensors.into_iter().map(|tensor| describe(miopen, tensor, channels_last));
    made.collect::<Result<Vec<_>>>()?.try_into().or(Err(Error::Internal))
}

fn describe_settings(
    miopen: &'static Miopen,
    settings: &Settings,
) -> Result<Owned<miopenConvolutionDescriptor_t>> {
    let axes = || settings.axes.iter();
    if settings.is_flipped || axes().any(|axis| axis.padding[0] != axis.padding[1]) {
        return Err(Error::NotSupported);
    }
    let paddings = narrow(axes().map(|axis| axis.padding[0]))?;
    let strides = narrow(axes().map(|axis| axis.stride))?;
    let dilations = narrow(axes().map(|axis| axis.dilation))?;
    // SAFETY: the two functions are a pair, and the lists have the length given.
    unsafe {
        let made = Owned::new(
            miopen,
            Miopen::miopenCreateConvolutionDescriptor,
            Miopen::miopenDestroyConvolutionDescriptor,
        )?;
        miopen.miopenInitConvolutionNdDescriptor(
            made.raw(),
            paddings.len() as i32,
            paddings.as_ptr(),
            strides.as_ptr(),
            dilations.as_ptr(),
            miopenConvolution,
        )?;
        miopen.miopenSetConvolutionGroupCount(made.raw(), settings.groups as i32)?;
        // We tell programs that our one algorithm is deterministic.
        miopen.miopenSetConvolutionAttribute(
            made.raw(),
            MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC,
            1,
        )?;
        Ok(made)
    }
}

/// Which tensors MIOpen's functions for a direction take as their two sources and their result.
fn operands(direction: Direction) -> [usize; 3] {
    match direction {
        Direction::Forward => [1, 0, 2],
        Direction::BackwardData => [2, 1, 0],
        Direction::BackwardFilter => [2, 0, 1],
    }
}

/// MIOpen takes its factors by pointers that are not `const`, and only reads them.
fn factor(value: &'static f32) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl State {
    fn with_handle<T>(
        &self,
        miopen: &'static Miopen,
        action: impl FnOnce(miopenHandle_t) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the two functions are a pair.
        let create =
            || Ok(unsafe { Owned::new(miopen, Miopen::miopenCreate, Miopen::miopenDestroy) }?);
        self.session.with(create, action)
    }

    fn enqueue(
        &self,
        miopen: &'static Miopen,
        stream: Stream,
        task: impl Fn(miopenHandle_t) -> Result + Send + Sync + 'static,
    ) -> Result {
        let state = self.clone();
        stream.native(move |stream| {
            // SAFETY: the handle and the stream are live.
            state.with_handle(miopen, |handle| unsafe {
                miopen.miopenSetStream(handle, stream)?;
                let result = task(handle);
                // MIOpen asks the stream for its device later, so it must not keep one that the
                // program may destroy.
                let reset = miopen.miopenSetStream(handle, std::ptr::null_mut());
                result.and(reset.map_err(Error::from))
            })
        })
    }

    /// The first solution that MIOpen offers and can compile.
    fn solve(&self, miopen: &'static Miopen, convolution: &Convolution) -> Result<Solution> {
        let Convolution { direction, settings, tensors } = convolution;
        if tensors.iter().any(|tensor| tensor.ty != tensors[0].ty) {
            return Err(Error::NotSupported);
        }
        Stream::select_gpu()?;
        let settings = describe_settings(miopen, settings)?;
        let tensors = describe_all(miopen, operands(*direction).map(|which| &tensors[which]))?;
        let search = match direction {
            Direction::Forward => Miopen::miopenConvolutionForwardGetSolution,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataGetSolution,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsGetSolution,
        };
        let compile = match direction {
            Direction::Forward => Miopen::miopenConvolutionForwardCompileSolution,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataCompileSolution,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsCompileSolution,
        };
        let ([first, second, result], how) = (tensors.each_ref().map(Owned::raw), settings.raw());
        let (mut found, mut count) = ([miopenConvSolution_t::default(); 8], 0);
        // SAFETY: the descriptors are live, and the results have room.
        let best = self.with_handle(miopen, |handle| unsafe {
            let (room, out) = (found.len(), found.as_mut_ptr());
            search(miopen, handle, first, second, how, result, room, &mut count, out)?;
            let compiles = |offer: &miopenConvSolution_t| {
                compile(miopen, handle, first, second, how, result, offer.solution_id).is_ok()
            };
            found.into_iter().take(count).find(compiles).ok_or(Error::NotSupported)
        })?;
        let (id, workspace_bytes) = (best.solution_id, best.workspace_size);
        Ok(Solution { tensors, settings, id, workspace_bytes, has_run: false.into() })
    }

    pub fn convolve(
        &self,
        queue: &Queue,
        convolution: &Convolution,
        at: [u64; 3],
        blend: Blend,
    ) -> Result<Attempt> {
        // MIOpen gives some convolutions to rocBLAS.
        let suits = blend.is_plain() && MIOPEN.path().is_some() && ROCBLAS.has_kernel_files();
        let Some(miopen) = suits.then(|| MIOPEN.get()).flatten() else {
            return Ok(Attempt::Declined);
        };
        let search = || self.solve(miopen, convolution).ok().map(Arc::new);
        let solution =
            self.solutions.lock().entry(convolution.clone()).or_insert_with(search).clone();
        let Some(solution) = solution else { return Ok(Attempt::Declined) };
        if !solution.has_run.load(Relaxed) && queue.stream.is_capturing()? {
            return Ok(Attempt::Declined);
        }
        let run = match convolution.direction {
            Direction::Forward => Miopen::miopenConvolutionForwardImmediate,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataImmediate,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsImmediate,
        };
        let (bytes, at) =
            (solution.workspace_bytes, operands(convolution.direction).map(|which| at[which]));
        let workspace = if bytes > 0 { queue.scratch(bytes)? } else { 0 };
        let queued = self.enqueue(miopen, queue.stream, move |handle| {
            let [first, second, result] = solution.tensors.each_ref().map(Owned::raw);
            #[rustfmt::skip]
            // SAFETY: the task owns the descriptors, and the program keeps device memory valid.
            unsafe {
                run(
                    miopen, handle, first, at[0] as _, second, at[1] as _, solution.settings.raw(),
                    result, at[2] as _, workspace as _, bytes, solution.id,
                )
            }?;
            solution.has_run.store(true, Relaxed);
            Ok(())
        });
        if queued.is_err() {
            self.solutions.lock().insert(convolution.clone(), None);
        }
        Ok(Attempt::unless_failed(queued))
    }

    /// MIOpen compiles these kernels when they are called. So in a capture a failure would come too
    /// late for our own kernel to step in.
    fn normalise<const N: usize, const L: usize>(
        &self,
        stream: Stream,
        step: &Normalisation<N, L>,
        task: impl Fn(&Miopen, Described<N, L>) -> Result + Send + Sync + 'static,
    ) -> Result<Attempt> {
        let suits = step.feature == Feature::Channel
            && step.blend.is_plain()
            && step.tensors[0].tensor.elements() > step.list.elements()
            && !self.cannot_normalise.load(Relaxed);
        let Some(miopen) = suits.then(|| MIOPEN.get()).flatten() else {
            return Ok(Attempt::Declined);
        };
        if stream.is_capturing()? {
            return Ok(Attempt::Declined);
        }
        let tensors = describe_all(miopen, step.tensors.each_ref().map(|data| &data.tensor));
        let (Ok(tensors), Ok([list])) = (tensors, describe_all(miopen, [&step.list])) else {
            return Ok(Attempt::Declined);
        };
        let (at, lists) = (step.tensors.each_ref().map(|data| data.address), step.lists);
        let queued = self.enqueue(miopen, stream, move |handle| {
            let tensors = std::array::from_fn(|which| (tensors[which].raw(), at[which] as _));
            task(
                miopen,
                Described { handle, tensors, list: list.raw(), lists: lists.map(|at| at as _) },
            )
        });
        self.cannot_normalise.fetch_or(queued.is_err(), Relaxed);
        Ok(Attempt::unless_failed(queued))
    }

    pub fn train(&self, stream: Stream, step: &Training, momentum: f64) -> Result<Attempt> {
        let epsilon = step.epsilon;
        self.normalise(stream, step, move |miopen, Described { handle, tensors, list, lists }| {
            let [(x, x_at), (y, y_at)] = tensors;
            let [scale, bias, running_mean, running_variance, saved_mean, saved_inverse] = lists;
            #[rustfmt::skip]
            // SAFETY: the descriptors are live, and the program keeps device memory valid.
            let queued = unsafe {
                miopen.miopenBatchNormalizationForwardTraining(
                    handle, miopenBNSpatial, factor(&1.0), factor(&0.0), x, x_at, y, y_at,
                    list, scale, bias, momentum, running_mean, running_variance, epsilon,
                    saved_mean, saved_inverse,
                )
            };
            Ok(queued?)
        })
    }

    pub fn backward(&self, stream: Stream, step: &Gradients, list_blend: Blend) -> Result<Attempt> {
        if !list_blend.is_plain() {
            return Ok(Attempt::Declined);
        }
        let epsilon = step.epsilon;
        self.normalise(stream, step, move |miopen, Described { handle, tensors, list, lists }| {
            let [(x, x_at), (dy, dy_at), (dx, dx_at)] = tensors;
            let [scale, scale_gradient, bias_gradient, saved_mean, saved_inverse] = lists;
            let (one, zero) = (factor(&1.0), factor(&0.0));
            #[rustfmt::skip]
            // SAFETY: the descriptors are live, and the program keeps device memory valid.
            let queued = unsafe {
                miopen.miopenBatchNormalizationBackward(
                    handle, miopenBNSpatial, one, zero, one, zero, x, x_at, dy, dy_at, dx, dx_at,
                    list, scale, scale_gradient, bias_gradient, epsilon, saved_mean, saved_inverse,
                )
            };
            Ok(queued?)
        })
    }
}

/// A [`Normalisation`] as MIOpen's functions take it.
struct Described<const N: usize, const L: usize> {
    handle: miopenHandle_t,
    tensors: [(miopenTensorDescriptor_t, *mut c_void); N],
    list: miopenTensorDescriptor_t,
    lists: [*mut c_void; L],
}
