//! LLVM text to code objects: the cache first, then a worker, with one retry.

use std::path::Path;
use std::sync::OnceLock;

use ptx::{Target, Translation};

use crate::cache::{Cache, Key};
use crate::worker::{Failure, Pool, Request};
use crate::{Error, fingerprint};

const OPT_LEVEL: u8 = 3;
/// For kernels on which LLVM crashes or runs out of time.
const RETRY_OPT_LEVEL: u8 = 1;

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

    /// Returns the code object and the key that it is cached under.
    pub fn compile(
        &self,
        cache: &Cache,
        kernel: &str,
        translation: &Translation,
        target: &Target,
    ) -> Result<(Key, Vec<u8>), Error> {
        let (llvm, target) = (translation.llvm.as_str(), target.id());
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
