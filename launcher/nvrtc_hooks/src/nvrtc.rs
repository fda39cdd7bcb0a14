//! NVRTC stops at PTX, which also saves the time of NVIDIA's assembler.
//!
//! Each hook's arguments are valid as nvrtc.h says, and are passed on or used as it says.

use std::ffi::CString;

use ptx::Source;

use crate::{Arguments, Original, Result, image, options, pointers, store};

const ARCHITECTURE: [&str; 2] = ["-arch", "--gpu-architecture"];

/// `-arch=sm_86` becomes `-arch=compute_86`, whether it is one word or two.
fn make_virtual(options: &mut [CString]) {
    let mut follows_name = false;
    for option in options {
        let text = option.to_string_lossy().into_owned();
        if follows_name || ARCHITECTURE.iter().any(|name| text.starts_with(name)) {
            *option = CString::new(text.replacen("sm_", "compute_", 1)).unwrap_or_default();
        }
        follows_name = ARCHITECTURE.contains(&&*text);
    }
}

pub unsafe fn compile(nvrtc: &Original, [program, count, list, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe {
        let mut options = options(count, list)?;
        make_virtual(&mut options);
        let list = pointers(&options);
        nvrtc.call("nvrtcCompileProgram", &[program, list.len(), list.as_ptr().addr()])
    }
}

/// Empty where NVRTC's cubin is, for want of PTX: after a failure, or with `-dlto`.
unsafe fn stand_in(nvrtc: &Original, program: usize) -> Result<Vec<u8>> {
    // SAFETY: see the top of the file.
    let text = unsafe { nvrtc.text("nvrtcGetPTX", program) }?;
    Ok(if text.is_empty() { Vec::new() } else { image(&[Source { name: "nvrtc".into(), text }]) })
}

pub unsafe fn cubin_size(nvrtc: &Original, [program, out, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe { store(out, &stand_in(nvrtc, program)?.len().to_ne_bytes()) }
}

pub unsafe fn cubin(nvrtc: &Original, [program, out, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe { store(out, &stand_in(nvrtc, program)?) }
}
