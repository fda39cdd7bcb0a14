//! LLVM text to code objects: the cache first, then a worker, with one retry.

use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use ptx::{Part, Parts, Target};

use crate::cache::{Cache, Key};
use crate::in_flight::InFlight;
use crate::worker::{CompiledPart, Failure, Pool, Request, Source};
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
    in_flight: InFlight<Result<Vec<u8>, Error>>,
}

impl Backend {
    pub fn new(comgr: &Path) -> Self {
        // Asking comgr for its version would mean loading it, which a warm start avoids.
        let file = comgr.metadata().ok().map(|m| (m.len(), m.modified().ok()));
        let identity = Key::of((fingerprint(), comgr.canonicalize().ok(), file));
        Self {
            pool: Pool::new(comgr),
            identity,
            data_layout: OnceLock::new(),
            in_flight: InFlight::default(),
        }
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
        let (_, elf) = self.build(cache, "hazard", source(&llvm, target, true), Some(&[]))?;
        Ok(elf.chunks(4).any(|word| word.ends_with(&WAIT)))
    }

    /// Returns the code object and the key that it is cached under.
    pub fn compile(
        &self,
        cache: &Cache,
        kernel: &str,
        text: Parts,
        target: &Target,
        may_borrow_lds: bool,
    ) -> Result<(Key, Vec<u8>), Error> {
        let encoded = self.compile_parts(cache, kernel, &text.functions, target)?;
        let parts = encoded.iter().map(|part| postcard::from_bytes(part).map_err(Error::compiler));
        let parts = parts.collect::<Result<Vec<CompiledPart>, _>>()?;
        let llvm = text.kernel(&Vec::from_iter(parts.iter().map(|part| part.probe)));
        self.build(cache, kernel, source(&llvm, target, may_borrow_lds), Some(&parts))
    }

    /// On every core, the longest first.
    fn compile_parts(
        &self,
        cache: &Cache,
        kernel: &str,
        parts: &[Part],
        target: &Target,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let results: Vec<_> = parts.iter().map(|_| OnceLock::new()).collect();
        let mut pending: Vec<_> = parts.iter().zip(&results).collect();
        pending.sort_by_key(|(part, _)| part.llvm.len());
        let pending = Mutex::new(pending);
        let next = || pending.lock().pop();
        let work = || {
            while let Some((part, result)) = next() {
                let name = format!("{kernel} (in {})", part.name);
                result.get_or_init(|| {
                    self.build(cache, &name, source(&part.llvm, target, true), None)
                });
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 1..cores.min(parts.len()) {
                // Without a thread, the others do its share.
                let thread = std::thread::Builder::new().name("zluda-compile".to_owned());
                let _ = thread.spawn_scoped(scope, work);
            }
            work();
        });
        results.into_iter().filter_map(OnceLock::into_inner).map(|it| Ok(it?.1)).collect()
    }

    /// Gives a code object that is linked with `parts`, or without them an encoded [`CompiledPart`].
    fn build(
        &self,
        cache: &Cache,
        kernel: &str,
        source: Source,
        parts: Option<&[CompiledPart]>,
    ) -> Result<(Key, Vec<u8>), Error> {
        let Source { llvm, target, may_borrow_lds, .. } = source;
        let objects = parts.map(|parts| Vec::from_iter(parts.iter().map(|part| part.object)));
        let key = Key::of(("code", self.identity, target, llvm, may_borrow_lds, &objects));
        let attempt = |opt_level| {
            let source = Source { opt_level, ..source };
            let with_parts = |parts| Request::Compile { source, parts };
            self.pool.run(&objects.clone().map_or(Request::CompilePart(source), with_parts))
        };
        let explain = |failure: &Failure| Error::Compiler {
            message: format!("ROCm cannot compile kernel {}: {failure}", kernel.escape_debug()),
            saved: cache.write(&format!("{key}.ll"), &[llvm.as_bytes()]),
        };
        let compile = || {
            let code = match attempt(OPT_LEVEL) {
                Ok(code) => code,
                Err(failure @ Failure::Refused(_)) => return Err(explain(&failure)),
                Err(failure @ Failure::Died(_)) => {
                    let error = explain(&failure);
                    let code = attempt(RETRY_OPT_LEVEL).map_err(|_| error.clone())?;
                    host::log::warning(format_args!(
                        "{error}\nIt compiled with less optimisation."
                    ));
                    code
                }
            };
            host::log::debug(format_args!("{kernel}: LLVM gave {} bytes", code.len()));
            cache.put_bytes(key, &code);
            Ok(code)
        };
        Ok((key, self.in_flight.share(key, || cache.get_bytes(key).map_or_else(compile, Ok))?))
    }
}

fn source<'a>(llvm: &'a str, target: &'a Target, may_borrow_lds: bool) -> Source<'a> {
    Source { llvm, target: target.id(), opt_level: OPT_LEVEL, may_borrow_lds }
}
