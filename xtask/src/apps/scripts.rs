//! The scripts in tests/apps, and the packages that each runs on.

use self::Needs::*;
use super::environment::Environment;
use crate::debian;

/// What a script needs beside its environment.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    /// The environment's programs on `PATH`, as when it is activated.
    OwnPrograms,
    /// These wheels, without their dependencies. That spares a second copy of a large environment.
    Wheels(&'static [&'static str]),
    /// Debian's packages, as if they were installed.
    Debian(debian::Set),
    /// One of Debian's ROCms, which have the libraries.
    Rocm(debian::Set),
    /// That, and two GPUs.
    TwoGpus(debian::Set),
}

/// The recording holds the hashes of this build, and of the model as this `gguf` writes it.
pub const LLAMA: Environment = Environment {
    name: "llama",
    conda: &["llama.cpp=7880=cuda129_heccb243_0", "python=3.12", "pip"],
    pypi: &["gguf==0.19.0", "huggingface_hub", "ml_dtypes", "pytest", "safetensors"],
};

/// Triton needs cuda.h.
const TORCH: Environment = Environment {
    name: "torch",
    conda: &["pytorch=2.10.0=cuda129*", "cuda-cudart-dev", "numpy"],
    pypi: &["pytest", "transformers==5.27.1"],
};

pub const WARP: &str = "warp-lang==1.20.1";

/// numba-cuda does not import with NumPy 2.5.
const WHEELS: Environment = Environment {
    name: "wheels",
    conda: &["python=3.12", "pip"],
    pypi: &[
        "cupy-cuda12x[ctk]==14.3.0",
        "numba-cuda[cu12]==0.30.4",
        WARP,
        "numpy<2.5",
        "scipy<1.19",
        "cffi",
        "filecheck",
        "ml_dtypes",
        "psutil",
        "pytest",
        "pytest-benchmark",
    ],
};

const TORCH_WHEEL: Environment = Environment {
    name: "torch-wheel",
    conda: &["python=3.12", "pip"],
    pypi: &["torch==2.16.0", "pytest"],
};

const BLENDER: Environment = Environment {
    name: "blender",
    conda: &["python=3.13", "pip"],
    pypi: &["bpy==5.3.1", "pytest"],
};

/// Its CPU variant needs LLVM, and our denoiser needs Open Image Denoise.
const MITSUBA: Environment = Environment {
    name: "mitsuba",
    conda: &["libllvm19", "openimagedenoise", "python=3.13", "pip"],
    pypi: &["mitsuba==3.9.1", "numpy", "pytest"],
};

const JAX: Environment = Environment {
    name: "jax",
    conda: &["python=3.12", "pip"],
    pypi: &["jax[cuda12]==0.12.1", "pytest"],
};

/// Later releases have no PTX.
const ONNX_RUNTIME: Environment = Environment {
    name: "onnxruntime",
    conda: &["python=3.12", "pip"],
    pypi: &["onnxruntime-gpu[cuda,cudnn]==1.22.0", "onnx==1.24.0", "pytest"],
};

const COLMAP: Environment = Environment {
    name: "colmap",
    conda: &["python=3.12", "pip"],
    pypi: &["pycolmap-cuda12==4.2.1", "pillow", "pytest"],
};

const PYCUDA: Environment = Environment {
    name: "pycuda",
    conda: &["pycuda=2025.1.2", "cuda-nvcc-impl", "cuda-version=12.9", "python=3.12", "pip"],
    pypi: &["drjit==1.5.0", "pytest"],
};

const PACKAGES: Environment = Environment {
    name: "packages",
    conda: &["python=3.12", "pip"],
    pypi: &[
        "openmm[cuda12]==8.6.1",
        "xgboost==3.4.1",
        "faiss-gpu==1.15.1",
        "taichi==1.7.4",
        "pytest",
    ],
};

