//! One grid in flight: which workgroup runs next, and when to sleep or give up.
//!
//! Workgroups start in order and normally run to their end. One that spins, or runs very long, is
//! parked so that others can start, up to the number that the real chip would hold.

use super::cycles::estimate;
use super::group::{Group, Pause};
use super::pool::{HELPERS, Pool};
use super::start::Start;
use super::{Launch, Statistics};
use crate::context::Context;
use crate::{Cause, Fault, Memory, Random, Settings};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// Instructions that a worker runs before it lets the address space change.
const TURN: u64 = 100_000;
/// The first turn is short: only a dispatch that outlasts it is worth waking helpers for.
const FIRST_TURN: u64 = 1_000;
/// With this many work-items it surely will, so they are woken at once.
const LARGE_GRID: u64 = 1 << 14;
/// Falling asleep and being woken costs about as much as this.
const SPIN: Duration = Duration::from_micros(100);
/// Turns after which a busy workgroup makes way for others.
const LONG_RUN: u32 = 16;
/// With a seed, workgroups start in any order within runs of this length.
const SHUFFLE_WINDOW: u64 = 16;
/// How long a kernel may write nothing before the user is told where it is.
const HANG_REPORT: Duration = Duration::from_secs(10);
/// HIP's kernel that holds a stream until a word changes, which may rightly take any time.
const STREAM_WAIT: &str = "__amd_rocclr_streamOpsWait";
/// How often the launch is told that it has stalled.
const STALL_NOTICE: Duration = Duration::from_millis(100);
const MAX_SLEEP: Duration = Duration::from_millis(1);

pub struct Dispatch {
    launch: Launch,
    start: Start,
    settings: Settings,
    memory: Arc<Memory>,
    groups: u64,
    residency: usize,
    started: CachePadded<AtomicU64>,
    /// Tells workers to look at `state` before they start another workgroup.
    attention: AtomicBool,
    /// Helpers that are invited or at work.
    helpers: AtomicUsize,
    state: Mutex<State>,
    changed: Condvar,
}

/// In cache lines of its own, so that writing it does not slow the readers of its neighbours.
#[repr(align(128))]
struct CachePadded<T>(T);

struct State {
    parked: VecDeque<Group>,
    /// Workgroups that are parked or in a worker's hands.
    resident: usize,
    statistics: Statistics,
    /// Those of the finished workgroups, by their numbers.
    traces: BTreeMap<u64, Vec<vgpu_timing::Trace>>,
    fault: Option<Box<Fault>>,
    last_progress: Instant,
    /// Turns in a row that only spun.
    idle_turns: usize,
    hang_reported: bool,
}

/// What a worker should do after a turn.
enum Next {
    Continue,
    /// Every resident workgroup has been waiting for this long.
    Rest(Duration),
    /// Nothing is left to take.
    Leave,
}

