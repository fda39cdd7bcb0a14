//! The loss of connectionist temporal classification (CTC).

use kernel_builder::upload;
use library_common::{
    Error, List, Nullable, Out, Result, Shared, Type, ensure, object, unsupported,
};
use library_types::cudnn::*;

use super::arguments::{DataType, keeps_nan, nan_mode};
use super::handle::Handle;
use crate::backends::portable::ctc::{self, Workspace};
use crate::problem::{Arena, Ctc, Data, Tensor};

/// The most labels of a sample, for the calls that have them on the device, unless the program says.
const MOST_LABELS: i32 = 255;

#[derive(Clone)]
pub struct Descriptor {
    compute: DataType,
    mode: cudnnLossNormalizationMode_t,
    skips_impossible: bool,
    most_labels: i32,
}
object!(Descriptor, InvalidValue, cudnnCTCLossDescriptor_t);

impl Default for Descriptor {
    fn default() -> Self {
        let (compute, mode) = (DataType(Type::F32), CUDNN_LOSS_NORMALIZATION_NONE);
        Self { compute, mode, skips_impossible: false, most_labels: MOST_LABELS }
    }
}

pub fn set_v8(
    descriptor: Shared<Descriptor>,
    compute: DataType,
    mode: cudnnLossNormalizationMode_t,
    nan: cudnnNanPropagation_t,
    most_labels: i32,
) -> Result {
    ensure(matches!(mode, CUDNN_LOSS_NORMALIZATION_NONE | CUDNN_LOSS_NORMALIZATION_SOFTMAX))?;
    ensure((0..1 << 20).contains(&most_labels))?;
    *descriptor.lock() =
        Descriptor { compute, mode, skips_impossible: keeps_nan(nan)?, most_labels };
    Ok(())
}

pub fn set_v9(
    descriptor: Shared<Descriptor>,
    compute: DataType,
    mode: cudnnLossNormalizationMode_t,
    gradients: cudnnCTCGradMode_t,
    most_labels: i32,
) -> Result {
    ensure(matches!(gradients, CUDNN_CTC_ZERO_OOB_GRADIENTS | CUDNN_CTC_SKIP_OOB_GRADIENTS))?;
    set_v8(
        descriptor,
        compute,
        mode,
        nan_mode(gradients == CUDNN_CTC_SKIP_OOB_GRADIENTS),
        most_labels,
    )
}

pub fn set_ex(
    descriptor: Shared<Descriptor>,
    compute: DataType,
    mode: cudnnLossNormalizationMode_t,
    nan: cudnnNanPropagation_t,
) -> Result {
    set_v8(descriptor, compute, mode, nan, MOST_LABELS)
}

pub fn set(descriptor: Shared<Descriptor>, compute: DataType) -> Result {
    set_ex(descriptor, compute, CUDNN_LOSS_NORMALIZATION_NONE, CUDNN_NOT_PROPAGATE_NAN)
}

pub fn describe(descriptor: Descriptor, compute: Out<cudnnDataType_t>) -> Result {
    compute.set(descriptor.compute.code())
}

pub fn describe_ex(
    descriptor: Descriptor,
    compute: Out<cudnnDataType_t>,
    mode: Out<cudnnLossNormalizationMode_t>,
    nan: Out<cudnnNanPropagation_t>,
) -> Result {
    mode.set(descriptor.mode)?;
    nan.set(nan_mode(descriptor.skips_impossible))?;
    describe(descriptor, compute)
}

pub fn describe_v8(
    descriptor: Descriptor,
    compute: Out<cudnnDataType_t>,
    mode: Out<cudnnLossNormalizationMode_t>,
    nan: Out<cudnnNanPropagation_t>,
    most_labels: Out<i32>,
) -> Result {
    most_labels.set(descriptor.most_labels)?;
    describe_ex(descriptor, compute, mode, nan)
}

pub fn describe_v9(
    descriptor: Descriptor,
    compute: Out<cudnnDataType_t>,
    mode: Out<cudnnLossNormalizationMode_t>,
    gradients: Out<cudnnCTCGradMode_t>,
    most_labels: Out<i32>,
) -> Result {
    most_labels.set(descriptor.most_labels)?;
    mode.set(descriptor.mode)?;
    gradients.set(match descriptor.skips_impossible {
        true => CUDNN_CTC_SKIP_OOB_GRADIENTS,
        false => CUDNN_CTC_ZERO_OOB_GRADIENTS,
    })?;
    describe(descriptor, compute)
}

/// Both algorithms get our one, which is deterministic.
fn check(
    algorithm: cudnnCTCLossAlgo_t,
    descriptor: &Descriptor,
    input: &Tensor,
    gradients: Option<&Tensor>,
) -> Result {
    ensure(matches!(
        algorithm,
        CUDNN_CTC_LOSS_ALGO_DETERMINISTIC | CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC
    ))?;
    ensure(input.sizes.len() == 3 && gradients.is_none_or(|it| it.sizes == input.sizes))?;
    ensure(input.sizes[0] * input.sizes[1] < 1 << 30)?;
    if descriptor.compute.0.bytes() > input.ty.wide().bytes() {
        return unsupported("more precision than the input has");
    }
    Ok(())
}

