//! Gives the library NVIDIA's soname.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let soname = host::catalog::OPTIX.soname();
        // It stays mapped after dlclose, because the program keeps its table of functions.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname},-z,nodelete");
    }
}
