//! Whether a launch has textures that the hardware cannot sample.

use ptx::interface::{Abi, Hidden, Needs, TextureSource};

use super::Parameters;
use crate::r#impl::module::function::Function;
use crate::r#impl::texture;
use crate::prelude::*;

/// What the kernel must be able to do in code. A texture that it finds in memory could be any.
pub fn needs(function: &Function, abi: &Abi, parameters: &Parameters) -> Result<Needs> {
    // A reference's texture is made on first use, and counts only from then on.
    for hidden in &abi.hidden {
        if let &Hidden::Reference(id) = hidden {
            function.module.reference_object(id)?;
        }
    }
    let needs = texture::needs_so_far(function.device());
    if needs.is_empty() {
        return Ok(needs);
    }
    let mut block = vec![0; function.parameter_bytes];
    parameters.gather(function, &mut block)?;
    for source in &abi.textures {
        let object = match *source {
            TextureSource::Parameter { offset } => {
                let bytes = block.get(offset as usize..).and_then(<[u8]>::first_chunk);
                bytes.copied().map(u64::from_le_bytes)
            }
            TextureSource::Reference(id) => Some(function.module.reference_object(id)?),
            TextureSource::Unknown => None,
        };
        if object.is_none_or(texture::is_sampled_in_code) {
            return Ok(needs);
        }
    }
    Ok(Needs::default())
}
