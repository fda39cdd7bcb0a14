//! Loads into scalar registers.

use super::{buffer, poll};
use crate::block::Builder;
use crate::exec::{Translated, Uniform};
use crate::wave::MAX_ACCESS;
use vgpu_isa::{Direction, Generation, ScalarLoad, Scope, sgpr};

pub fn scalar_load(builder: &mut Builder, load: &ScalarLoad) -> Translated {
    let ScalarLoad { access, result, base, offset, policy, .. } = *load;
    if result.numbers().contains(&sgpr::NULL.into()) {
        return Ok(());
    }
    let extra = Uniform::register(load.offset_register);
    let cached = builder.settings.strict && policy.scope < Scope::Device;
    let size = u64::from(access.bytes.min(4));
    // Addresses lose their low bits, and on gfx12 so does each of their terms.
    let aligned = !(size - 1);
    let term = if builder.settings.chip.generation == Generation::Gfx12 { aligned } else { !0 };
    let (unused, signed) =
        (32 - 8 * size as u32, access.direction == (Direction::Load { signed: true }));
    builder.step(move |wave, context| {
        let offset = (offset as u64 & term).wrapping_add(extra.get(wave) & 0xffff_ffff & term);
        let (start, count) = if base.count == 4 {
            let descriptor = buffer::Descriptor::new(wave.sgpr_array(base.first));
            let available = descriptor.bytes().saturating_sub(offset & aligned) / size;
            (descriptor.base, available.min(result.count.into()) as usize)
        } else {
            (wave.sgpr_pair(base.first), result.count.into())
        };
        let (loaded, beyond) = wave.sgprs[result.numbers()].split_at_mut(count);
        beyond.fill(0);
        if count == 0 {
            return Ok(());
        }
        let address = (start & term).wrapping_add(offset) & aligned;
        // A byte or a half comes with the rest of its word, which is in the same page.
        let host = context.host_address(address, size * count as u64, false)? & !3;
        if cached && !context.region(address, false)?.coherent {
            for (word, host) in loaded.iter_mut().zip((host..).step_by(4)) {
                let mut bytes = [0; MAX_ACCESS];
                // SAFETY: the word lies in a region, which is made of whole pages.
                unsafe { context.shared.caches.scalar().read(host, 4, &mut bytes) };
                *word = u128::from_le_bytes(bytes) as u32;
            }
        } else {
            for (index, word) in loaded.iter_mut().enumerate() {
                // SAFETY: the range has been checked, and is aligned.
                *word = unsafe { (host as *const u32).add(index).read_volatile() };
            }
        }
        if unused > 0 {
            let top = loaded[0] >> (address % 4 * 8) << unused;
            loaded[0] = if signed { (top as i32 >> unused) as u32 } else { top >> unused };
        }
        if policy.scope > Scope::ComputeUnit {
            poll(wave, context, address, wave.sgpr(result.first));
        }
        Ok(())
    });
    Ok(())
}
