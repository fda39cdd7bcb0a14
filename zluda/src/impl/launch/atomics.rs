//! Whether a launch gives its kernel's atomics memory that is not the device's own.

use crate::r#impl::device::Device;
use crate::r#impl::memory;

/// A parameter nearer to zero than this is null or an offset.
const LEAST_ADDRESS: u64 = 1 << 32;

/// `offsets` are those of the parameters that the atomics' addresses are based on.
#[inline]
pub fn may_cross_pcie(device: &Device, offsets: &[u16], parameters: &[u8]) -> bool {
    let is_local = |address: u64| {
        (address as i64).unsigned_abs() < LEAST_ADDRESS
            || memory::find(address).is_some_and(|(it, _)| it.is_in_memory_of(device))
    };
    let value = |offset: u16| parameters.get(offset.into()..)?.first_chunk().copied();
    !offsets.iter().all(|&offset| value(offset).map(u64::from_le_bytes).is_some_and(is_local))
}
