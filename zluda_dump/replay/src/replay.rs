//! Running a capture again.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use cuda_base::loader::{Cuda, get};
use cuda_types::*;

use crate::Store;
use crate::compare::{Difference, compare};
use crate::format::{Array, Capture, Object, Region, Resource, Shape, array_extent, words};
use crate::record::{describe, read_array};

/// Runs the launch on the first device, in a context of its own. Words that look like floats may
/// differ by `float_ulps` units in the last place.
pub fn replay(
    cuda: &Cuda,
    store: &Store,
    capture: &Capture,
    float_ulps: u32,
) -> Result<Option<Difference>> {
    // SAFETY: the result has room.
    let context =
        unsafe { cuda.cuInit(0).and_then(|()| get(|out| cuda.cuCtxCreate_v2(out, 0, 0))) }?;
    let result = Replay { cuda, store, capture, moved: BTreeMap::new() }.run(float_ulps);
    // SAFETY: the context is ours. Destroying it frees all that the replay made.
    let destroyed = unsafe { cuda.cuCtxDestroy_v2(context) };
    result.and_then(|difference| Ok(destroyed.map(|()| difference)?))
}

struct Replay<'a> {
    cuda: &'a Cuda,
    store: &'a Store,
    capture: &'a Capture,
    /// Each region's size and new address, by its old one.
    moved: BTreeMap<u64, (u64, u64)>,
}

