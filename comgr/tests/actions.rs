//! Each action, on the installed comgr.

use comgr::{Comgr, Hiprtc, Job};
use host::rocm::Rocm;

const TARGET: &str = "gfx1100";

fn comgr() -> Comgr {
    Comgr::load(&Rocm::find().unwrap().comgr).unwrap()
}

fn kernel(comgr: &Comgr, body: &str) -> String {
    format!(
        "target datalayout = \"{}\"\ntarget triple = \"amdgcn-amd-amdhsa\"\n\
         declare float @__ocml_sin_f32(float)\n\
         define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {{\n{body}\n\
         store float %y, ptr addrspace(1) %out\nret void\n}}\n",
        comgr.data_layout(TARGET).unwrap()
    )
}

fn listing(comgr: &Comgr, elf: &[u8]) -> String {
    let functions = comgr.disassemble(elf, TARGET).unwrap();
    let kernel = functions.into_iter().find(|function| function.name == "k").unwrap();
    kernel.instructions.into_iter().map(|instruction| instruction.text + "\n").collect()
}

/// comgr does not promise to read text where it asks for bitcode; everything rests on it.
#[test]
fn llvm_text_compiles() {
    let comgr = comgr();
    let elf =
        comgr.compile_ir(&kernel(&comgr, "%y = fmul float %x, %x"), &Job::new(TARGET)).unwrap();
    let listing = listing(&comgr, &elf);
    assert!(listing.contains("v_mul_f32") && listing.ends_with("s_endpgm\n"), "{listing}");
}

#[test]
fn bad_input_is_an_error_with_a_log() {
    let comgr = comgr();
    for (body, target, complaint) in [
        ("%y = fmul float %x", TARGET, "expected ','"),
        ("%y = fmul float %z, %x\n%z = fmul float %x, %x", TARGET, "does not dominate"),
        ("%y = fmul float %x, %x", "gfx9999", "does not know the GPU gfx9999"),
    ] {
        let error = comgr.compile_ir(&kernel(&comgr, body), &Job::new(target)).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}

#[test]
fn assembly_comes_back_as_written() {
    let comgr = comgr();
    let code = "v_add_f32_e32 v0, v1, v2\n.long 0xffffffff\ns_endpgm\n";
    let text = format!(".text\n.globl k\n.type k,@function\nk:\n{code}.size k, .-k\n");
    assert_eq!(listing(&comgr, &comgr.assemble(&text, TARGET).unwrap()), code);
}

#[test]
fn hip_cpp_compiles() {
    let hiprtc = Hiprtc::load(&Rocm::find().unwrap().hiprtc.unwrap()).unwrap();
    let source = "extern \"C\" __global__ void k(float *p) { p[threadIdx.x] *= FACTOR; }";
    let elf = hiprtc.compile(source, TARGET, &["-DFACTOR=3"]).unwrap();
    assert!(listing(&comgr(), &elf).contains("v_mul_f32"));
    assert!(hiprtc.compile(source, TARGET, &[]).unwrap_err().to_string().contains("FACTOR"));
}
