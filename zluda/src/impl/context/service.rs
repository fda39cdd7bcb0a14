//! Work that the host must do in a queue's order, without holding up the thread that asked for it.
//!
//! The caller queues a *gate*: the GPU writes the gate's number to one word when it gets there, and
//! waits until the host has written it to another. In between, a service thread runs the gate's job.
//! A queue reaches its gates in order, so it has one such thread, which ends when it has had nothing
//! to do for a moment.
//!
//! A job may queue work anywhere but behind its own gate, and may wait for that work. It must not
//! free HIP's memory or code, because HIP would first wait for the gate.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use super::pinned::Pinned;
use super::queue::Queue;
use super::{Context, stack};
use crate::prelude::*;
use crate::sync::{may_block, pause};

/// How long a thread waits for another job.
const LINGER: Duration = Duration::from_millis(100);

/// The words of [`Service::gates`].
const REACHED: usize = 0;
const OPENED: usize = 1;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many jobs are running.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

pub struct Service {
    /// The numbers of the last gate that was reached, and of the last that was opened.
    gates: Pinned,
    /// Held while a gate is queued, so that jobs and gates are in one order. That may wait, which is
    /// allowed of this lock: whoever else takes it would wait for the same queue.
    intake: parking_lot::Mutex<Intake>,
}

#[derive(Default)]
struct Intake {
    last_gate: u64,
    /// While there is a thread.
    jobs: Option<Sender<Job>>,
}

struct Job {
    gate: Gate,
    run: Box<dyn FnOnce(&Gate) -> Result + Send>,
}

pub struct Gate {
    service: Arc<Service>,
    context: Arc<Context>,
    number: u64,
    /// It could not be queued, and its caller has had the error.
    is_cancelled: Arc<AtomicBool>,
}

thread_local! {
    static IS_SERVING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this is a service thread.
pub fn is_serving() -> bool {
    IS_SERVING.get()
}

/// Polls until `is_done`. Unlike a wait in HIP, this ends when the process does.
pub fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result {
    may_block();
    let start = Instant::now();
    loop {
        require(!IS_EXITING.load(SeqCst), Error::Deinitialized)?;
        if is_done()? {
            return Ok(());
        }
        pause(start);
    }
}

/// Ends the jobs, which must not call HIP once its destructors have run. Their gates stay shut.
pub fn stop() {
    IS_EXITING.store(true, SeqCst);
    let start = Instant::now();
    // A job that outlasts this is waiting for something other than HIP.
    while RUNNING.load(SeqCst) > 0 && start.elapsed() < Duration::from_secs(1) {
        pause(start);
    }
}

impl Gate {
    pub fn is_reached(&self) -> Result<bool> {
        require(!self.is_cancelled.load(Acquire), Error::IllegalState)?;
        require(self.context.is_alive(), Error::ContextIsDestroyed)?;
        Ok(self.service.gates.words()[REACHED].load(Acquire) >= self.number)
    }
}

impl Job {
    fn serve(self) {
        let Self { gate, run } = self;
        // A library's work may ask for the current context.
        let _ = stack::set(Some(gate.context.clone()));
        let result = ffi::guard("a stream's work on the host", || run(&gate));
        let result = result.map_err(host::log::error).unwrap_or(Err(Error::Unknown));
        let _ = stack::set(None);
        let Gate { service, context, number, is_cancelled } = gate;
        match result {
            Err(Error::Deinitialized) => return,
            Err(error) if !is_cancelled.load(Acquire) => context.fail(error),
            _ => {}
        }
        drop(context);
        service.gates.words()[OPENED].store(number, Release);
    }
}

impl Service {
    pub fn new(gpu: hip::Gpu) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { gates: Pinned::zeroed(gpu, 16)?, intake: Default::default() }))
    }

    fn next_job(&self, jobs: &Receiver<Job>) -> Option<Job> {
        loop {
            if let Ok(job) = jobs.recv_timeout(LINGER) {
                return Some(job);
            }
            if let Some(mut intake) = self.intake.try_lock() {
                return jobs.try_recv().inspect_err(|_| intake.jobs = None).ok();
            }
        }
    }

    fn start_thread(self: &Arc<Self>) -> Result<Sender<Job>> {
        may_block();
        let (service, (sender, jobs)) = (self.clone(), channel());
        let serve = move || {
            IS_SERVING.set(true);
            while let Some(job) = service.next_job(&jobs) {
                RUNNING.fetch_add(1, SeqCst);
                if IS_EXITING.load(SeqCst) {
                    std::mem::forget(job)
                } else {
                    job.serve()
                }
                RUNNING.fetch_sub(1, SeqCst);
            }
        };
        let thread = std::thread::Builder::new().name("zluda-service".to_owned()).spawn(serve);
        thread.map(|_| sender).map_err(|_| Error::OperatingSystem)
    }
}

impl Queue {
    /// Queues what `lead_in` does, and then a gate, with no other gate between them. `job` starts
    /// once the queue's earlier jobs have ended, and must itself wait for the gate to be reached.
    /// Its error becomes the context's.
    pub fn add_gate(
        self: &Arc<Self>,
        context: &Arc<Context>,
        lead_in: impl FnOnce() -> Result,
        job: impl FnOnce(&Gate) -> Result + Send + 'static,
    ) -> Result {
        let service = self.service()?;
        let mut intake = service.intake.lock();
        intake.last_gate += 1;
        let (number, is_cancelled) = (intake.last_gate, Arc::new(AtomicBool::new(false)));
        let gate = Gate {
            service: service.clone(),
            context: context.clone(),
            number,
            is_cancelled: is_cancelled.clone(),
        };
        // The job goes first, because the work before the gate may need its answers.
        let jobs = intake.jobs.take().map_or_else(|| service.start_thread(), Ok)?;
        let sent = intake.jobs.insert(jobs).send(Job { gate, run: Box::new(job) });
        sent.map_err(|_| Error::OperatingSystem)?;
        let word = |index: usize| service.gates.address + 8 * index as u64;
        let queued = lead_in().and_then(|()| {
            self.submit(&context.queues, |stream| {
                stream.write_value(word(REACHED), number, true)?;
                stream.wait_for_count(word(OPENED), number)
            })
        });
        queued.inspect_err(|_| is_cancelled.store(true, Release))
    }
}
