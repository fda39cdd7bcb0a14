//! Turns a fault that the GPU reports into CUDA's sticky error.

use host::rocm::fault::{Bytes, Handler, Kind, Report};

use super::function::Function;
use crate::r#impl::context::Context;
use crate::r#impl::device::Device;
use crate::prelude::*;

pub const HANDLER: Handler = Handler { report, gives_up, guards_lds };

fn guarded<T: Default>(action: impl FnOnce() -> T) -> T {
    ffi::guard("a kernel's fault", action).map_err(host::log::error).unwrap_or_default()
}

fn is_at(device: &Device, pci_bus: u32) -> bool {
    device.properties.pciBusID as u32 == pci_bus
}

fn contexts_at(pci_bus: u32) -> impl Iterator<Item = Arc<Context>> {
    Context::table().all().filter(move |it| is_at(it.device, pci_bus))
}

fn functions_named(name: &[u8]) -> impl Iterator<Item = Arc<Function>> {
    Function::table().all().filter(move |it| it.interface().name.as_bytes() == name)
}

/// It runs before the kernel counts as finished, so whoever waits for that sees the error.
extern "C" fn report(report: &Report) {
    guarded(|| fail(report))
}

/// A trap ends only its own thread, so others may wait for ever for what that would have written.
extern "C" fn gives_up(pci_bus: u32, kernel: &Bytes) -> bool {
    let is_stuck = |context: &Arc<Context>| {
        context.has_trapped()
            && context.queues.may_have_work()
            && functions_named(kernel.get()).any(|it| it.module.context.shares_with(context))
    };
    guarded(|| {
        let error = contexts_at(pci_bus).filter(is_stuck).find_map(|it| it.collect().err());
        error.inspect(|&error| contexts_at(pci_bus).for_each(|it| it.fail(error))).is_some()
    })
}

extern "C" fn guards_lds(kernel: &Bytes) -> bool {
    guarded(|| functions_named(kernel.get()).next().is_some())
}

fn fail(report: &Report) {
    let stop = jit::Stop { code: report.code.get(), offset: report.offset };
    let functions = functions_named(report.kernel.get());
    let place =
        functions.filter(|it| is_at(it.device(), report.pci_bus)).find_map(|it| it.explain(&stop));
    let description = String::from_utf8_lossy(report.description.get());
    match place {
        Some(place) => host::log::error(format_args!("{description}\n    at {place}")),
        None => host::log::error(description),
    }
    let error = match report.kind {
        Kind::BadAddress => Error::IllegalAddress,
        Kind::MisalignedAddress => Error::MisalignedAddress,
    };
    // As on NVIDIA, the device's other contexts have lost their work too.
    contexts_at(report.pci_bus).for_each(|it| it.fail(error));
}
