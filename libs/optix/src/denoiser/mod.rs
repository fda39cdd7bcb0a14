//! The denoiser. Open Image Denoise does the work on the host, so each call waits for its stream.

mod image;
mod oidn;

use std::sync::atomic::{AtomicBool, Ordering};

use cuda_types::CUstream;
use ffi::Handle;
use image::Stored;
use oidn::{Oidn, Pixels};

use crate::abi::{DenoiserOptions, DenoiserParameters, DenoiserSizes, Guides, Image, Layer};
use crate::context::{Context, Kind, kind};
use crate::error::{Code, List, Out, Result, boundary, ensure, given, require, unsupported};
use crate::memory::Memory;

/// We keep nothing on the device, but programs allocate what is asked, and 0 bytes may fail there.
const BUFFER_BYTES: usize = 128;
/// The pixels around a tile that can change it.
const OVERLAP: u32 = 128;

pub struct Denoiser {
    is_hdr: bool,
    options: DenoiserOptions,
    is_set_up: AtomicBool,
}
kind!(Denoiser, "denoiser");

impl Denoiser {
    fn run(
        &self,
        memory: Memory,
        parameters: &DenoiserParameters,
        guides: &Guides,
        layer: &Layer,
        [x, y]: [usize; 2],
    ) -> Result {
        let Layer { input, output, .. } = *layer;
        let (width, noisy) = (input.width as usize, Stored::read(memory, "the input", input)?);
        let fits = x + output.width as usize <= width
            && y + output.height as usize <= input.height as usize;
        ensure(fits, "the output must be within the input")?;
        let guide = |what, is_used: u32, image: Image| {
            let is_alike = (image.width, image.height) == (input.width, input.height);
            ensure(is_used == 0 || is_alike, format_args!("{what} must have the input's size"))?;
            let read = || Stored::read(memory, what, image).map(|it| it.pixels());
            (is_used != 0).then(read).transpose()
        };
        let normal: Option<Vec<_>> = guide("the normals", self.options.has_normal, guides.normal)?;
        // Open Image Denoise takes normals only with an albedo.
        let white = || normal.as_ref().map(|it| vec![[1.0; 4]; it.len()]);
        let albedo = guide("the albedo", self.options.has_albedo, guides.albedo)?.or_else(white);
        let (has_alpha, noisy) = (noisy.channels == 4, noisy.pixels());
        let filter = |colour: &Pixels, is_hdr, scale| {
            let all = [
                (c"color", Some(colour)),
                (c"albedo", albedo.as_deref()),
                (c"normal", normal.as_deref()),
            ];
            let inputs = Vec::from_iter(all.into_iter().filter_map(|(name, it)| Some((name, it?))));
            Oidn::get()?.filter(&inputs, width, is_hdr, scale)
        };
        let has_scale = self.is_hdr && parameters.intensity != 0;
        let scale = has_scale
            .then(|| memory.read_one("the intensity", parameters.intensity))
            .transpose()?;
        let mut clean = filter(&noisy, self.is_hdr, scale.filter(|it: &f32| it.is_normal()))?;
        if has_alpha && self.options.denoises_alpha != 0 {
            let alpha = filter(&Vec::from_iter(noisy.iter().map(|it| [it[3]; 4])), false, None)?;
            clean.iter_mut().zip(alpha).for_each(|(pixel, alpha)| pixel[3] = alpha[1]);
        }
        let window = (y..y + output.height as usize)
            .flat_map(|row| (0..output.width as usize).map(move |it| row * width + x + it));
        let blend = |at: usize| {
            std::array::from_fn(|it| match parameters.blend {
                0.0 => clean[at][it],
                share => clean[at][it] * (1.0 - share) + noisy[at][it] * share,
            })
        };
        Stored::read(memory, "the output", output)?.write(memory, window.map(blend))
    }
}

fn in_stream(
    denoiser: Handle,
    stream: CUstream,
    action: impl FnOnce(&Denoiser, Memory) -> Result,
) -> Result {
    let denoiser = Denoiser::look_up(denoiser)?;
    denoiser.context.enter(|cuda| {
        let memory = Memory { cuda, stream };
        memory.allow_waiting().and_then(|()| action(&denoiser, memory))
    })
}

pub extern "C" fn create(
    context: Handle,
    model: u32,
    options: Option<&DenoiserOptions>,
    out: Out<Handle>,
) -> Code {
    boundary("optixDenoiserCreate", || {
        let (context, &options, out) =
            (Context::look_up(context)?, given(options)?, out.required()?);
        let is_hdr = match model {
            0x2322 => false,
            0x2323 | 0x2324 => true,
            0x2325 | 0x2326 => return unsupported("a temporal denoiser"),
            0x2327 | 0x2328 => return unsupported("a denoiser that upscales"),
            _ => return Err(Code::InvalidValue.because(format_args!("no model is {model:#x}"))),
        };
        Oidn::get()?;
        out.set(Denoiser { is_hdr, options, is_set_up: false.into() }.register(&context)?)
    })
}

