//! Saving the state around one launch.

use std::collections::BTreeMap;
use std::ffi::CString;

use anyhow::{Context, Result, bail};
use cuda_base::loader::{Cuda, get};
use cuda_types::*;
use ptx::Program;
use ptx::interface::{Kernel, Storage};

use crate::Store;
use crate::format::{self, Array, Capture, Contents, Object, Region, Resource, Shape, words};
use crate::handles::{self, Kind};

/// A launch as the program asked for it.
pub struct Launch<'a> {
    pub kernel: &'a str,
    /// The PTX files in the store that `module` was loaded from.
    pub sources: &'a [String],
    pub module: CUmodule,
    pub shape: Shape,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

pub struct Recorder<'a> {
    cuda: &'a Cuda,
    store: &'a Store,
    capture: Capture,
    /// The end of each region, by its start.
    ends: BTreeMap<u64, u64>,
    /// Words still to be tried as pointers.
    candidates: Vec<u64>,
    /// The levels of each of `capture.arrays`.
    levels: Vec<Vec<CUarray>>,
}

impl<'a> Recorder<'a> {
    /// Waits for the context's work, and saves the state before the launch.
    ///
    /// # Safety
    /// The launch's pointers must be what `cuLaunchKernel` expects.
    pub unsafe fn begin(cuda: &'a Cuda, store: &'a Store, launch: &Launch) -> Result<Self> {
        let read =
            || launch.sources.iter().map(|name| store.module(name)).collect::<Result<Vec<_>>>();
        let program = Program::new(read()?)?;
        let interface = program.interface();
        let kernel = interface
            .kernels
            .iter()
            .find(|kernel| kernel.name == launch.kernel)
            .context("it is not in its module's PTX")?;
        // SAFETY: the caller's promise, and the result has room.
        let (parameters, device) = unsafe {
            cuda.cuCtxSynchronize()?;
            (parameter_block(kernel, launch)?, get(|out| cuda.cuCtxGetDevice(out))?)
        };
        let capture = Capture {
            version: format::VERSION,
            kernel: kernel.name.clone(),
            device: cuda.device_name(device)?,
            sources: launch.sources.to_vec(),
            shape: launch.shape,
            parameters,
            regions: Vec::new(),
            arrays: Vec::new(),
            objects: Vec::new(),
        };
        let mut recorder = Self {
            cuda,
            store,
            capture,
            ends: BTreeMap::new(),
            candidates: Vec::new(),
            levels: Vec::new(),
        };

        // Vtables hold one driver's function addresses, and no program changes them.
        let portable = |name: &str| !name.starts_with("_ZTV") && !name.starts_with("__zluda");
        for variable in interface
            .variables
            .iter()
            .filter(|it| it.storage != Storage::Runtime && portable(&it.name))
        {
            let (name, mut size) = (CString::new(&*variable.name)?, 0);
            // SAFETY: the results have room. NVIDIA's driver drops variables that nothing uses.
            if let Ok(address) = unsafe {
                get(|out| cuda.cuModuleGetGlobal_v2(out, &mut size, launch.module, name.as_ptr()))
            } {
                recorder.add_region(address, size, Some(variable.name.clone()))?;
            }
        }
        for (offset, kind) in handles::find(&read()?, kernel)? {
            recorder.add_object(offset, kind)?;
        }
        recorder.candidates.extend(words(&recorder.capture.parameters).map(|(_, word)| word));
        recorder.follow_pointers()?;
        Ok(recorder)
    }

    /// Waits for the launch, and writes `captures/NAME.json`.
    pub fn finish(mut self, name: &str) -> Result<()> {
        // SAFETY: it has no arguments.
        unsafe { self.cuda.cuCtxSynchronize() }?;
        for region in &mut self.capture.regions {
            region.contents.after =
                self.store.save_blob(&self.cuda.download(region.address, region.size)?)?;
        }
        let contents = self.capture.arrays.iter_mut().flat_map(|array| &mut array.levels);
        for (contents, &level) in contents.zip(self.levels.iter().flatten()) {
            contents.after = self.store.save_blob(&read_array(self.cuda, level)?)?;
        }
        self.store.save_capture(name, &self.capture)
    }

    fn before(&self, bytes: &[u8]) -> Result<Contents> {
        Ok(Contents { before: self.store.save_blob(bytes)?, after: String::new() })
    }

    fn add_region(&mut self, address: u64, size: usize, variable: Option<String>) -> Result<()> {
        let bytes = self.cuda.download(address, size)?;
        // No allocation is in the first 4 GiB, or outside user space. That rules out most data.
        self.candidates.extend(
            words(&bytes).map(|(_, word)| word).filter(|word| (1 << 32..1 << 47).contains(word)),
        );
        self.capture.regions.push(Region {
            address,
            size,
            variable,
            contents: self.before(&bytes)?,
        });
        self.ends.insert(address, address + size as u64);
        Ok(())
    }

    fn follow_pointers(&mut self) -> Result<()> {
        while let Some(word) = self.candidates.pop() {
            let (known, mut size) =
                (self.ends.range(..=word).next_back().is_some_and(|(_, &end)| word < end), 0);
            if known {
                continue;
            }
            // SAFETY: the results have room.
            let start =
                unsafe { get(|out| self.cuda.cuMemGetAddressRange_v2(out, &mut size, word)) };
            if let Ok(start) = start {
                // Its variables are regions already, and the rest of a module's memory is private.
                if self.ends.range(start..start + size as u64).next().is_none() {
                    self.add_region(start, size, None)?;
                }
            }
        }
        Ok(())
    }

