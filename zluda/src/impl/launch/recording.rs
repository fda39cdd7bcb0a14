//! A graph's launch, worked out ahead of time.

use ptx::interface::Hidden;

use super::{KernelNode, Parameters, fill_hidden, textures, with_arguments};
use crate::r#impl::command::Scope;
use crate::r#impl::module::function::Code;
use crate::prelude::*;

/// What could make the same launch need another variant or other arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Nothing,
    /// The table of allocations, which says where its atomics go.
    Allocations,
    /// Textures, references or the stack limit.
    Settings,
}

pub struct Recording<'a> {
    pub code: &'a Code,
    pub dispatch: hip::Dispatch<'a>,
}

impl Recording<'_> {
    pub fn basis(&self) -> Basis {
        let (abi, variant) = (&self.code.abi, self.code.variant);
        let has_references = abi.hidden.iter().any(|it| matches!(it, Hidden::Reference(_)));
        if has_references || !abi.textures.is_empty() || abi.uses_surfaces || abi.uses_stack {
            Basis::Settings
        } else if variant.has_host_atomics || !abi.atomic_parameters.is_empty() {
            Basis::Allocations
        } else {
            Basis::Nothing
        }
    }
}

impl KernelNode {
    /// Gives `None` unless the launch is one dispatch, which is the same in any stream.
    pub fn record(&self) -> Option<Recording<'_>> {
        let (function, shape) = (&*self.function, self.shape);
        let parameters = Parameters::block(&self.parameters);
        let is_scoped = |hidden: &Hidden| {
            matches!(hidden, Hidden::KernelSender | Hidden::GraphSender | Hidden::CurrentGraph)
        };
        let context = &function.module.context;
        let recording = with_arguments(function, shape, &parameters, context, |code, arguments| {
            // HIP would fix the size of the stack in the packet.
            ensure(!shape.cooperative && !code.variant.sliced_grid && !code.abi.recurses)?;
            ensure(
                !code.abi.hidden.iter().any(is_scoped) && !textures::may_use_mirrors(&code.abi),
            )?;
            fill_hidden(arguments, function, code, shape, &Scope::default(), 0, 0)?;
            let dispatch = hip::Dispatch {
                kernel: &code.kernel,
                grid: shape.grid,
                block: code.workgroup(shape.block),
                shared_bytes: code.dynamic_lds_bytes(shape.shared_bytes),
                arguments: arguments.to_vec(),
            };
            Ok(Recording { code, dispatch })
        });
        recording.ok()
    }
}
