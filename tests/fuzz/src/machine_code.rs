//! The virtual GPU's loader and decoder.

use std::sync::LazyLock;

use comgr::{Comgr, Job};
use vgpu_core::{CodeObject, Gpu, Settings};
use vgpu_isa::Generation;

/// It has a kernel, a relocation, and a variable such as overrides have.
const KERNEL: &str = r#"target triple = "amdgcn-amd-amdhsa"
@__zluda_address_of_total = protected addrspace(1) externally_initialized global i64 1
@pointer = protected addrspace(1) global ptr addrspace(1) @__zluda_address_of_total
@shared = internal addrspace(3) global [64 x float] undef
define protected amdgpu_kernel void @k(ptr addrspace(1) %out, ptr %flat, i32 %index) {
  %place = getelementptr float, ptr addrspace(3) @shared, i32 %index
  %old = atomicrmw fadd ptr addrspace(3) %place, float 1.0 monotonic
  %other = load float, ptr %flat
  %ratio = fdiv float %old, %other
  store float %ratio, ptr addrspace(1) %out
  ret void
}"#;

/// The bytes are read both as a code object and as instructions.
pub fn read(bytes: &[u8]) -> bool {
    /// A whole file's worth would take all the time.
    const WORDS: usize = 16;
    static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new(Settings::default()));
    let words = bytes.as_chunks().0.iter().rev().take(WORDS).map(|&it| u32::from_le_bytes(it));
    let words: Vec<_> = words.collect();
    for (start, generation) in (0..words.len()).flat_map(|at| Generation::ALL.map(|it| (at, it))) {
        if let Ok((instruction, length)) = vgpu_isa::decode(&words[start..], generation) {
            assert!(length <= vgpu_isa::MAX_WORDS && !instruction.to_string().is_empty());
            let again = vgpu_isa::decode(&words[start..][..length], generation).unwrap();
            assert_eq!(again.0.to_string(), instruction.to_string());
        }
    }
    CodeObject::load(&GPU, 0, bytes, |_| Some(0)).is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let comgr = Comgr::load(&host::rocm::Rocm::find().unwrap().comgr).unwrap();
    let layout = comgr.data_layout("gfx1100").unwrap();
    let text = format!("target datalayout = \"{layout}\"\n{KERNEL}");
    vec![comgr.compile_ir(&text, &Job::new("gfx1100")).unwrap()]
}