    fn add_object(&mut self, offset: usize, kind: Kind) -> Result<()> {
        let (cuda, mut view) = (self.cuda, CUDA_RESOURCE_VIEW_DESC::default());
        let (_, handle) = self
            .capture
            .parameters
            .get(offset..)
            .and_then(|rest| words(rest).next())
            .context("a handle is outside the parameters")?;
        // SAFETY: the results have room, and the union is read as its tag says.
        unsafe {
            let (description, sampling) = match kind {
                Kind::Surface => (get(|out| cuda.cuSurfObjectGetResourceDesc(out, handle))?, None),
                Kind::Texture => (
                    get(|out| cuda.cuTexObjectGetResourceDesc(out, handle))?,
                    Some(get(|out| cuda.cuTexObjectGetTextureDesc(out, handle))?.into()),
                ),
            };
            if kind == Kind::Texture
                && cuda.cuTexObjectGetResourceViewDesc(&mut view, handle).is_ok()
                && view.format != CU_RES_VIEW_FORMAT_NONE
            {
                bail!("a texture has a resource view");
            }
            let (linear, pitched) = (description.res.linear, description.res.pitch2D);
            let resource = match description.resType {
                CU_RESOURCE_TYPE_ARRAY => {
                    self.add_array(vec![description.res.array.hArray], false)?
                }
                CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                    let level = |level| {
                        get(|out| {
                            cuda.cuMipmappedArrayGetLevel(
                                out,
                                description.res.mipmap.hMipmappedArray,
                                level,
                            )
                        })
                        .ok()
                    };
                    self.add_array((0..).map_while(level).collect(), true)?
                }
                CU_RESOURCE_TYPE_LINEAR => Resource::Linear {
                    address: linear.devPtr,
                    format: linear.format,
                    channels: linear.numChannels,
                    size: linear.sizeInBytes,
                },
                _ => Resource::Pitched {
                    address: pitched.devPtr,
                    format: pitched.format,
                    channels: pitched.numChannels,
                    width: pitched.width,
                    height: pitched.height,
                    pitch: pitched.pitchInBytes,
                },
            };
            if let Resource::Linear { address, .. } | Resource::Pitched { address, .. } = resource {
                self.candidates.push(address);
            }
            self.capture.objects.push(Object { offset, resource, sampling });
        }
        Ok(())
    }

    fn add_array(&mut self, levels: Vec<CUarray>, mipmapped: bool) -> Result<Resource> {
        if let Some(index) = self.levels.iter().position(|known| *known == levels) {
            return Ok(Resource::Array(index));
        }
        let shape = describe(self.cuda, *levels.first().context("a mipmap has no levels")?)?;
        let contents = levels
            .iter()
            .map(|&level| self.before(&read_array(self.cuda, level)?))
            .collect::<Result<_>>()?;
        self.capture.arrays.push(Array {
            extent: [shape.Width, shape.Height, shape.Depth],
            format: shape.Format,
            channels: shape.NumChannels,
            flags: shape.Flags,
            mipmapped,
            levels: contents,
        });
        self.levels.push(levels);
        Ok(Resource::Array(self.levels.len() - 1))
    }
}

pub(crate) fn describe(cuda: &Cuda, array: CUarray) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    // SAFETY: the result has room.
    Ok(unsafe { get(|out| cuda.cuArray3DGetDescriptor_v2(out, array)) }?)
}

pub(crate) fn read_array(cuda: &Cuda, array: CUarray) -> Result<Vec<u8>> {
    let extent = format::array_extent(&describe(cuda, array)?)?;
    let mut bytes = vec![0; extent.iter().product()];
    cuda.copy_array(array, extent, &mut bytes, false)?;
    Ok(bytes)
}

/// # Safety
/// As for [`Recorder::begin`].
unsafe fn parameter_block(kernel: &Kernel, launch: &Launch) -> Result<Vec<u8>> {
    let mut block = vec![0u8; kernel.parameter_bytes() as usize];
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let (offset, size) = (parameter.offset as usize, parameter.size as usize);
        // SAFETY: the caller's promise.
        unsafe {
            let from = match launch.parameters.is_null() {
                false => *launch.parameters.add(index),
                true => {
                    extra_buffer(launch.extra).context("it has no parameters")?.byte_add(offset)
                }
            };
            block[offset..][..size].as_mut_ptr().copy_from(from.cast(), size);
        }
    }
    Ok(block)
}

/// # Safety
/// `extra` must be null, or pairs of key and value that end with a null key.
unsafe fn extra_buffer(extra: *mut *mut c_void) -> Option<*mut c_void> {
    let extra = Some(extra).filter(|extra| !extra.is_null())?;
    // SAFETY: the caller's promise.
    unsafe {
        let keys = (0..).step_by(2).map(|index| extra.add(index));
        let mut keys = keys.take_while(|key| !key.read().is_null());
        keys.find(|key| key.read().addr() == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize)
            .map(|key| key.add(1).read())
    }
}
