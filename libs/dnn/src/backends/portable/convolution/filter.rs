//! Copying a filter so that its channels are neighbours. A product reads them together, for one tap
//! after another, and would otherwise use a small part of each cache line that it fetches.

use kernel_builder::{Divisor, Grid, Vector, for_each, kernel};
use library_common::{Lease, Queue, Result};

use crate::problem::{Data, Tensor};

/// The most taps that one thread moves.
const TOGETHER: i64 = 9;

/// None if the filter is better left as it is, or there is no memory for the copy.
pub fn with_channels_last(queue: &Queue, filter: &Data) -> Result<Option<(Data, Lease)>> {
    let Data { tensor, address } = filter;
    let (ty, elements) = (tensor.ty, tensor.elements());
    if !tensor.is_packed(false) || tensor.is_packed(true) || elements >= 1 << 29 {
        return Ok(None);
    }
    let Some(lease) = queue.lease(elements as usize * ty.bytes())? else { return Ok(None) };
    let taps: i64 = tensor.sizes[2..].iter().product();
    let together = (1..=TOGETHER).rfind(|count| taps % count == 0).unwrap_or(1);
    let [from, to] = [*address, lease.address].map(|address| Vector::dense(ty, address));
    let (channels, parts) = (Divisor(tensor.sizes[1]), Divisor(taps / together));
    let (grid, count) = (Grid::over(elements / together), (elements / together) as i32);
    let together = together as usize;
    kernel!("copy_filter", queue.stream, grid, |together, count, channels, parts, from, to| {
        for_each(count, |index| {
            let (rest, channel) = channels.divide(index);
            let (output, part) = parts.divide(rest);
            let from =
                from.at(((output * channels.value + channel) * parts.value + part) * together);
            let values: Vec<_> = (0..together).map(|tap| from.get_stored(tap)).collect();
            for (tap, value) in values.into_iter().enumerate() {
                to.set((rest * together + tap) * channels.value + channel, value);
            }
        });
    })?;
    let tensor = Tensor::packed(ty, tensor.sizes.clone(), true)?;
    Ok(Some((Data { tensor, address: lease.address }, lease)))
}