impl Replay<'_> {
    fn run(mut self, float_ulps: u32) -> Result<Option<Difference>> {
        let (cuda, capture, module) = (self.cuda, self.capture, self.load_module()?);
        for region in &capture.regions {
            self.moved.insert(region.address, (region.size as u64, self.allocate(module, region)?));
        }
        for region in &capture.regions {
            let bytes = self.relocated(self.store.blob(&region.contents.before, region.size)?);
            // SAFETY: the region's new memory has this size.
            unsafe {
                cuda.cuMemcpyHtoD_v2(
                    self.moved[&region.address].1,
                    bytes.as_ptr().cast(),
                    bytes.len(),
                )
            }?;
        }
        let arrays = capture
            .arrays
            .iter()
            .map(|array| self.make_array(array))
            .collect::<Result<Vec<_>>>()?;
        let mut parameters = self.relocated(capture.parameters.clone());
        for object in &capture.objects {
            let slot = parameters.get_mut(object.offset..).and_then(<[u8]>::first_chunk_mut);
            *slot.context("a handle is outside the parameters")? =
                self.make_object(object, &arrays)?.to_le_bytes();
        }
        self.launch(module, parameters)?;

        for region in &capture.regions {
            let captured = self.store.blob(&region.contents.after, region.size)?;
            let mut found = cuda.download(self.moved[&region.address].1, region.size)?;
            // A word that only looks like a pointer comes out unchanged, so either form is right.
            for (offset, word) in words(&captured) {
                if self
                    .translate(word)
                    .is_some_and(|moved| found[offset..][..8] == moved.to_le_bytes())
                {
                    found[offset..][..8].copy_from_slice(&word.to_le_bytes());
                }
            }
            if let Some(difference) = compare(|| self.name(region), &captured, &found, float_ulps) {
                return Ok(Some(difference));
            }
        }
        for (index, (array, (_, levels))) in capture.arrays.iter().zip(&arrays).enumerate() {
            for (level, (contents, &handle)) in array.levels.iter().zip(levels).enumerate() {
                let found = read_array(cuda, handle)?;
                let captured = self.store.blob(&contents.after, found.len())?;
                if let Some(difference) = compare(
                    || format!("level {level} of array {index}"),
                    &captured,
                    &found,
                    float_ulps,
                ) {
                    return Ok(Some(difference));
                }
            }
        }
        Ok(None)
    }

    fn load_module(&self) -> Result<CUmodule> {
        let cuda = self.cuda;
        let text = |name: &String| Ok(CString::new(self.store.module(name)?.text)?);
        let texts = self.capture.sources.iter().map(text).collect::<Result<Vec<_>>>()?;
        // SAFETY: the results have room, and the texts are C strings of the sizes given.
        unsafe {
            if let [text] = &texts[..] {
                return Ok(get(|out| cuda.cuModuleLoadData(out, text.as_ptr().cast()))?);
            }
            let link = get(|out| cuda.cuLinkCreate_v2(0, null_mut(), null_mut(), out))?;
            for text in &texts {
                let (data, size) = (text.as_ptr().cast_mut().cast(), text.count_bytes() + 1);
                cuda.cuLinkAddData_v2(
                    link,
                    CU_JIT_INPUT_PTX,
                    data,
                    size,
                    null(),
                    0,
                    null_mut(),
                    null_mut(),
                )?;
            }
            let image = get(|out| cuda.cuLinkComplete(link, out, &mut 0))?;
            let module = get(|out| cuda.cuModuleLoadData(out, image));
            cuda.cuLinkDestroy(link)?;
            Ok(module?)
        }
    }

    fn allocate(&self, module: CUmodule, region: &Region) -> Result<u64> {
        // SAFETY: the results have room.
        unsafe {
            let Some(name) = &region.variable else {
                return Ok(get(|out| self.cuda.cuMemAlloc_v2(out, region.size))?);
            };
            let (c_name, mut size) = (CString::new(&**name)?, 0);
            let found =
                get(|out| self.cuda.cuModuleGetGlobal_v2(out, &mut size, module, c_name.as_ptr()));
            // Another driver may have dropped a variable that nothing uses.
            let address =
                found.or_else(|_| get(|out| self.cuda.cuMemAlloc_v2(out, region.size)))?;
            ensure!(found.is_err() || size == region.size, "the variable {name} has changed size");
            Ok(address)
        }
    }

    /// A pointer just past a region's end belongs to it too.
    fn translate(&self, word: u64) -> Option<u64> {
        let (start, &(size, moved)) = self.moved.range(..=word).next_back()?;
        (word - start <= size).then(|| moved + (word - start))
    }

    fn relocated(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for word in bytes.as_chunks_mut().0 {
            *word = self.translate(u64::from_le_bytes(*word)).map_or(*word, u64::to_le_bytes);
        }
        bytes
    }

    fn make_array(&self, array: &Array) -> Result<(CUDA_RESOURCE_DESC, Vec<CUarray>)> {
        let ([width, height, depth], cuda, count) =
            (array.extent, self.cuda, array.levels.len() as u32);
        let shape = CUDA_ARRAY3D_DESCRIPTOR {
            Width: width,
            Height: height,
            Depth: depth,
            Format: array.format,
            NumChannels: array.channels,
            Flags: array.flags,
        };
        let mut resource = CUDA_RESOURCE_DESC::default();
        // SAFETY: the results have room.
        let levels = unsafe {
            if array.mipmapped {
                let mipmap = get(|out| cuda.cuMipmappedArrayCreate(out, &shape, count))?;
                (resource.resType, resource.res.mipmap.hMipmappedArray) =
                    (CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, mipmap);
                (0..count)
                    .map(|level| get(|out| cuda.cuMipmappedArrayGetLevel(out, mipmap, level)))
                    .collect::<Result<_, _>>()?
            } else {
                let plain = get(|out| cuda.cuArray3DCreate_v2(out, &shape))?;
                (resource.resType, resource.res.array.hArray) = (CU_RESOURCE_TYPE_ARRAY, plain);
                vec![plain]
            }
        };
        for (contents, &level) in array.levels.iter().zip(&levels) {
            let extent = array_extent(&describe(cuda, level)?)?;
            cuda.copy_array(
                level,
                extent,
                &mut self.store.blob(&contents.before, extent.iter().product())?,
                true,
            )?;
        }
        Ok((resource, levels))
    }

    fn make_object(
        &self,
        object: &Object,
        arrays: &[(CUDA_RESOURCE_DESC, Vec<CUarray>)],
    ) -> Result<u64> {
        let mut resource = CUDA_RESOURCE_DESC::default();
        let moved =
            |address| self.translate(address).context("a texture's memory is not in the capture");
        // SAFETY: zeroes are a valid value of each member of the union, and the results have room.
        unsafe {
            match object.resource {
                Resource::Array(index) => {
                    resource = arrays.get(index).context("an array is not in the capture")?.0
                }
                Resource::Linear { address, format, channels, size } => {
                    let linear = &mut resource.res.linear;
                    (linear.devPtr, linear.format, linear.numChannels) =
                        (moved(address)?, format, channels);
                    (linear.sizeInBytes, resource.resType) = (size, CU_RESOURCE_TYPE_LINEAR);
                }
                Resource::Pitched { address, format, channels, width, height, pitch } => {
                    let pitched = &mut resource.res.pitch2D;
                    (pitched.devPtr, pitched.format, pitched.numChannels) =
                        (moved(address)?, format, channels);
                    (pitched.width, pitched.height, pitched.pitchInBytes) = (width, height, pitch);
                    resource.resType = CU_RESOURCE_TYPE_PITCH2D;
                }
            }
            Ok(match &object.sampling {
                Some(sampling) => get(|out| {
                    self.cuda.cuTexObjectCreate(out, &resource, &sampling.into(), null())
                })?,
                None => get(|out| self.cuda.cuSurfObjectCreate(out, &resource))?,
            })
        }
    }

    fn launch(&self, module: CUmodule, mut block: Vec<u8>) -> Result<()> {
        let Shape { grid: [x, y, z], block: [width, height, depth], shared_bytes, cooperative } =
            self.capture.shape;
        let (cuda, name, mut pointers) =
            (self.cuda, CString::new(&*self.capture.kernel)?, Vec::new());
        // SAFETY: the results have room, and each pointer is to a parameter's bytes.
        unsafe {
            let kernel = get(|out| cuda.cuModuleGetFunction(out, module, name.as_ptr()))?;
            let mut size = 0;
            while let Ok(offset) =
                get(|out| cuda.cuFuncGetParamInfo(kernel, pointers.len(), out, &mut size))
            {
                pointers.push(
                    block
                        .get_mut(offset..offset + size)
                        .context("the parameters are too short")?
                        .as_mut_ptr()
                        .cast(),
                );
            }
            if shared_bytes > 0 {
                cuda.cuFuncSetAttribute(
                    kernel,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    shared_bytes as c_int,
                )?;
            }
            let (stream, pointers) = (null_mut(), pointers.as_mut_ptr());
            match cooperative {
                true => cuda.cuLaunchCooperativeKernel(
                    kernel,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_bytes,
                    stream,
                    pointers,
                )?,
                false => cuda.cuLaunchKernel(
                    kernel,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_bytes,
                    stream,
                    pointers,
                    null_mut(),
                )?,
            }
            Ok(cuda.cuCtxSynchronize()?)
        }
    }

    fn name(&self, region: &Region) -> String {
        let mut parameters = words(&self.capture.parameters);
        match (
            &region.variable,
            parameters.find(|(_, word)| word.wrapping_sub(region.address) < region.size as u64),
        ) {
            (Some(name), _) => format!("the variable {name}"),
            (None, Some((offset, _))) => {
                format!("the allocation that byte {offset} of the parameters points into")
            }
            (None, None) => format!("the allocation captured at {:#x}", region.address),
        }
    }
}
