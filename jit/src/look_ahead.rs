//! Compiling, on the cores that a waiting program leaves idle, the kernels that it will want next.
//!
//! Most of a large module is never launched, so a wrong guess would cost far more than a right one
//! saves. The guesses are all of a small module, and those kernels of a large one that were launched
//! before an upgrade made the cache's code useless.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ptx::Target;
use ptx::interface::KernelId;

use crate::cache::Key;
use crate::{Jit, Job, Module, Variant};

/// A module is small if it has at most this many kernels, and this many bytes of PTX as stored.
const SMALL_MODULE_KERNELS: usize = 8;
const SMALL_MODULE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct LookAhead(Mutex<State>);

#[derive(Default)]
struct State {
    /// A module that the program unloads is not worth finishing.
    queue: VecDeque<(Weak<Module>, KernelId, Target)>,
    guessed: HashSet<Key>,
    threads: usize,
}

impl Jit {
    /// The cache has just missed `job`.
    pub(crate) fn look_ahead(&'static self, module: &Arc<Module>, job: Job) {
        let kernels = &module.interface().kernels;
        let wanted = host::settings::or_warn(host::settings::switch_setting("ZLUDA_LOOK_AHEAD"))
            .unwrap_or(true);
        if !wanted || kernels.len() == 1 || self.cache.limit() == 0 {
            return;
        }
        let is_small =
            kernels.len() <= SMALL_MODULE_KERNELS && module.stored_size() <= SMALL_MODULE_BYTES;
        let history = Key::of(("launched", module.contents()));
        let mut launched: BTreeSet<String> = self.cache.get(history).unwrap_or_default();
        if !is_small && launched.insert(job.name().to_owned()) {
            self.cache.put(history, &launched);
        }

        let state = &mut *self.look_ahead.0.lock();
        if state.guessed.insert(Key::of((module.contents(), job.target.id()))) {
            let guesses = (0..).map(KernelId).zip(kernels);
            let guesses = guesses
                .filter(|(id, it)| *id != job.kernel && (is_small || launched.contains(&it.name)));
            state
                .queue
                .extend(guesses.map(|(id, _)| (Arc::downgrade(module), id, job.target.clone())));
        }
        // One worker is always left for a kernel that someone is waiting for.
        let spare = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        for _ in state.threads..spare.min(state.queue.len()) {
            let thread = std::thread::Builder::new().name("zluda-compile".to_owned());
            state.threads += usize::from(thread.spawn(|| self.work_ahead()).is_ok());
        }
    }

    fn work_ahead(&self) {
        let next = || {
            let state = &mut *self.look_ahead.0.lock();
            let guess = state.queue.pop_front();
            state.threads -= usize::from(guess.is_none());
            guess
        };
        while let Some((module, kernel, target)) = next() {
            let Some(module) = module.upgrade() else { continue };
            let job = Job { module: &module, kernel, target: &target, variant: Variant::default() };
            if self.cached(job).is_none() {
                // An error matters only if the kernel is launched, and will be found again then.
                let _ = self.build(job);
            }
        }
    }
}
