//! What is known of the undocumented tables behind `cuGetExportTable`. The names are ours.

use std::ffi::{c_char, c_int, c_void};

use cuda_types::{CUresult, CUstream};
use hmac::{Mac, SimpleHmac};

macro_rules! tables {
    ($($name:ident = $id:literal,)*) => {
        $(pub const $name: u128 = $id;)*

        /// Each table's UUID, read as a big-endian number, and its name.
        pub const TABLES: &[(u128, &str)] = &[$(($name, stringify!($name))),*];
    };
}

tables! {
    RUNTIME = 0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9,
    HOOKS = 0xa094798c_2e74_2e74_93f2_0800200c0a66,
    THREAD = 0x42d85a81_23f6_cb47_8298_f6e78a3aecdc,
    STORAGE = 0xc693336e_1121_df11_a8c3_68f355d89593,
    HANDSHAKE = 0xd4082055_bde6_704b_8d34_ba123c66e1f2,
    CONTEXT_CHECK = 0x263e8860_7cd2_6143_92f6_bbd5006dfa7e,
    EXTRA = 0x21318c60_9714_3248_8ca6_41ff7324c8f2,
    COMPILER = 0xda9151d3_3ae6_cc41_a5c0_4f26d533e328,
    HYBRID = 0xdd9e98a4_f410_4844_99b0_e2aeb7b432b5,
    PROBE = 0xf8cff951_2146_8b4e_b9e2_fb469e7c0dd9,
    // Ours, for our libraries.
    LIBRARIES = 0x7a6c7564_6120_6c69_6272_617269657331,
    PROFILER = 0x7a6c7564_6120_7072_6f66_696c65722031,
}

/// Of NVIDIA's libraries, only cuFFT asks for this table, so its ID marks a file that holds cuFFT.
/// The table would not help: cuFFT goes on to give the driver only machine code.
pub const FFT: u128 = 0x6e163fbe_b958_444d_835c_e182aff1991e;
pub const FFT_CURE: &str = "NVIDIA's own cuFFT has no PTX. Link with its shared library (-lcufft), \
                            which `zluda --` replaces";

/// Queues a library's commands in `stream`, which is a stream of the runtime beneath the driver.
/// That stream's GPU is the thread's current one.
pub type RunTask = unsafe extern "C" fn(data: *mut c_void, stream: *mut c_void) -> CUresult;

/// Frees a task's data, once the driver will not run the task again.
pub type ReleaseTask = unsafe extern "C" fn(data: *mut c_void);

/// A GPU's target ID, such as `gfx1100`, padded with NULs.
pub type TargetId = [c_char; 64];

/// The table [`LIBRARIES`], through which our libraries put ROCm's to work in a program's stream.
/// Fields are only ever added at its end.
#[repr(C)]
pub struct LibraryTable {
    /// The table's size in bytes, in the driver that provides it.
    pub size: usize,
    /// Runs a task now or, if the stream is capturing, at each launch of the graph, on any thread.
    /// The driver takes `data` over, whatever it returns.
    pub enqueue:
        unsafe extern "C" fn(CUstream, RunTask, ReleaseTask, data: *mut c_void) -> CUresult,
    /// Makes the current context's GPU the current one of the runtime beneath, and names it.
    pub select: unsafe extern "C" fn(*mut TargetId) -> CUresult,
    /// Says whether PTX's `wmma` runs on matrix units on the current context's GPU.
    pub has_matrix_unit: unsafe extern "C" fn(*mut bool) -> CUresult,
}

/// What cudart expects the handshake to sign, in order.
pub struct Challenge {
    /// The driver's version, the selector, the process and the thread.
    pub numbers: [u32; 4],
    /// The runtime table, the handshake table, the handshake function and the time.
    pub addresses: [u64; 4],
    /// Each device's UUID and PCI address.
    pub devices: Vec<([u8; 16], [c_int; 3])>,
}

impl Challenge {
    pub fn answer(&self) -> [u8; 16] {
        match self.numbers[1] % 10 {
            0 => 0x5c67cb031c184133e8d14c1faa83d38e_u128.to_be_bytes(),
            1 => 0x5c67cb031c184118e8d14c1faa83d38e_u128.to_be_bytes(),
            _ => self.signature(),
        }
    }

    fn signature(&self) -> [u8; 16] {
        const KEY: u128 = 0x146addae53a9a752aa0841360bf55a9f;
        let mut mac = SimpleHmac::<md2::Md2>::new(&KEY.to_be_bytes().into());
        mac.update(self.numbers.map(u32::to_le_bytes).as_flattened());
        mac.update(self.addresses.map(u64::to_le_bytes).as_flattened());
        for (uuid, pci_address) in &self.devices {
            mac.update(uuid);
            mac.update(pci_address.map(c_int::to_le_bytes).as_flattened());
        }
        mac.finalize().into_bytes().into()
    }
}

#[cfg(test)]
mod tests {
    /// cudart 13.5 accepted this answer.
    #[test]
    fn the_handshake_covers_every_device() {
        let uuid = |first: u8| std::array::from_fn(|index| first + index as u8);
        let challenge = super::Challenge {
            numbers: [13000, 13052, 24210, 0x94ad0000],
            addresses: [0x7f0894a690d8, 0x7f0894a69958, 0x7f0894a4aba0, 1798188371],
            devices: vec![(uuid(0x10), [0, 3, 0]), (uuid(0x20), [2, 4, 1])],
        };
        assert_eq!(challenge.answer(), 0x627bca22ab330b88e62354511a49d08e_u128.to_be_bytes());
    }
}
