//! An image over imported memory. CUDA is told an image's shape and the size of its texels, and takes
//! its tiling to be optimal. Given the same, Vulkan's driver chooses the layout that it chose before.

use std::sync::{Mutex, PoisonError};

use ash::vk;
use cuda_types::*;

use super::{Adapter, Device, Handle, Memory, failed};
use crate::{Object, Result, Shape, refuse, require};

pub struct Image {
    device: &'static Device,
    shape: Shape,
    image: vk::Image,
    /// It has room for the finest level, and is mapped at the address.
    staging: Mutex<(vk::Buffer, usize)>,
    memory: Vec<Memory>,
}

/// The extent and the number of layers.
fn dimensions(shape: &Shape, level: u32) -> (vk::Extent3D, u32) {
    let [width, height, depth] = shape.extent_of(level).map(|size| size.max(1) as u32);
    let layers = shape.layers() as u32;
    (vk::Extent3D { width, height, depth: depth / layers }, layers)
}

fn description(shape: &Shape, is_target: bool) -> vk::ImageCreateInfo<'static> {
    use vk::{Format, ImageCreateFlags as Flags, ImageType, ImageUsageFlags as Usage};
    let (extent, layers) = dimensions(shape, 0);
    let is_cube = shape.layering & CUDA_ARRAY3D_CUBEMAP != 0;
    let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED | Usage::STORAGE;
    vk::ImageCreateInfo::default()
        .flags(if is_cube { Flags::CUBE_COMPATIBLE } else { Flags::empty() })
        .image_type(match shape.extent {
            [_, 0, _] => ImageType::TYPE_1D,
            [_, _, depth] if depth > 0 && shape.layering == 0 => ImageType::TYPE_3D,
            _ => ImageType::TYPE_2D,
        })
        .format(match shape.texel_bytes {
            1 => Format::R8_UINT,
            2 => Format::R16_UINT,
            4 => Format::R32_UINT,
            8 => Format::R32G32_UINT,
            _ => Format::R32G32B32A32_UINT,
        })
        .extent(extent)
        .mip_levels(shape.levels)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .tiling(vk::ImageTiling::OPTIMAL)
        .usage(if is_target { usage | Usage::COLOR_ATTACHMENT } else { usage })
}

impl Image {
    /// `is_target` says that the program's image is a colour attachment.
    pub fn new(
        adapter: &'static Adapter,
        handle: Handle,
        offset: u64,
        shape: Shape,
        is_target: bool,
    ) -> Result<Self> {
        let device = adapter.device()?;
        let mut external =
            vk::ExternalMemoryImageCreateInfo::default().handle_types(handle.vulkan_kind());
        let wanted = description(&shape, is_target).push_next(&mut external);
        // SAFETY: the structures outlive the call.
        let image = unsafe { device.vulkan.create_image(&wanted, None) }.map_err(failed)?;
        let mut new = Self { device, shape, image, staging: Mutex::default(), memory: Vec::new() };
        new.bind(handle, offset)?;
        new.add_staging().map_err(failed)?;
        if !adapter.is_software && !handle.is_dedicated {
            host::log::warning(
                "an imported image's memory is not dedicated, so it does not record the layout; \
                 its pixels are right only if it is a colour image with optimal tiling",
            );
        }
        Ok(new)
    }

