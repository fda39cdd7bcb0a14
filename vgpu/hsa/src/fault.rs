//! What becomes of a kernel that stops.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use host::rocm::fault::{Bytes, Handler, Kind, Report};
use parking_lot::Mutex;
use vgpu_core::memory::Location;
use vgpu_core::{Cause, Fault, Launch, Violation};

use crate::agent::{Agent, pci_bus};
use crate::api::{Error, Status, apply, export, fatal};

static HANDLER: OnceLock<Handler> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn zluda_vgpu_set_fault_handler(handler: Handler) {
    HANDLER.get_or_init(|| handler);
}

pub fn handler_gives_up(launch: &Launch) -> bool {
    let name = Bytes::new(launch.kernel.name.as_bytes());
    HANDLER.get().is_some_and(|handler| (handler.gives_up)(pci_bus(launch.device), &name))
}

pub fn guards_lds(launch: &Launch) -> bool {
    /// A kernel that is not guarded may go on to ask in every lane.
    static UNGUARDED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let name = &launch.kernel.name;
    let Some(handler) = HANDLER.get().filter(|_| !UNGUARDED.lock().contains(name)) else {
        return false;
    };
    let is_guarded = (handler.guards_lds)(&Bytes::new(name.as_bytes()));
    if !is_guarded {
        UNGUARDED.lock().insert(name.clone());
    }
    is_guarded
}

/// `hsa_amd_event_t` for a memory fault, the only event that the virtual GPU has.
#[repr(C)]
struct Event {
    kind: u32,
    agent: Agent,
    address: u64,
    reasons: u32,
}

type Listener = extern "C" fn(&Event, usize) -> Status;

static LISTENERS: Mutex<Vec<(Listener, usize)>> = Mutex::new(Vec::new());

#[apply(export)]
fn hsa_amd_register_system_event_handler(listener: Option<Listener>, data: usize) -> Status {
    LISTENERS.lock().push((listener.ok_or(Error::INVALID_ARGUMENT)?, data));
    Ok(())
}

/// As in ROCr, the process ends unless the fault is a page fault that some listener accepts.
fn tell_listeners(launch: &Launch, fault: &Fault) {
    const MEMORY_FAULT: u32 = 0;
    const PAGE_NOT_PRESENT: u32 = 1;
    const READ_ONLY: u32 = 2;
    let (address, reasons) = match fault.cause {
        Cause::Unmapped(address) => (address, PAGE_NOT_PRESENT),
        Cause::ReadOnly(address) => (address, READ_ONLY),
        _ => fatal(fault),
    };
    host::log::error(fault);
    let agent = Agent::at(Location::Device(launch.device));
    let (event, listeners) =
        (Event { kind: MEMORY_FAULT, agent, address, reasons }, LISTENERS.lock().clone());
    if listeners.into_iter().filter(|(listener, data)| listener(&event, *data).is_ok()).count() == 0
    {
        fatal(fault);
    }
}

/// Returns only if the fault is one that a program can cause, and a handler has taken it. Any other
/// is a mistake in a compiler or in the virtual GPU.
pub fn report(launch: &Launch, fault: &Fault) {
    let kind = match fault.cause {
        Cause::Unmapped(_)
        | Cause::ReadOnly(_)
        | Cause::ScratchRange { .. }
        | Cause::StrayLds(_)
        | Cause::Strict(Violation::LdsRange { .. }) => Kind::BadAddress,
        Cause::MisalignedAtomic => Kind::MisalignedAddress,
        _ => fatal(fault),
    };
    let Some(handler) = HANDLER.get() else { return tell_listeners(launch, fault) };
    let (start, code) = launch.kernel.machine_code();
    (handler.report)(&Report {
        kind,
        pci_bus: pci_bus(launch.device),
        kernel: Bytes::new(fault.kernel.as_bytes()),
        description: Bytes::new(fault.to_string().as_bytes()),
        code: Bytes::new(&code),
        offset: fault.address.wrapping_sub(start),
    });
}
