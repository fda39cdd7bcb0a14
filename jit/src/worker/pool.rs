//! The driver's side: starting workers, and lending each to one thread at a time.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use comgr::Comgr;
use host::process::SpawnRequest;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::protocol::{self, Failure, Request};
use super::{Worker, time_limit};

const PROGRAM: &str = if cfg!(windows) { "zluda-worker.exe" } else { "zluda-worker" };

pub struct Pool {
    comgr: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
    /// Used only when no worker can be started.
    in_process: OnceLock<Result<Comgr, comgr::Error>>,
}

#[derive(Default)]
struct State {
    idle: Vec<Worker>,
    busy: usize,
    /// `prepare` is starting a worker, which the next request should wait for and use.
    preparing: bool,
}

impl Pool {
    pub fn new(comgr: &Path) -> Self {
        Self {
            comgr: comgr.to_owned(),
            state: Mutex::default(),
            changed: Condvar::new(),
            in_process: OnceLock::new(),
        }
    }

    /// Starts a worker ahead of need, unless there is one. If that fails, `run` will try again and
    /// report it.
    pub fn prepare(&self) {
        let mut state = self.state.lock();
        if state.preparing || state.busy > 0 || !state.idle.is_empty() {
            return;
        }
        state.preparing = true;
        let worker = MutexGuard::unlocked(&mut state, || Worker::start(&self.comgr));
        state.preparing = false;
        state.idle.extend(worker.ok());
        self.changed.notify_all();
    }

    pub fn run(&self, request: &Request) -> Result<Vec<u8>, Failure> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.preparing || state.busy >= cores);
        state.busy += 1;
        let idle = std::iter::from_fn(|| state.idle.pop()).find(Worker::is_alive);
        drop(state);

        let (result, worker) = match idle.map_or_else(|| Worker::start(&self.comgr), Ok) {
            Ok(mut worker) => {
                let result = worker.ask(request);
                let alive = !matches!(result, Err(Failure::Died(_)));
                (result, alive.then_some(worker))
            }
            Err(error) => {
                host::log::warning(format_args!(
                    "cannot start {PROGRAM} ({error}); compiling inside the program instead"
                ));
                let comgr = self.in_process.get_or_init(|| Comgr::load(&self.comgr));
                (crate::float_mode::standard(|| request.serve(comgr)), None)
            }
        };

        let mut state = self.state.lock();
        state.busy -= 1;
        state.idle.extend(worker);
        self.changed.notify_one();
        result
    }
}

impl Worker {
    fn start(comgr: &Path) -> io::Result<Self> {
        let program = host::settings::path_setting("ZLUDA_WORKER")
            .or_else(|| host::paths::companion(PROGRAM));
        let program = program.ok_or_else(|| io::Error::other("it is not beside the driver"))?;
        Self::spawn(SpawnRequest {
            program,
            arguments: vec![protocol::VERSION.into(), comgr.into()],
            variables: vec![
                ("LD_PRELOAD", None),
                ("LD_AUDIT", None),
                // Our cache would hold everything that comgr's does.
                ("AMD_COMGR_CACHE", Some("0")),
            ],
            ..Default::default()
        })
    }

    fn ask(&mut self, request: &Request) -> Result<Vec<u8>, Failure> {
        let limit = time_limit();
        match self.exchange(request, limit) {
            Ok(reply) => reply.map(serde_bytes::ByteBuf::into_vec),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(Failure::Died(format!(
                "the compiler took over {limit:?} (see ZLUDA_COMPILE_TIMEOUT)"
            ))),
            Err(error) => Err(Failure::Died(format!("the compiler's process went away ({error})"))),
        }
    }
}
