//! rocFFT.

use std::sync::OnceLock;

use library_common::{Arc, Backend, Error, Owned, Result, Stream, Type, call};

use crate::plan::Run;

static ROCFFT: Backend = Backend::new("rocFFT", "rocfft", &[0], |_| Error::Execution);

pub fn is_installed() -> bool {
    ROCFFT.path().is_some()
}

/// A plan of rocFFT's, and the work area that it needs.
type Made = (Arc<Owned>, usize);

/// rocFFT has a plan for each direction and placement, and compiles kernels for it. So each is made
/// on first use. It is None if rocFFT cannot do the transform.
#[derive(Clone, Default)]
pub struct Plans([[OnceLock<Option<Made>>; 2]; 2]);

fn make(run: &Run, in_place: bool) -> Result<Made> {
    static SET_UP: OnceLock<Result> = OnceLock::new();
    let transform = run.transform;
    let precisions = [Type::F32, Type::F64, Type::F16];
    let precision = precisions
        .iter()
        .position(|&ty| ty == transform.types[0].real())
        .ok_or(Error::NotSupported)?;
    let is_real = transform.types[0] != transform.types[1];
    let kind = 2 * i32::from(is_real) + i32::from(run.is_inverse);
    let arrays = transform.types.map(|ty| match (is_real, ty.is_complex()) {
        (false, _) => 0,
        (true, false) => 2,
        (true, true) => 3,
    });
    // rocFFT lists the fastest axis first, so the batch comes last.
    let [mut sizes, mut from, mut to] =
        [transform.sizes.clone(), transform.strides(0, in_place), transform.strides(1, in_place)];
    [&mut sizes, &mut from, &mut to].into_iter().for_each(|list| list.reverse());
    let (rank, mut bytes) = (sizes.len() - 1, 0);

    Stream::select_gpu()?;
    // SAFETY: takes no arguments.
    (*SET_UP.get_or_init(|| unsafe { call!(ROCFFT, rocfft_setup()) }))?;
    let layout =
        Owned::plain(&ROCFFT, "rocfft_plan_description_create", "rocfft_plan_description_destroy")?;
    // SAFETY: the lists have the lengths given, and the results have room.
    unsafe {
        call!(
            ROCFFT,
            rocfft_plan_description_set_data_layout(
                layout.raw,
                arrays[0],
                arrays[1],
                0_u64,
                0_u64,
                rank,
                from.as_ptr(),
                from[rank],
                rank,
                to.as_ptr(),
                to[rank],
            )
        )?;
        let plan = Owned::new(&ROCFFT, "rocfft_plan_destroy", |out| {
            call!(
                ROCFFT,
                rocfft_plan_create(
                    out,
                    i32::from(!in_place),
                    kind,
                    precision as i32,
                    rank,
                    sizes.as_ptr(),
                    sizes[rank],
                    layout.raw,
                )
            )
        })?;
        call!(ROCFFT, rocfft_plan_get_work_buffer_size(plan.raw, &raw mut bytes))?;
        Ok((Arc::new(plan), bytes))
    }
}

impl Plans {
    /// Returns false, and does nothing, if rocFFT is absent or cannot do the transform.
    pub(crate) fn execute(&self, run: &Run) -> Result<bool> {
        let (data, in_place) = (run.data, run.data[0] == run.data[1]);
        let slot = &self.0[usize::from(run.is_inverse)][usize::from(in_place)];
        let made =
            slot.get_or_init(|| ROCFFT.is_usable().then(|| make(run, in_place).ok()).flatten());
        let Some((plan, bytes)) = made.clone() else { return Ok(false) };
        let area = if bytes > 0 { (run.area)(bytes)? } else { 0 };
        run.stream.native(move |stream| {
            let info = Owned::plain(
                &ROCFFT,
                "rocfft_execution_info_create",
                "rocfft_execution_info_destroy",
            )?;
            // SAFETY: the plan and the stream are live, and the program keeps its data valid.
            unsafe {
                call!(ROCFFT, rocfft_execution_info_set_stream(info.raw, stream))?;
                if bytes > 0 {
                    call!(ROCFFT, rocfft_execution_info_set_work_buffer(info.raw, area, bytes))?;
                }
                call!(
                    ROCFFT,
                    rocfft_execute(plan.raw, &raw const data[0], &raw const data[1], info.raw)
                )
            }
        })?;
        Ok(true)
    }
}
