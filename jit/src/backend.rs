//! LLVM text to code objects: the cache first, then a worker, with one retry.

use std::path::Path;
use std::sync::OnceLock;

use ptx::Target;

use crate::cache::{Cache, Key};
use crate::worker::{Failure, Pool, Request};
use crate::{Error, fingerprint};

const OPT_LEVEL: u8 = 3;
/// For kernels on which LLVM crashes or runs out of time.
const RETRY_OPT_LEVEL: u8 = 1;

/// One vector instruction reads and writes a scalar register, and the next reads it.
const HAZARD: &str = r#"
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @hazard(ptr addrspace(1) %out, i32 %count) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %is_less = icmp ult i32 %lane, %count
  %lanes = call i32 @llvm.amdgcn.ballot.i32(i1 %is_less)
  store i32 %lanes, ptr addrspace(1) %out
  ret void
}"#;

pub struct Backend {
    pool: Pool,
    identity: Key,
    data_layout: OnceLock<String>,
}

impl Backend {
    pub fn new(comgr: &Path) -> Self {
        // Asking comgr for its version would mean loading it, which a warm start avoids.
        let file = comgr.metadata().ok().map(|m| (m.len(), m.modified().ok()));
        let identity = Key::of((fingerprint(), comgr.canonicalize().ok(), file));
        Self { pool: Pool::new(comgr), identity, data_layout: OnceLock::new() }
    }

    /// Changes when comgr or our compiler does.
    pub fn identity(&self) -> Key {
        self.identity
    }

    pub fn prepare(&self) {
        self.pool.prepare();
    }

    /// It depends on the LLVM, not on the GPU.
    pub fn data_layout(&self, cache: &Cache, target: &Target) -> Result<String, Error> {
        let key = Key::of(("data layout", self.identity));
        let layout = match self.data_layout.get().cloned().or_else(|| cache.get(key)) {
            Some(layout) => layout,
            None => {
                let reply = self.pool.run(&Request::DataLayout { target: target.id() });
                let layout =
                    String::from_utf8(reply.map_err(Error::compiler)?).map_err(Error::compiler)?;
                cache.put(key, &layout);
                layout
            }
        };
        Ok(self.data_layout.get_or_init(|| layout).clone())
    }

    /// Whether this LLVM waits for RDNA4's hazard of the scalar registers. Its version cannot tell, since
    /// AMD's builds of one release differ from LLVM's own.
    pub fn waits_for_hazard(&self, cache: &Cache, target: &Target) -> Result<bool, Error> {
        /// The high half of `s_wait_alu`.
        const WAIT: [u8; 2] = [0x88, 0xbf];
        let llvm = format!("target datalayout = \"{}\"{HAZARD}", self.data_layout(cache, target)?);
        let (_, elf) = self.compile(cache, "hazard", &llvm, target)?;
        Ok(elf.chunks(4).any(|word| word.ends_with(&WAIT)))
    }

    /// Returns the code object and the key that it is cached under.
    pub fn compile(
        &self,
        cache: &Cache,
        kernel: &str,
        llvm: &str,
        target: &Target,
    ) -> Result<(Key, Vec<u8>), Error> {
        let target = target.id();
        let key = Key::of(("code", self.identity, target, llvm));
        if let Some(elf) = cache.get_bytes(key) {
            return Ok((key, elf));
        }
        let attempt = |opt_level| self.pool.run(&Request::Compile { llvm, target, opt_level });
        let explain = |failure: &Failure| Error::Compiler {
            message: format!("ROCm cannot compile kernel {}: {failure}", kernel.escape_debug()),
            saved: cache.write(&format!("{key}.ll"), &[llvm.as_bytes()]),
        };
        let elf = match attempt(OPT_LEVEL) {
            Ok(elf) => elf,
            Err(failure @ Failure::Refused(_)) => return Err(explain(&failure)),
            Err(failure @ Failure::Died(_)) => {
                let error = explain(&failure);
                let elf = attempt(RETRY_OPT_LEVEL).map_err(|_| error.clone())?;
                host::log::warning(format_args!("{error}\nIt compiled with less optimisation."));
                elf
            }
        };
        cache.put_bytes(key, &elf);
        Ok((key, elf))
    }
}
