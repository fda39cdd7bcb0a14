fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The library stays mapped after dlclose, because HIP and exit handlers point into it.
        // Its own symbols bind locally, so that an interposer does not change cuGetProcAddress.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete,-Bsymbolic");
    }
}