pub extern "C" fn destroy(denoiser: Handle) -> Code {
    boundary("optixDenoiserDestroy", || Denoiser::destroy(denoiser))
}

pub extern "C" fn memory_resources(
    denoiser: Handle,
    width: u32,
    height: u32,
    out: Out<DenoiserSizes>,
) -> Code {
    boundary("optixDenoiserComputeMemoryResources", || {
        Denoiser::look_up(denoiser)?;
        ensure(width > 0 && height > 0, "an image must have pixels")?;
        out.set(DenoiserSizes {
            state: BUFFER_BYTES,
            scratch: [BUFFER_BYTES; 2],
            overlap: OVERLAP,
            average_colour_scratch: BUFFER_BYTES,
            intensity_scratch: BUFFER_BYTES,
            internal_guide_pixel: 0,
        })
    })
}

pub extern "C" fn set_up(
    denoiser: Handle,
    _: CUstream,
    width: u32,
    height: u32,
    _state: u64,
    state_bytes: usize,
) -> Code {
    boundary("optixDenoiserSetup", || {
        let denoiser = Denoiser::look_up(denoiser)?;
        ensure(width > 0 && height > 0, "an image must have pixels")?;
        ensure(state_bytes >= BUFFER_BYTES, format_args!("the state needs {BUFFER_BYTES} bytes"))?;
        denoiser.is_set_up.store(true, Ordering::Relaxed);
        Ok(())
    })
}

/// The average colour only helps NVIDIA's model to expose the image, which ours does for itself.
#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn invoke(
    denoiser: Handle,
    stream: CUstream,
    parameters: Option<&DenoiserParameters>,
    _state: u64,
    _state_bytes: usize,
    guides: Option<&Guides>,
    layers: List<Layer>,
    count: u32,
    x: u32,
    y: u32,
) -> Code {
    let run = |denoiser: &Denoiser, memory: Memory| {
        let is_set_up = denoiser.is_set_up.load(Ordering::Relaxed);
        require(is_set_up, || {
            Code::DenoiserNotInitialized.because("the denoiser has not been set up")
        })?;
        ensure(count > 0, "there must be a layer")?;
        let (parameters, guides, corner) =
            (given(parameters)?, given(guides)?, [x as usize, y as usize]);
        // SAFETY: `count` is the length of `layers`.
        let layers = unsafe { layers.slice(count as usize) }?;
        layers.iter().try_for_each(|layer| denoiser.run(memory, parameters, guides, layer, corner))
    };
    boundary("optixDenoiserInvoke", || in_stream(denoiser, stream, run))
}

/// The geometric mean of the values that are neither black nor infinite.
fn typical(values: impl Iterator<Item = f32>) -> f32 {
    let logarithms = Vec::from_iter(
        values.filter(|it| it.is_finite() && *it > 1e-8).map(|it| f64::from(it).ln()),
    );
    (logarithms.iter().sum::<f64>() / logarithms.len().max(1) as f64).exp() as f32
}

fn measure<const N: usize>(
    denoiser: Handle,
    stream: CUstream,
    image: Option<&Image>,
    to: u64,
    figures: fn(&Pixels) -> [f32; N],
) -> Result {
    in_stream(denoiser, stream, |_, memory| {
        let pixels = Stored::read(memory, "the input", *given(image)?)?.pixels();
        memory.write("the result", to, bytemuck::cast_slice(&figures(&pixels)))
    })
}

/// The factor that makes the image's typical luminance a middle grey.
pub extern "C" fn intensity(
    denoiser: Handle,
    stream: CUstream,
    image: Option<&Image>,
    to: u64,
) -> Code {
    fn luminance([red, green, blue, _]: &[f32; 4]) -> f32 {
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
    boundary("optixDenoiserComputeIntensity", || {
        measure(
            denoiser,
            stream,
            image,
            to,
            |pixels| [0.18 / typical(pixels.iter().map(luminance))],
        )
    })
}

pub extern "C" fn average_colour(
    denoiser: Handle,
    stream: CUstream,
    image: Option<&Image>,
    to: u64,
) -> Code {
    boundary("optixDenoiserComputeAverageColor", || {
        measure(denoiser, stream, image, to, |pixels| {
            [0, 1, 2].map(|at| typical(pixels.iter().map(|it| it[at])))
        })
    })
}
