//! Whether a launch has textures that the hardware cannot sample, or whose arrays are mirrors.

use ptx::interface::{Abi, Hidden, Needs, TextureSource};

use super::{Parameters, Shape, dispatch};
use crate::r#impl::array::mirror;
use crate::r#impl::command::{CommandQueue, Scope};
use crate::r#impl::module::function::Function;
use crate::r#impl::texture;
use crate::r#impl::texture::mirrored::{self, Mirrored};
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
    let is_in_code = |it: Option<u64>| it.is_none_or(texture::is_sampled_in_code);
    let is_needed = objects(function, abi, parameters)?.into_iter().any(is_in_code);
    Ok(if is_needed { needs } else { Needs::default() })
}

/// The textures that a launch samples, with `None` for those that it finds in memory.
fn objects(function: &Function, abi: &Abi, parameters: &Parameters) -> Result<Vec<Option<u64>>> {
    let mut block = vec![0; function.parameter_bytes];
    parameters.gather(function, &mut block)?;
    let object = |source: &TextureSource| match *source {
        TextureSource::Parameter { offset } => {
            let bytes = block.get(offset as usize..).and_then(<[u8]>::first_chunk);
            Ok(bytes.copied().map(u64::from_le_bytes))
        }
        TextureSource::Reference(id) => function.module.reference_object(id).map(Some),
        TextureSource::Unknown => Ok(None),
    };
    abi.textures.iter().map(object).collect()
}

fn launches_others(abi: &Abi) -> bool {
    abi.hidden.contains(&Hidden::KernelSender)
}

#[inline(always)]
pub fn may_use_mirrors(abi: &Abi) -> bool {
    mirrored::exist() && (abi.uses_surfaces || !abi.textures.is_empty() || launches_others(abi))
}

/// Queues a kernel with the copies that keep its mirrors current.
#[cold]
pub fn dispatch_with_mirrors(
    function: &Function,
    abi: &Abi,
    shape: Shape,
    parameters: &Parameters,
    stream: &CommandQueue,
) -> Result {
    let sampled = objects(function, abi, parameters)?;
    let is_used = |it: &Mirrored| match it.is_surface {
        _ if !it.arrays[0].context.shares_with(&stream.context) => false,
        _ if launches_others(abi) => true,
        true => abi.uses_surfaces,
        false => sampled.contains(&None) || sampled.contains(&Some(it.object)),
    };
    let used = Vec::from_iter(mirrored::all().into_iter().filter(is_used));
    let arrays = |only_surfaces: bool| {
        let chosen = used.iter().filter(|it| it.is_surface || !only_surfaces);
        let mut arrays = Vec::from_iter(chosen.flat_map(|it| it.arrays.clone()));
        arrays.sort_by_key(Arc::as_ptr);
        arrays.dedup_by_key(|it| Arc::as_ptr(it));
        arrays
    };
    let scope = Scope { has_current_mirrors: true, ..stream.scope };
    mirror::around(stream, arrays(false), arrays(true), || {
        dispatch(function, shape, parameters, &CommandQueue { scope, ..stream.clone() })
    })
}
