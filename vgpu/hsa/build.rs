fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // HIP asks for this name. The library's threads outlive any dlclose, so it must stay
        // loaded.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libhsa-runtime64.so.1,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
