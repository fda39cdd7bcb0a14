//! calls.log. Nothing is buffered, and a call is written before it is made, so a crash loses nothing.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use parking_lot::Mutex;

use crate::system::thread;

pub struct Log(Mutex<State>);

struct State {
    file: File,
    calls: u64,
    /// The call whose line has no end yet.
    open: Option<u64>,
}

pub struct Line {
    call: u64,
    function: String,
}

impl State {
    fn write(&mut self, text: &str) {
        let interruption = if self.open.take().is_some() { " ...\n" } else { "" };
        if let Err(error) = self.file.write_all([interruption, text].concat().as_bytes()) {
            host::log::error(format_args!("the trace is incomplete: {error}"));
        }
    }
}

impl Log {
    pub fn create(path: &Path, driver: &Path) -> io::Result<Self> {
        let mut file = File::create(path)?;
        writeln!(file, "# zluda trace, version 1, of {}", driver.display())?;
        Ok(Self(Mutex::new(State { file, calls: 0, open: None })))
    }

    pub fn begin(&self, function: &str, arguments: &str) -> Line {
        let mut state = self.0.lock();
        state.write(&format!("[{}] {function}({arguments})", thread()));
        state.calls += 1;
        state.open = Some(state.calls);
        Line { call: state.calls, function: function.to_owned() }
    }

    pub fn end(&self, line: &Line, outcome: &str) {
        let mut state = self.0.lock();
        match state.open.take_if(|open| *open == line.call) {
            Some(_) => state.write(&format!(" = {outcome}\n")),
            None => state.write(&format!("[{}] ... {} = {outcome}\n", thread(), line.function)),
        }
    }

    pub fn note(&self, text: impl Display) {
        self.0.lock().write(&format!(
            "# {}\n",
            host::log::printable(&text.to_string()).replace('\n', "\n# ")
        ));
    }
}
