//! What the driver says of its devices.
//!
//! Another process asks it. Programs use NVML so as not to start CUDA before they fork, and NVML
//! shows the devices that `CUDA_VISIBLE_DEVICES` hides.

use std::io;

use cuda_base::loader::{Cuda, get};
use cuda_types::*;
use host::process::SpawnRequest;

use crate::facts::{Facts, Machine};

fn uuid_of(cuda: &Cuda, device: CUdevice) -> cuda_base::loader::Result<[u8; 16]> {
    // SAFETY: the result has room.
    Ok(unsafe { get(|out| cuda.cuDeviceGetUuid_v2(out, device)) }?.bytes.map(|byte| byte as u8))
}

/// Starts the driver in this process.
pub fn measure() -> library_common::Result<Machine> {
    let cuda = library_common::started()?;
    // SAFETY: the results have room.
    let (count, cuda_version) = unsafe {
        (get(|out| cuda.cuDeviceGetCount(out))?, get(|out| cuda.cuDriverGetVersion(out))?)
    };
    let facts = |device| {
        let number = |attribute| cuda.attribute(device, attribute).map(|value| value as u32);
        // SAFETY: the result has room.
        let reaches =
            |peer| unsafe { get(|out| cuda.cuDeviceCanAccessPeer(out, device, peer)) } == Ok(1);
        library_common::Result::Ok(Facts {
            index: device as u32,
            name: cuda.device_name(device)?,
            uuid: uuid_of(cuda, device)?,
            pci: [
                number(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                number(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                number(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            ],
            capability: [
                cuda.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                cuda.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ],
            // SAFETY: the result has room.
            memory: unsafe { get(|out| cuda.cuDeviceTotalMem_v2(out, device)) }? as u64,
            bus_width: number(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            top_clocks: [
                number(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
                number(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000,
            ],
            reaches: (0..count).map(reaches).collect(),
        })
    };
    Ok(Machine { cuda_version, devices: (0..count).map(facts).collect::<Result<_, _>>()? })
}

/// The error is a message for the user.
pub fn ask() -> Result<Machine, String> {
    let name = format!("zluda-devices{}", std::env::consts::EXE_SUFFIX);
    let probe = SpawnRequest {
        program: host::paths::companion(&name).ok_or(format!("{name} is not beside NVML"))?,
        variables: vec![("CUDA_VISIBLE_DEVICES", None), ("LD_PRELOAD", None), ("LD_AUDIT", None)],
        ..Default::default()
    };
    let (answer, complaints) =
        output(probe).map_err(|error| format!("NVML found no GPU: {name}: {error}"))?;
    let mut machine: Machine = serde_json::from_str(&answer)
        .map_err(|_| format!("NVML found no GPU:\n{}", complaints.trim_end()))?;
    // The other process has the user's setting, which comes first, but not this program's profile.
    let is_set = host::settings::setting("ZLUDA_COMPUTE_CAPABILITY").is_some();
    if let Some(capability) = host::app_profiles::needs().capability.filter(|_| !is_set) {
        for device in &mut machine.devices {
            device.capability = [capability / 10, capability % 10].map(|part| part as i32);
        }
    }
    Ok(machine)
}

/// What a command writes to stdout and stderr. It is an error only to fail and say nothing.
fn output(command: SpawnRequest) -> io::Result<(String, String)> {
    let ((out, to_out), (err, to_err)) = (io::pipe()?, io::pipe()?);
    let readers = [out, err].map(|pipe| std::thread::spawn(|| io::read_to_string(pipe)));
    let ran =
        SpawnRequest { stdout: Some(to_out.into()), stderr: Some(to_err.into()), ..command }.run();
    let [out, err] = readers.map(|reader| reader.join().expect("reading does not panic"));
    let (out, err) = (out?, err?);
    if err.is_empty() {
        ran?;
    }
    Ok((out, err))
}

/// The memory that this process uses, if it has started the driver and this thread is on the device.
pub fn own_memory(device: &Facts) -> Option<u64> {
    let cuda = library_common::os::is_loaded(library_common::os::DRIVER)
        .then(library_common::cuda)?
        .ok()?;
    // SAFETY: the results have room.
    let (current, free) = unsafe {
        (get(|out| cuda.cuCtxGetDevice(out)), get(|out| cuda.cuMemGetInfo_v2(out, &mut 0)))
    };
    (uuid_of(cuda, current.ok()?) == Ok(device.uuid))
        .then_some(device.memory.saturating_sub(free.ok()? as u64))
}