impl Dispatch {
    pub fn new(launch: Launch, start: Start, settings: Settings, memory: Arc<Memory>) -> Self {
        let state = State {
            parked: VecDeque::new(),
            resident: 0,
            statistics: Statistics::default(),
            traces: BTreeMap::new(),
            fault: None,
            last_progress: Instant::now(),
            idle_turns: 0,
            hang_reported: false,
        };
        Self {
            groups: launch.groups().into_iter().map(u64::from).fold(1, u64::saturating_mul),
            residency: launch.residency(),
            launch,
            start,
            settings,
            memory,
            started: CachePadded(AtomicU64::new(0)),
            attention: AtomicBool::new(false),
            helpers: AtomicUsize::new(0),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub fn run(self: Arc<Self>, pool: &Arc<Pool>) -> Result<Statistics, Box<Fault>> {
        let mut current = None;
        let (mut budget, mut last_notice) = (FIRST_TURN, None::<Instant>);
        if self.groups.saturating_mul(self.launch.group_size()) >= LARGE_GRID {
            self.invite_helpers(pool);
        }
        loop {
            match self.turn(&mut current, std::mem::replace(&mut budget, TURN)) {
                Next::Continue => self.invite_helpers(pool),
                Next::Rest(waited) => {
                    if last_notice.map_or(waited, |it| it.elapsed().min(waited)) > STALL_NOTICE {
                        last_notice = Some(Instant::now());
                        (self.launch.stalled)(&self.launch);
                    }
                    std::thread::sleep((waited / 8).min(MAX_SLEEP));
                }
                Next::Leave => {
                    let start = Instant::now();
                    while self.helpers.load(Relaxed) > 0 && start.elapsed() < SPIN {
                        std::thread::yield_now();
                    }
                    let busy = |state: &mut State| state.resident > 0 && state.parked.is_empty();
                    let mut state = self.state.lock();
                    self.changed.wait_while(&mut state, busy);
                    if state.resident == 0 && self.started.0.load(Relaxed) >= self.groups {
                        state.fault.take().map_or(Ok(()), Err)?;
                        let traces = std::mem::take(&mut state.traces).into_values().collect();
                        let estimate =
                            self.settings.cycles.map(|on| estimate(&self.launch, on, traces));
                        return Ok(Statistics { estimate, ..state.statistics });
                    }
                }
            }
        }
    }

    fn invite_helpers(self: &Arc<Self>, pool: &Arc<Pool>) {
        let state = self.state.lock();
        let available = self
            .groups
            .saturating_sub(self.started.0.load(Relaxed))
            .saturating_add(state.parked.len() as u64);
        let wanted = if state.idle_turns > 0 { 0 } else { available.min(*HELPERS as u64) as usize };
        drop(state);
        while self.helpers.load(Relaxed) < wanted {
            self.helpers.fetch_add(1, Relaxed);
            pool.invite(self);
        }
    }

    pub fn help(&self) {
        let mut current = None;
        while let Next::Continue = self.turn(&mut current, TURN) {}
        self.helpers.fetch_sub(1, Relaxed);
    }

    /// Runs about `budget` instructions. Only with [`Next::Continue`] can a workgroup be left in
    /// `current`.
    fn turn(&self, current: &mut Option<Group>, budget: u64) -> Next {
        let regions = self.memory.regions();
        let mut context = Context::new(&self.launch, &regions);
        let Some(mut group) = current.take().or_else(|| self.take(&mut self.state.lock())) else {
            return Next::Leave;
        };
        let mut waves = 0;
        let pause = loop {
            let pause = group.run(&mut context, budget);
            if !matches!(pause, Ok(Pause::Finished)) {
                break pause;
            }
            waves += group.waves() as u64;
            if self.settings.cycles.is_some() {
                self.state.lock().traces.extend([group.take_traces()]);
            }
            context.progress = true;
            if self.attention.load(Relaxed) || !self.start(&mut group) {
                break pause;
            }
        };

        let mut state = self.state.lock();
        state.statistics.waves += waves;
        state.statistics.counts += context.counts;
        let waits = matches!(pause, Ok(Pause::Waiting)) && !context.progress;
        // A loop that polls and sleeps takes a turn for each, and only the poll shows that it spins.
        let spins = waits && context.spinning;
        state.idle_turns = if waits { state.idle_turns + usize::from(spins) } else { 0 };
        if context.progress {
            state.last_progress = Instant::now();
        }
        let waited = state.last_progress.elapsed();
        match pause
            .and_then(|pause| self.check_for_hang(&mut state, &group, waited).map(|()| pause))
        {
            Ok(Pause::Preempted) if state.fault.is_none() && group.count_turn() % LONG_RUN != 0 => {
                *current = Some(group)
            }
            Ok(Pause::Preempted | Pause::Waiting) if state.fault.is_none() => {
                state.parked.push_back(group);
                *current = self.admit(&mut state);
            }
            Ok(_) => state.resident -= 1,
            Err(fault) => {
                state.fault.get_or_insert(fault);
                state.resident -= 1 + std::mem::take(&mut state.parked).len();
                self.started.0.store(self.groups, Relaxed);
            }
        }
        self.attention.store(!state.parked.is_empty(), Relaxed);
        if current.is_some() {
            return Next::Continue;
        }
        if self.helpers.load(Relaxed) > 0 {
            self.changed.notify_one();
        }
        if spins && state.idle_turns > 2 * state.resident + 16 {
            Next::Rest(waited)
        } else {
            Next::Continue
        }
    }

    fn take(&self, state: &mut State) -> Option<Group> {
        // A waiting workgroup is followed by a new one at the end of its turn, so this cannot
        // starve those.
        state.parked.pop_front().or_else(|| self.admit(state))
    }

    /// Starts a workgroup beside the resident ones, if the chip has room.
    fn admit(&self, state: &mut State) -> Option<Group> {
        if state.resident >= self.residency || self.started.0.load(Relaxed) >= self.groups {
            return None;
        }
        let mut group = Group::default();
        self.start(&mut group).then(|| {
            state.resident += 1;
            group
        })
    }

    /// Turns `group` into the next workgroup of the grid, if there is one.
    fn start(&self, group: &mut Group) -> bool {
        let mut number = self.started.0.fetch_add(1, Relaxed);
        if number >= self.groups {
            return false;
        }
        let window = number / SHUFFLE_WINDOW;
        if self.settings.seed != 0 {
            let length = SHUFFLE_WINDOW.min(self.groups - window * SHUFFLE_WINDOW);
            let rotation = Random(self.settings.seed ^ window).bits() % length;
            number =
                window * SHUFFLE_WINDOW + (rotation + length - number % SHUFFLE_WINDOW) % length;
        }
        group.reset(&self.launch, &self.start, &self.settings, number);
        true
    }

    fn check_for_hang(
        &self,
        state: &mut State,
        group: &Group,
        waited: Duration,
    ) -> Result<(), Box<Fault>> {
        if (self.launch.is_cancelled)(&self.launch) {
            return Err(group.blame(&self.launch, Cause::Cancelled));
        }
        if self.launch.kernel.name == STREAM_WAIT {
            return Ok(());
        }
        if let Some(limit) = self.settings.timeout.filter(|&limit| waited > limit) {
            return Err(group.blame(&self.launch, Cause::Hang(limit.as_secs_f32())));
        }
        if waited > HANG_REPORT && !std::mem::replace(&mut state.hang_reported, true) {
            let Fault { kernel, address, instruction, group, wave, cause } =
                *group.blame(&self.launch, Cause::Hang(HANG_REPORT.as_secs_f32()));
            host::log::warning(format_args!(
                "kernel {kernel} may be hung: {cause}. Wave {wave} of workgroup {group:?} is at {address:#x} \
                 `{instruction}`; {} workgroups are resident and {} have not started.",
                state.resident,
                self.groups.saturating_sub(self.started.0.load(Relaxed)),
            ));
        }
        Ok(())
    }
}