/// These come with only the libraries that they link with. GROMACS would bring 2 GB of the toolkit,
/// and LAMMPS a build of n2p2 that some mirrors lack.
const MOLECULES: Environment = Environment {
    name: "molecules",
    conda: &[
        "linux-64/gromacs-2026.3-nompi_cuda_h39c90b0_0.conda",
        "linux-64/lammps-2025.07.22-cuda134_py313_h94d7e9b_mpi_openmpi_6.conda",
        "linux-64/n2p2-2.3.0-mpi_openmpi_py312_h5e9e497_108.conda",
        "cuda-cudart",
        "cuda-version=13.2",
        "fftw",
        "gsl",
        "hdf5=2",
        "kim-api",
        "libjpeg-turbo",
        "libnetcdf=4.10.1",
        "libpnetcdf=1.15",
        "libpng",
        "muparser",
        "numpy",
        "openmpi",
        "pip",
        "python=3.13",
        "yaml-cpp=0.8",
    ],
    pypi: &["pytest"],
};

/// hashcat needs the name `libnvrtc.so`, which only the package for developers has.
const TOOLKIT: Environment = Environment {
    name: "toolkit",
    conda: &["cuda-nvrtc-dev", "libnpp", "libnvjpeg", "cuda-version=12.9", "python=3.12", "pip"],
    pypi: &["numpy", "pillow", "pytest"],
};

/// It does not import with the newest NumPy.
const TENSORFLOW: Environment = Environment {
    name: "tensorflow",
    conda: &["python=3.12", "pip"],
    pypi: &["tensorflow[and-cuda]==2.22.1", "numpy<2.5", "pytest"],
};

const HOOMD: Environment = Environment {
    name: "hoomd",
    conda: &["hoomd=4.9.1=gpu_py313*", "cuda-version=11.8", "pip"],
    pypi: &["pytest"],
};

/// KeOps needs the toolkit's headers and NVRTC.
const SCIENCE: Environment = Environment {
    name: "science",
    conda: &[
        "cuda-crt-dev_linux-64",
        "cuda-cudart-dev",
        "cuda-nvrtc-dev",
        "cuda-version=12.9",
        "python=3.12",
        "pip",
    ],
    pypi: &["astra-toolbox==2.5.0", "catboost==1.2.10", "pykeops==2.3", "pytest"],
};

pub const DISTRIBUTED: &str = "distributed";

/// Each script `test_NAME.py`, and what it runs in.
pub const SCRIPTS: &[(&str, &Environment, Needs)] = &[
    ("llama", &LLAMA, Nothing),
    ("cupy", &WHEELS, Nothing),
    ("rocsparse", &WHEELS, Rocm(debian::WITH_LIBRARIES)),
    ("warp", &WHEELS, Nothing),
    ("triton", &TORCH, Nothing),
    ("torch", &TORCH, Nothing),
    ("op_db", &TORCH, Wheels(&["expecttest==0.3.0"])),
    ("attention", &TORCH, Nothing),
    (DISTRIBUTED, &TORCH, TwoGpus(debian::WITH_LIBRARIES_7)),
    ("torch_wheel", &TORCH_WHEEL, Nothing),
    ("numba", &WHEELS, Nothing),
    ("blender", &BLENDER, Nothing),
    ("mitsuba", &MITSUBA, Nothing),
    ("jax", &JAX, Nothing),
    ("onnxruntime", &ONNX_RUNTIME, Nothing),
    ("colmap", &COLMAP, Nothing),
    ("pycuda", &PYCUDA, OwnPrograms),
    ("drjit", &PYCUDA, Nothing),
    ("packages", &PACKAGES, Nothing),
    ("molecules", &MOLECULES, OwnPrograms),
    ("bitsandbytes", &TORCH, Wheels(&["bitsandbytes==0.50.2"])),
    ("ctranslate2", &TOOLKIT, Wheels(&["ctranslate2==4.9.4", "pyyaml"])),
    ("tensorflow", &TENSORFLOW, Nothing),
    ("hoomd", &HOOMD, Nothing),
    ("astra", &SCIENCE, Nothing),
    ("catboost", &SCIENCE, Nothing),
    ("keops", &SCIENCE, Nothing),
    ("imaging", &TOOLKIT, Nothing),
    ("hashcat", &TOOLKIT, Debian(debian::APPLICATIONS)),
    ("ffmpeg", &TOOLKIT, Debian(debian::APPLICATIONS)),
];
