//! Copies the lists of HIP's and comgr's functions out of the crates that call them.

use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut lists = String::new();
    for source in ["../../../hip_runtime_sys/src/generated.rs", "../../../comgr/src/api.rs"] {
        println!("cargo::rerun-if-changed={source}");
        let text = fs::read_to_string(source)?;
        let list = &text[text.find("\nfunctions! {").expect("the list")..];
        lists += &list[..list.find("\n}").expect("its end") + 2];
    }
    fs::write(format!("{}/lists.rs", env::var("OUT_DIR").expect("Cargo sets it")), lists)
}
