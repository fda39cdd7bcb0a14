//! Kernel times, from a pair of events around each launch. Reading them never makes a launch wait.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write as _;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cuda_base::loader::{Cuda, get};
use cuda_types::*;
use serde_json::json;

use crate::call::Call;
use crate::{Tracer, tracer};

/// Closes timeline.json. Each new event is written over it, so the file is always whole.
const TIMELINE_END: &str = "\n]}\n";

/// The table is rewritten this often, and at exit.
const TABLE_PERIOD: Duration = Duration::from_millis(500);

/// Handles are kept as numbers, which threads may share.
pub struct Interval {
    name: Arc<str>,
    context: usize,
    stream: usize,
    events: [usize; 2],
}

#[derive(Default)]
struct Total {
    launches: u64,
    microseconds: f64,
    longest: f64,
}

pub struct Timings {
    started: Instant,
    /// Per context, an event and the microsecond at which it was recorded.
    origins: BTreeMap<usize, (usize, f64)>,
    pending: VecDeque<Interval>,
    totals: BTreeMap<Arc<str>, Total>,
    /// A stream's place here is its track in the timeline.
    streams: Vec<usize>,
    timeline: File,
    table: PathBuf,
    table_written: Option<Instant>,
}

fn mark(cuda: &Cuda, stream: usize) -> cuda_base::loader::Result<usize> {
    // SAFETY: the result has room, and the driver checks the stream.
    unsafe {
        let event = get(|out| cuda.cuEventCreate(out, CU_EVENT_DEFAULT))?;
        cuda.cuEventRecord(event, stream as CUstream).map(|()| event as usize)
    }
}

fn microseconds(cuda: &Cuda, from: usize, to: usize) -> cuda_base::loader::Result<f64> {
    // SAFETY: the events are ours, and the result has room.
    Ok(f64::from(unsafe {
        get(|out| cuda.cuEventElapsedTime(out, from as CUevent, to as CUevent))
    }?) * 1000.0)
}

impl Interval {
    pub fn begin(tracer: &Tracer, name: Arc<str>, stream: CUstream) -> Result<Self> {
        let (cuda, stream) = (&tracer.cuda, stream as usize);
        // SAFETY: the result has room.
        let context = unsafe { get(|out| cuda.cuCtxGetCurrent(out)) }? as usize;
        let timings = &mut *tracer.timings.lock();
        if let std::collections::btree_map::Entry::Vacant(origin) = timings.origins.entry(context) {
            origin.insert((mark(cuda, stream)?, timings.started.elapsed().as_secs_f64() * 1e6));
        }
        Ok(Self { name, context, stream, events: [mark(cuda, stream)?, 0] })
    }

    pub fn discard(self, cuda: &Cuda) {
        for event in self.events.into_iter().filter(|&event| event != 0) {
            // SAFETY: the event is ours. If its context has failed, that frees it.
            let _ = unsafe { cuda.cuEventDestroy_v2(event as CUevent) };
        }
    }
}

impl Timings {
    pub fn create(folder: &Path) -> Result<Self> {
        let mut timeline = File::create(folder.join("timeline.json"))?;
        let first = json!({"ph": "M", "name": "process_name", "pid": std::process::id(), "args": {"name": "CUDA streams"}});
        write!(timeline, "{{\"version\": 1, \"traceEvents\": [\n{first}{TIMELINE_END}")?;
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
        Ok(Self {
            started: Instant::now(),
            origins: BTreeMap::new(),
            pending: VecDeque::new(),
            totals: BTreeMap::new(),
            streams: Vec::new(),
            timeline,
            table: folder.join("kernels.txt"),
            table_written: None,
        })
    }

    pub fn finish(&mut self, cuda: &Cuda, mut interval: Interval) -> Result<()> {
        interval.events[1] = mark(cuda, interval.stream)?;
        self.pending.push_back(interval);
        Ok(())
    }

