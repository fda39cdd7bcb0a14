//! The one table of NVIDIA's libraries that we stand in for.
//!
//! The build, the links in the product's folder, the loader's audit module and `zluda check` all
//! read it.

pub struct Library {
    /// Its folder in libs/exports. The file that we build is `zluda_` and this, as a library.
    pub name: &'static str,
    /// NVIDIA's Python package, from which `cargo xtask bindgen` takes its headers and symbols.
    pub package: &'static str,
    /// How its functions' names begin.
    pub prefix: &'static str,
    /// The release of NVIDIA's whose symbols it has, and which it reports.
    pub version: Version,
    /// NVIDIA's soname, then other names that programs ask for.
    pub linux: &'static [&'static str],
    pub windows: &'static [&'static str],
    /// NVIDIA's symbols have a version, named as the soname is.
    pub versioned: bool,
}

/// Major, minor and patch.
pub type Version = [u32; 3];

macro_rules! table {
    ($($name:literal $package:literal $prefix:literal $version:tt $versioned:literal $linux:tt $windows:tt;)*) => {
        &[$(Library {
            name: $name,
            package: $package,
            prefix: $prefix,
            version: $version,
            linux: &$linux,
            windows: &$windows,
            versioned: $versioned,
        }),*]
    };
}

#[rustfmt::skip]
pub const LIBRARIES: &[Library] = table! {
    "cublas12" "nvidia-cublas-cu12==12.9.1.4" "cublas" [12, 9, 1] true ["libcublas.so.12", "libcublas.so"] ["cublas64_12.dll"];
    "cublas13" "nvidia-cublas==13.1.0.3" "cublas" [13, 1, 0] true ["libcublas.so.13"] ["cublas64_13.dll"];
    "cublaslt12" "nvidia-cublas-cu12==12.9.1.4" "cublasLt" [12, 9, 1] true ["libcublasLt.so.12", "libcublasLt.so"] ["cublasLt64_12.dll"];
    "cublaslt13" "nvidia-cublas==13.1.0.3" "cublasLt" [13, 1, 0] true ["libcublasLt.so.13"] ["cublasLt64_13.dll"];
    "cudnn8" "nvidia-cudnn-cu12==8.9.7.29" "cudnn" [8, 9, 7] true ["libcudnn.so.8"] ["cudnn64_8.dll"];
    "cudnn9" "nvidia-cudnn-cu12==9.19.0.56" "cudnn" [9, 19, 0] true ["libcudnn.so.9", "libcudnn.so"] ["cudnn64_9.dll"];
    "cufft11" "nvidia-cufft-cu12==11.4.1.4" "cufft" [11, 4, 1] true ["libcufft.so.11", "libcufft.so"] ["cufft64_11.dll"];
    "cufft12" "nvidia-cufft==12.0.0.61" "cufft" [12, 0, 0] true ["libcufft.so.12"] ["cufft64_12.dll"];
    "cupti12" "nvidia-cuda-cupti-cu12==12.9.79" "cupti" [12, 9, 1] true ["libcupti.so.12", "libcupti.so"] [];
    "cupti13" "nvidia-cuda-cupti==13.5.76" "cupti" [13, 5, 1] true ["libcupti.so.13"] [];
    "cusparse12" "nvidia-cusparse==12.6.3.3" "cusparse" [12, 6, 3] true ["libcusparse.so.12", "libcusparse.so"] ["cusparse64_12.dll"];
    "nccl2" "nvidia-nccl-cu13==2.32.3" "nccl" [2, 32, 3] false ["libnccl.so.2", "libnccl.so"] [];
    "nvml1" "nvidia-nvml-dev==13.0.87" "nvml" [13, 0, 87] false ["libnvidia-ml.so.1", "libnvidia-ml.so"] ["nvml.dll"];
};

/// It comes with NVIDIA's driver, has no package, and is built from libs/optix.
pub const OPTIX: Library = Library {
    name: "optix",
    package: "",
    prefix: "optix",
    version: [9, 0, 0],
    linux: &["libnvoptix.so.1", "libnvoptix.so"],
    windows: &["nvoptix.dll"],
    versioned: false,
};

/// Every library that ships.
pub fn all() -> impl Iterator<Item = &'static Library> + Clone {
    LIBRARIES.iter().chain([&OPTIX])
}

impl Library {
    /// The file that Cargo builds on Linux.
    pub fn file(&self) -> String {
        format!("libzluda_{}.so", self.name)
    }

    pub fn soname(&self) -> &'static str {
        self.linux[0]
    }

    /// `file_name` has no folder. NVIDIA's own files continue the soname with more numbers.
    pub fn answers_to(&self, file_name: &str) -> bool {
        let continues = |rest: &str| {
            rest.starts_with('.') && rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())
        };
        self.linux.contains(&file_name)
            || file_name.strip_prefix(self.soname()).is_some_and(continues)
            || self.windows.iter().any(|name| name.eq_ignore_ascii_case(file_name))
    }
}

/// The library that stands in for a file.
pub fn find(file_name: &str) -> Option<&'static Library> {
    all().find(|library| library.answers_to(file_name))
}

/// A library of NVIDIA's driver for which we have no stand-in.
pub struct Absent {
    pub name: &'static str,
    pub purpose: &'static str,
    /// How its file's name begins, on Linux and on Windows.
    pub files: [&'static str; 2],
}

pub const ABSENT: [Absent; 2] = [
    Absent { name: "NVDEC", purpose: "video decoding", files: ["libnvcuvid.so", "nvcuvid.dll"] },
    Absent {
        name: "NVENC",
        purpose: "video encoding",
        files: ["libnvidia-encode.so", "nvEncodeAPI64.dll"],
    },
];

/// How the file of NVIDIA's run-time compiler begins. It is the user's to install.
pub const NVRTC: &str = if cfg!(windows) { "nvrtc64_" } else { "libnvrtc.so" };

pub const NVRTC_CURE: &str = "It needs no NVIDIA GPU: install conda-forge's cuda-nvrtc-dev, and put \
                              its lib folder on LD_LIBRARY_PATH";

#[cfg(test)]
mod tests {
    #[test]
    fn a_library_answers_only_to_its_own_release() {
        for (file, expected) in [
            ("libcublas.so.13", Some("cublas13")),
            ("libcublas.so.12.8.4.1", Some("cublas12")),
            ("CUBLASLT64_12.DLL", Some("cublaslt12")),
            ("libcublas.so.11", None),
            ("libcublas.so.120", None),
            ("libcublas.so.12.debug", None),
        ] {
            assert_eq!(super::find(file).map(|library| library.name), expected, "{file}");
        }
    }
}
