//! Words of device memory for the driver's own atomics, which some links do not carry to host memory.
//! They are reused and never freed, so dropping one does not wait for the GPU.

use super::Context;
use crate::r#impl::device::{Device, PerDevice};
use crate::prelude::*;

const SLAB: usize = 4 << 10;

/// The addresses of unused words.
static UNUSED: PerDevice<Mutex<Vec<u64>>> = PerDevice::new();

pub struct Counter {
    pub address: u64,
    device: &'static Device,
}

impl Counter {
    pub fn zeroed(context: &Context) -> Result<Self> {
        let (device, unused) = (context.device, UNUSED.of(context.device));
        let reused = unused.lock().pop();
        let address = reused.map_or_else(
            || {
                let slab = std::mem::ManuallyDrop::new(hip::Memory::device(device.gpu, SLAB)?);
                unused.lock().extend((slab.address..).step_by(8).take(SLAB / 8).skip(1));
                Result::Ok(slab.address)
            },
            Ok,
        )?;
        let counter = Self { address, device };
        counter.zero(context).map(|()| counter)
    }

    pub fn zero(&self, context: &Context) -> Result {
        context.queues.run_now(context, |stream| stream.fill(self.address, 0, 4, 2))
    }
}

/// The GPU must have finished with it.
impl Drop for Counter {
    fn drop(&mut self) {
        UNUSED.of(self.device).lock().push(self.address);
    }
}
