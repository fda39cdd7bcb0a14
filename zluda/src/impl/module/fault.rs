//! Turns a fault that the GPU reports into CUDA's sticky error.

use host::rocm::fault::{Kind, Report};

use super::function::Function;
use crate::r#impl::context::Context;
use crate::r#impl::device::Device;
use crate::prelude::*;

/// It runs before the kernel counts as finished, so whoever waits for that sees the error.
pub extern "C" fn handle(report: &Report) {
    ffi::guard("a kernel's fault", || fail(report)).unwrap_or_else(host::log::error);
}

fn fail(report: &Report) {
    let is_faulty = |device: &Device| device.properties.pciBusID as u32 == report.pci_bus;
    let stop = jit::Stop { code: report.code.get(), offset: report.offset };
    let is_named = |it: &Arc<Function>| it.interface().name.as_bytes() == report.kernel.get();
    let functions = Function::table().all().filter(is_named);
    let place = functions.filter(|it| is_faulty(it.device())).find_map(|it| it.explain(&stop));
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
    Context::table().all().filter(|it| is_faulty(it.device)).for_each(|it| it.fail(error));
}
