//! Naming the libraries that a program asks for in vain. Many programs go on without a word.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use host::catalog::{ABSENT, Absent, NVRTC, NVRTC_CURE};

/// The first name by which NVRTC was asked for, and the process that asked.
static NVRTC_REQUEST: OnceLock<(String, u32)> = OnceLock::new();
static HAS_NVRTC: AtomicBool = AtomicBool::new(false);

/// nvJPEG looks for NVDEC whenever it starts, and uses it only if the program asks for that.
const ONLY_LOOKS: &str = "/libnvjpeg";

/// `asker` is the path of the library that wants the file.
pub fn note_request(file: &str, asker: &str) {
    if file.starts_with(NVRTC) {
        NVRTC_REQUEST.get_or_init(|| (file.to_owned(), std::process::id()));
    } else if let Some(Absent { name, purpose, .. }) =
        ABSENT.iter().find(|row| file.starts_with(row.files[0]))
        && !asker.contains(ONLY_LOOKS)
    {
        host::log::warning(format_args!(
            "not supported: {name} ({file}), so the program must do its {purpose} another way"
        ));
    }
}

pub fn note_load(file: &str) {
    HAS_NVRTC.fetch_or(file.starts_with(NVRTC), Relaxed);
}

/// Programs try several names and folders for NVRTC, so only the end shows that none had it.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn report() {
        if let Some((file, process)) = NVRTC_REQUEST.get()
            && *process == std::process::id()
            && !HAS_NVRTC.load(Relaxed)
        {
            host::log::warning(format_args!(
                "the program did not find NVRTC ({file}), NVIDIA's run-time compiler. {NVRTC_CURE}"
            ));
        }
    }
    report
};
