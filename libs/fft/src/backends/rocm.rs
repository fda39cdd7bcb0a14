//! rocFFT.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use library_common::rocm::{Owned, ROCFFT};
use library_common::{Attempt, Error, Result, Stream, Type};
use rocm_sys::rocfft::*;

use crate::problem::Run;

pub fn is_installed() -> bool {
    ROCFFT.path().is_some()
}

#[derive(Clone)]
struct Plan {
    plan: Arc<Owned<rocfft_plan>>,
    area_bytes: usize,
}

/// rocFFT has a plan for each direction and placement, and compiles kernels for it. So each is made
/// on first use. It is None if rocFFT cannot do the transform.
#[derive(Clone, Default)]
pub struct Plans([[OnceLock<Option<Plan>>; 2]; 2]);

fn make(rocfft: &'static Rocfft, run: &Run, in_place: bool) -> Result<Plan> {
    static SET_UP: OnceLock<Result> = OnceLock::new();
    let transform = run.transform;
    let precision = match transform.types[0].real() {
        Type::F16 => rocfft_precision_half,
        Type::F32 => rocfft_precision_single,
        Type::F64 => rocfft_precision_double,
        _ => return Err(Error::NotSupported),
    };
    let is_real = transform.types[0] != transform.types[1];
    let kind = match (is_real, run.is_inverse) {
        (false, false) => rocfft_transform_type_complex_forward,
        (false, true) => rocfft_transform_type_complex_inverse,
        (true, false) => rocfft_transform_type_real_forward,
        (true, true) => rocfft_transform_type_real_inverse,
    };
    let [from_array, to_array] = transform.types.map(|ty| match (is_real, ty.is_complex()) {
        (false, _) => rocfft_array_type_complex_interleaved,
        (true, false) => rocfft_array_type_real,
        (true, true) => rocfft_array_type_hermitian_interleaved,
    });
    let placement = if in_place { rocfft_placement_inplace } else { rocfft_placement_notinplace };
    // rocFFT lists the fastest axis first, so the batch comes last.
    let [sizes, from, to] =
        [&transform.sizes, &transform.strides(0, in_place), &transform.strides(1, in_place)]
            .map(|list| list.iter().rev().map(|&value| value as usize).collect::<Vec<_>>());
    let (rank, no_offsets) = (sizes.len() - 1, std::ptr::null());

    Stream::select_gpu()?;
    // SAFETY: the lists have the lengths given, the results have room, and each object is given the
    // function that destroys it.
    unsafe {
        (*SET_UP.get_or_init(|| Ok(rocfft.rocfft_setup()?)))?;
        let layout = Owned::new(
            rocfft,
            Rocfft::rocfft_plan_description_create,
            Rocfft::rocfft_plan_description_destroy,
        )?;
        rocfft.rocfft_plan_description_set_data_layout(
            layout.raw(),
            from_array,
            to_array,
            no_offsets,
            no_offsets,
            rank,
            from.as_ptr(),
            from[rank],
            rank,
            to.as_ptr(),
            to[rank],
        )?;
        let (lengths, batch) = (sizes.as_ptr(), sizes[rank]);
        let create = |out| {
            rocfft.rocfft_plan_create(
                out,
                placement,
                kind,
                precision,
                rank,
                lengths,
                batch,
                layout.raw(),
            )
        };
        let plan = Owned::with(rocfft, create, Rocfft::rocfft_plan_destroy)?;
        let mut area_bytes = 0;
        rocfft.rocfft_plan_get_work_buffer_size(plan.raw(), &mut area_bytes)?;
        Ok(Plan { plan: Arc::new(plan), area_bytes })
    }
}

impl Plans {
    pub fn execute(&self, run: &Run) -> Result<Attempt> {
        let Some(rocfft) = ROCFFT.get() else { return Ok(Attempt::Declined) };
        let (data, in_place) = (run.data, run.data[0] == run.data[1]);
        let slot = &self.0[usize::from(run.is_inverse)][usize::from(in_place)];
        let made = slot.get_or_init(|| make(rocfft, run, in_place).ok());
        let Some(Plan { plan, area_bytes }) = made.clone() else { return Ok(Attempt::Declined) };
        let area = if area_bytes > 0 { (run.area)(area_bytes)? } else { 0 };
        run.stream.native(move |stream| {
            let [mut input, mut output] = data.map(|address| address as *mut c_void);
            // SAFETY: the plan and the stream are live, and the program keeps its data valid.
            unsafe {
                let info = Owned::new(
                    rocfft,
                    Rocfft::rocfft_execution_info_create,
                    Rocfft::rocfft_execution_info_destroy,
                )?;
                rocfft.rocfft_execution_info_set_stream(info.raw(), stream.cast())?;
                if area_bytes > 0 {
                    rocfft.rocfft_execution_info_set_work_buffer(
                        info.raw(),
                        area as _,
                        area_bytes,
                    )?;
                }
                Ok(rocfft.rocfft_execute(plan.raw(), &mut input, &mut output, info.raw())?)
            }
        })?;
        Ok(Attempt::Queued)
    }
}