    fn bind(&mut self, handle: Handle, offset: u64) -> Result {
        let Self { device, image, .. } = *self;
        // SAFETY: the image is live.
        let needs = || unsafe { device.vulkan.get_image_memory_requirements(image) };
        let kind = device.kind(needs().memory_type_bits, vk::MemoryPropertyFlags::DEVICE_LOCAL);
        let dedicated = if handle.is_dedicated { image } else { vk::Image::null() };
        let Some(memory) = kind.and_then(|kind| handle.import(device, kind, dedicated)) else {
            let feature = "images in memory that this GPU's Vulkan driver does not import";
            return refuse(feature, CUDA_ERROR_NOT_SUPPORTED);
        };
        // Dedicated memory may have given the image another layout, so this asks again.
        let vk::MemoryRequirements { size, alignment, .. } = needs();
        if offset.saturating_add(size) > handle.size || !offset.is_multiple_of(alignment) {
            host::log::error(format_args!(
                "an image of that shape with optimal tiling takes {size} bytes at a multiple of \
                 {alignment}, which the imported memory does not have; its layout is unknown"
            ));
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        // SAFETY: the image fits there.
        unsafe { device.vulkan.bind_image_memory(image, memory.raw, offset) }.map_err(failed)?;
        self.memory.push(memory);
        Ok(())
    }

    fn add_staging(&mut self) -> ash::prelude::VkResult<()> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};
        let (device, vulkan) = (self.device, &self.device.vulkan);
        let (buffer, address) = self.staging.get_mut().unwrap_or_else(PoisonError::into_inner);
        let wanted = vk::BufferCreateInfo::default().size(self.shape.bytes_of(0) as u64);
        let wanted = wanted.usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the structures outlive the calls, and the memory is as the buffer needs it.
        unsafe {
            *buffer = vulkan.create_buffer(&wanted, None)?;
            let needs = vulkan.get_buffer_memory_requirements(*buffer);
            let kind = [Flags::HOST_COHERENT | Flags::HOST_CACHED, Flags::HOST_COHERENT]
                .into_iter()
                .find_map(|flags| device.kind(needs.memory_type_bits, flags))
                .ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
            let wanted = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let raw = vulkan.allocate_memory(&wanted.memory_type_index(kind), None)?;
            let memory = Memory { device, raw };
            vulkan.bind_buffer_memory(*buffer, raw, 0)?;
            *address = memory.map()?;
            self.memory.push(memory);
        }
        Ok(())
    }

    /// Copies a level to or from the staging buffer. The image is taken from the program's queue and
    /// given back, with no change of layout.
    fn copy(&self, level: u32, buffer: vk::Buffer, reads: bool) -> Result {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (Self { image, .. }, vulkan, layout) =
            (self, &self.device.vulkan, vk::ImageLayout::GENERAL);
        let ((extent, layers), colour) =
            (dimensions(&self.shape, level), vk::ImageAspectFlags::COLOR);
        let part = vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(layers);
        let region = vk::BufferImageCopy::default().image_extent(extent);
        let region = [region.image_subresource(part.mip_level(level))];
        let range = vk::ImageSubresourceRange::default().aspect_mask(colour).layer_count(layers);
        let hand_over = |commands, from, to| {
            let all = vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE);
            let all = all.dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
            let owner = vk::ImageMemoryBarrier::default()
                .src_access_mask(all.src_access_mask)
                .dst_access_mask(all.dst_access_mask)
                .old_layout(layout)
                .new_layout(layout)
                .src_queue_family_index(from)
                .dst_queue_family_index(to)
                .image(*image)
                .subresource_range(range.base_mip_level(level).level_count(1));
            let (stages, flags) = (Stage::ALL_COMMANDS | Stage::HOST, Default::default());
            let before = Stage::ALL_COMMANDS;
            // SAFETY: the commands are being recorded.
            unsafe {
                vulkan.cmd_pipeline_barrier(commands, before, stages, flags, &[all], &[], &[owner])
            };
        };
        let record =
            |commands| {
                hand_over(commands, vk::QUEUE_FAMILY_EXTERNAL, 0);
                // SAFETY: the buffer has room for the level.
                unsafe {
                    match reads {
                        true => vulkan
                            .cmd_copy_image_to_buffer(commands, *image, layout, buffer, &region),
                        false => vulkan
                            .cmd_copy_buffer_to_image(commands, buffer, *image, layout, &region),
                    }
                }
                hand_over(commands, 0, vk::QUEUE_FAMILY_EXTERNAL);
            };
        self.device.run(record).map_err(failed)
    }

    fn with_staging(
        &self,
        level: u32,
        size: usize,
        action: impl FnOnce(vk::Buffer, *mut u8) -> Result,
    ) -> Result {
        let suits = level < self.shape.levels && self.shape.bytes_of(level) == size;
        require(suits, CUDA_ERROR_INVALID_VALUE)?;
        let staging = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        action(staging.0, staging.1 as *mut u8)
    }
}

impl Object for Image {
    fn shape(&self) -> Result<Shape> {
        Ok(self.shape)
    }

    fn read(&self, level: c_uint, bytes: &mut [u8]) -> Result {
        self.with_staging(level, bytes.len(), |buffer, mapped| {
            self.copy(level, buffer, true)?;
            // SAFETY: both have room for the level.
            unsafe { mapped.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
            Ok(())
        })
    }

    fn write(&self, level: c_uint, bytes: &[u8]) -> Result {
        self.with_staging(level, bytes.len(), |buffer, mapped| {
            // SAFETY: both have room for the level.
            unsafe { mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.copy(level, buffer, false)
        })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let buffer = self.staging.get_mut().unwrap_or_else(PoisonError::into_inner).0;
        // SAFETY: each is ours or null, and no commands are running that use them.
        unsafe {
            self.device.vulkan.destroy_buffer(buffer, None);
            self.device.vulkan.destroy_image(self.image, None);
        }
    }
}
