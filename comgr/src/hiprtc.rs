//! AMD's run-time compiler for HIP C++.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use crate::Error;
use crate::action::c_string;
use crate::api::{functions, load_library};

type Program = *mut c_void;

functions! { Functions, "hiprtc":
    CreateProgram(
        program: *mut Program,
        source: *const c_char,
        name: *const c_char,
        header_count: c_int,
        headers: *const *const c_char,
        header_names: *const *const c_char
    );
    DestroyProgram(program: *mut Program);
    CompileProgram(program: Program, count: c_int, options: *const *const c_char);
    GetProgramLogSize(program: Program, size: *mut usize);
    GetProgramLog(program: Program, log: *mut u8);
    GetCodeSize(program: Program, size: *mut usize);
    GetCode(program: Program, code: *mut u8);
}

pub struct Hiprtc(Functions);

impl Hiprtc {
    pub fn load(path: &Path) -> Result<Self, Error> {
        // SAFETY: the signatures are those of hiprtc.h, and the library is never unloaded.
        let functions =
            load_library(path).and_then(|library| unsafe { Functions::resolve(library) });
        functions.map(Self).map_err(|source| Error::Load { path: path.to_owned(), source })
    }

    /// Compiles a code object at `-O3`. The source needs no includes.
    pub fn compile(&self, source: &str, target: &str, options: &[&str]) -> Result<Vec<u8>, Error> {
        let (source, arch) = (c_string(source)?, format!("--offload-arch={target}"));
        let options = [&[arch.as_str(), "-O3"], options].concat();
        let options = options.into_iter().map(c_string).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the calls, and `program` is live until it is destroyed.
        unsafe {
            let name = c"kernel.hip".as_ptr();
            self.0.CreateProgram(
                &mut program,
                source.as_ptr(),
                name,
                0,
                ptr::null(),
                ptr::null(),
            )?;
            let result = self.build(program, &options);
            self.0.DestroyProgram(&mut program)?;
            result
        }
    }

    /// # Safety
    /// `program` must be live, and `options` C strings.
    unsafe fn build(&self, program: Program, options: &[*const c_char]) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the caller's promise; each buffer has the size that hiprtc asked for.
        unsafe {
            if self.0.CompileProgram(program, options.len() as c_int, options.as_ptr()).is_err() {
                self.0.GetProgramLogSize(program, &mut size)?;
                let mut log = vec![0; size + 1];
                self.0.GetProgramLog(program, log.as_mut_ptr())?;
                let log = String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned();
                return Err(Error::Failed { step: "compiling HIP C++", log });
            }
            self.0.GetCodeSize(program, &mut size)?;
            let mut code = vec![0; size];
            self.0.GetCode(program, code.as_mut_ptr())?;
            Ok(code)
        }
    }
}
