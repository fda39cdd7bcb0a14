//! Arrays that stand for an image which is kept elsewhere, and can change at any time.
//!
//! Nothing tells us when the image's owner has drawn, since a program may order the two with a fence on
//! the host. So each command that may use such an array is preceded by a *pull* from the image, and
//! followed by a *push* if it may have stored. Either compares its source with what was last copied,
//! and does nothing if that is unchanged. So we never write an image that only its owner is using.

use super::Array;
use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::pinned::Pinned;
use crate::prelude::*;

pub struct Mirror {
    image: Arc<dyn graphics_apis::Object>,
    level: c_uint,
    /// What was last copied. It is held during a copy, which whoever else takes it must wait for anyway.
    last: parking_lot::Mutex<Vec<u8>>,
}

impl Mirror {
    pub fn attach(array: &Array, image: Arc<dyn graphics_apis::Object>, level: c_uint) {
        array.mirror.get_or_init(|| Self { image, level, last: Default::default() });
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// Texels on their way between an array and the host, with no gaps between them.
pub struct Texels {
    pinned: Pinned,
    extent: [usize; 3],
}

impl Texels {
    /// The width counts bytes.
    pub fn new(gpu: hip::Gpu, extent: [usize; 3]) -> Result<Self> {
        Ok(Self { pinned: Pinned::new(gpu, extent.iter().product())?, extent })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let size = self.extent.iter().product();
        // SAFETY: the memory is ours, and has room.
        unsafe { std::slice::from_raw_parts_mut(self.pinned.address as *mut u8, size) }
    }

    /// Queues a copy, which must end before this is used again or dropped.
    pub fn copy(&self, queue: &hip::Stream, device: hip::Corner, direction: Direction) -> Result {
        let [pitch, rows, _] = self.extent;
        let host = hip::Corner::Linear { address: self.pinned.address, pitch, rows };
        let (to, from) =
            if direction == Direction::ToHost { (host, device) } else { (device, host) };
        // SAFETY: the callers give a box of this extent on the device.
        unsafe {
            match (to, from, self.extent) {
                (
                    hip::Corner::Linear { address: to, .. },
                    hip::Corner::Linear { address: from, .. },
                    [size, 1, 1],
                ) => queue.copy(to, from, size),
                _ => queue.copy_box(to, from, self.extent),
            }
        }
    }
}

fn update(array: &Array, stream: &CommandQueue, direction: Direction) -> Result {
    let Some(Mirror { image, level, last }) = array.mirror.get() else { return Ok(()) };
    let mut texels = Texels::new(array.context.device.gpu, array.whole_box())?;
    let copy = |texels: &Texels| {
        stream.enqueue(|queue| texels.copy(queue, array.hip.corner([0; 3]), direction))?;
        stream.settle()
    };
    let mut last = last.lock();
    match direction {
        Direction::ToDevice => image.read(*level, texels.bytes())?,
        Direction::ToHost => copy(&texels)?,
    }
    if *last == *texels.bytes() {
        return Ok(());
    }
    texels.bytes().clone_into(&mut last);
    match direction {
        Direction::ToDevice => copy(&texels),
        Direction::ToHost => Ok(image.write(*level, &last)?),
    }
}

/// Queues a command between the pulls of the arrays that it uses and the pushes of those that it changes.
pub fn around(
    stream: &CommandQueue,
    used: Vec<Arc<Array>>,
    changed: Vec<Arc<Array>>,
    command: impl FnOnce() -> Result,
) -> Result {
    let update_all = |arrays: Vec<Arc<Array>>, direction| match arrays.is_empty() {
        true => Ok(()),
        false => {
            stream.defer(move |side| arrays.iter().try_for_each(|it| update(it, side, direction)))
        }
    };
    update_all(used, Direction::ToDevice)?;
    command()?;
    update_all(changed, Direction::ToHost)
}
