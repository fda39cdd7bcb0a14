//! What becomes of a kernel that stops.

use std::sync::OnceLock;

use host::rocm::fault::{Bytes, Handler, Kind, Report};
use vgpu_core::{Cause, Fault, Launch, Violation};

use crate::agent::pci_bus;
use crate::api::fatal;

static HANDLER: OnceLock<Handler> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn zluda_vgpu_set_fault_handler(handler: Handler) {
    HANDLER.get_or_init(|| handler);
}

/// Returns only if the fault is one that a program can cause, and a handler has taken it. Any other
/// is a mistake in a compiler or in the virtual GPU.
pub fn report(launch: &Launch, fault: &Fault) {
    let kind = match fault.cause {
        Cause::Unmapped(_)
        | Cause::ReadOnly(_)
        | Cause::ScratchRange { .. }
        | Cause::Strict(Violation::LdsRange { .. }) => Kind::BadAddress,
        Cause::MisalignedAtomic => Kind::MisalignedAddress,
        _ => fatal(fault),
    };
    let Some(handler) = HANDLER.get() else { fatal(fault) };
    let (start, code) = launch.kernel.machine_code();
    handler(&Report {
        kind,
        pci_bus: pci_bus(launch.device),
        kernel: Bytes::new(fault.kernel.as_bytes()),
        description: Bytes::new(fault.to_string().as_bytes()),
        code: Bytes::new(&code),
        offset: fault.address.wrapping_sub(start),
    });
}