    /// Takes in the launches that have finished, or with `wait` all of them.
    fn collect(&mut self, cuda: &Cuda, wait: bool) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        // While some stream is being captured, looking at an event would otherwise invalidate that.
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is a live value.
        let exchange = |mode: &mut _| unsafe { cuda.cuThreadExchangeStreamCaptureMode(mode) };
        exchange(&mut mode)?;
        let collected = self.collect_relaxed(cuda, wait);
        exchange(&mut mode)?;
        collected
    }

    fn collect_relaxed(&mut self, cuda: &Cuda, wait: bool) -> Result<()> {
        let is_over = |interval: &mut Interval| {
            let end = interval.events[1] as CUevent;
            // SAFETY: the event is ours.
            let state =
                unsafe { if wait { cuda.cuEventSynchronize(end) } else { cuda.cuEventQuery(end) } };
            !state.is_err_and(|error| error.status == CUDA_ERROR_NOT_READY)
        };
        while let Some(interval) = self.pending.pop_front_if(is_over) {
            let ([start, end], (origin, origin_time)) =
                (interval.events, self.origins[&interval.context]);
            // A launch that failed has no time.
            if let Ok(duration) = microseconds(cuda, start, end) {
                self.add(
                    &interval,
                    origin_time + microseconds(cuda, origin, start).unwrap_or(0.0),
                    duration,
                )?;
            }
            interval.discard(cuda);
        }
        if wait || self.table_written.is_none_or(|written| written.elapsed() > TABLE_PERIOD) {
            self.write_table()?;
        }
        Ok(())
    }

    fn add(&mut self, interval: &Interval, start: f64, duration: f64) -> Result<()> {
        let total = self.totals.entry(interval.name.clone()).or_default();
        total.launches += 1;
        total.microseconds += duration;
        total.longest = total.longest.max(duration);
        let track =
            self.streams.iter().position(|&stream| stream == interval.stream).unwrap_or_else(
                || {
                    self.streams.push(interval.stream);
                    self.streams.len() - 1
                },
            );
        let event = json!({"ph": "X", "name": &*interval.name, "pid": std::process::id(), "tid": track + 1, "ts": start, "dur": duration});
        self.timeline.seek(SeekFrom::End(-(TIMELINE_END.len() as i64)))?;
        Ok(self.timeline.write_all(format!(",\n{event}{TIMELINE_END}").as_bytes())?)
    }

    fn write_table(&mut self) -> Result<()> {
        let mut rows: Vec<_> = self.totals.iter().collect();
        rows.sort_by(|a, b| b.1.microseconds.total_cmp(&a.1.microseconds));
        let mut text = format!(
            "# zluda kernel times, version 1\n{:>9} {:>14} {:>12} {:>12}  kernel\n",
            "launches", "total us", "mean us", "longest us"
        );
        for (name, Total { launches, microseconds, longest }) in rows {
            let mean = microseconds / *launches as f64;
            writeln!(
                text,
                "{launches:>9} {microseconds:>14.1} {mean:>12.1} {longest:>12.1}  {}",
                name.escape_debug()
            )?;
        }
        self.table_written = Some(Instant::now());
        Ok(std::fs::write(&self.table, text)?)
    }
}

fn settle(tracer: &Tracer, timings: &mut Timings) {
    if let Err(error) = timings.collect(&tracer.cuda, true).and_then(|()| timings.write_table()) {
        tracer.log.note(format_args!("kernel times are incomplete: {error}"));
    }
}

/// Events end with their context, so they are read first.
pub fn before(tracer: &Tracer, call: &Call) {
    if ["cuCtxDestroy", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset"]
        .contains(&call.entry.name)
    {
        let timings = &mut *tracer.timings.lock();
        settle(tracer, timings);
        timings.pending.clear();
        timings.origins.clear();
    }
}

pub fn after(tracer: &Tracer, call: &Call) {
    let name = call.entry.name;
    if (name.contains("Synchronize") || name.contains("Launch") || name.starts_with("cuMemcpy"))
        && let Err(error) = tracer.timings.lock().collect(&tracer.cuda, false)
    {
        tracer.log.note(format_args!("kernel times are incomplete: {error}"));
    }
}

extern "C" fn at_exit() {
    // The driver may be gone by now, so only what has been read is written.
    if let Some(tracer) = tracer()
        && let Some(mut timings) = tracer.timings.try_lock()
        && let Err(error) = timings.write_table()
    {
        tracer.log.note(error);
    }
}