pub fn workspace_v8(
    _: Handle,
    algorithm: cudnnCTCLossAlgo_t,
    descriptor: Descriptor,
    input: Tensor,
    Nullable(gradients): Nullable<Tensor>,
    out: Out<usize>,
) -> Result {
    check(algorithm, &descriptor, &input, gradients.as_ref())?;
    let mut arena = Arena::at(0);
    Workspace::new(&mut arena, &input, descriptor.most_labels.into())?;
    out.set(arena.bytes as usize)
}

pub fn run_v8(
    handle: Handle,
    algorithm: cudnnCTCLossAlgo_t,
    descriptor: Descriptor,
    input: Tensor,
    input_at: u64,
    labels: u64,
    counts: u64,
    lengths: u64,
    costs: u64,
    Nullable(gradients): Nullable<Tensor>,
    gradients_at: u64,
    bytes: usize,
    workspace: u64,
) -> Result {
    check(algorithm, &descriptor, &input, gradients.as_ref())?;
    let (mut arena, most_labels) = (Arena::at(workspace), descriptor.most_labels.into());
    let space = Workspace::new(&mut arena, &input, most_labels)?;
    arena.check(bytes).and(ensure(![labels, counts, lengths, costs].contains(&0)))?;
    let gradients = gradients.filter(|_| gradients_at != 0).map(|it| Data::new(it, gradients_at));
    let problem = Ctc {
        input: Data::new(input, input_at)?,
        needs_softmax: descriptor.mode == CUDNN_LOSS_NORMALIZATION_SOFTMAX,
        lists: [labels, counts, lengths],
        most_labels,
        costs,
        gradients: gradients.transpose()?,
        skips_impossible: descriptor.skips_impossible,
    };
    ctc::run(handle.stream(), &problem, &space)
}

/// The lists of the older calls, which have them on the host. They go at the start of the workspace.
struct HostLists {
    /// The counts, the lengths and then the labels.
    integers: Vec<i32>,
    most_labels: i32,
}

impl HostLists {
    unsafe fn read(input: &Tensor, [labels, counts, lengths]: [List<i32>; 3]) -> Result<Self> {
        let [times, samples, classes] = input.sizes[..] else { return Err(Error::InvalidValue) };
        let (counts, lengths) = (counts.slice(samples as usize)?, lengths.slice(samples as usize)?);
        let is_below =
            |list: &[i32], end: i64| list.iter().all(|&it| (0..end).contains(&it.into()));
        ensure(is_below(counts, 1 << 20) && is_below(lengths, times + 1))?;
        let labels = labels.slice_or_empty(counts.iter().map(|&count| count as usize).sum())?;
        ensure(is_below(labels, classes))?;
        let most_labels = counts.iter().copied().max().unwrap_or(0);
        Ok(Self { integers: [counts, lengths, labels].concat(), most_labels })
    }

    fn reserve(&self, arena: &mut Arena) -> u64 {
        arena.reserve(size_of_val(&self.integers[..]) as u64)
    }
}

pub unsafe fn workspace(
    _: Handle,
    input: Tensor,
    Nullable(gradients): Nullable<Tensor>,
    labels: List<i32>,
    counts: List<i32>,
    lengths: List<i32>,
    algorithm: cudnnCTCLossAlgo_t,
    descriptor: Descriptor,
    out: Out<usize>,
) -> Result {
    check(algorithm, &descriptor, &input, gradients.as_ref())?;
    let (lists, mut arena) = (HostLists::read(&input, [labels, counts, lengths])?, Arena::at(0));
    lists.reserve(&mut arena);
    Workspace::new(&mut arena, &input, lists.most_labels.into())?;
    out.set(arena.bytes as usize)
}

pub unsafe fn run(
    handle: Handle,
    input: Tensor,
    input_at: u64,
    labels: List<i32>,
    counts: List<i32>,
    lengths: List<i32>,
    costs: u64,
    gradients: Nullable<Tensor>,
    gradients_at: u64,
    algorithm: cudnnCTCLossAlgo_t,
    descriptor: Descriptor,
    workspace: u64,
    bytes: usize,
) -> Result {
    let (lists, mut arena) =
        (HostLists::read(&input, [labels, counts, lengths])?, Arena::at(workspace));
    let start = lists.reserve(&mut arena);
    arena.check(bytes)?;
    upload(handle.stream(), start, &lists.integers)?;
    let [counts, lengths, labels] =
        [0, 1, 2].map(|list| Type::I32.offset(start, list * input.sizes[1]));
    let descriptor = Descriptor { most_labels: lists.most_labels, ..descriptor };
    let (bytes, rest) = (bytes - arena.bytes as usize, arena.reserve(0));
    run_v8(
        handle,
        algorithm,
        descriptor,
        input,
        input_at,
        labels,
        counts,
        lengths,
        costs,
        gradients,
        gradients_at,
        bytes,
        rest,
    )
}
