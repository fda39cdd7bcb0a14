//! What the driver tells the user: lines on stderr that begin `zluda: `, filtered by `ZLUDA_LOG`.
//!
//! We live in other people's processes. So a message that would repeat is said once, a closed
//! stderr is no error, and text from users' files cannot act on the terminal.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Level {
    Off,
    Error,
    Warning,
    Info,
    Debug,
}

const LEVELS: [(Level, &[&str]); 5] = [
    (Level::Off, &["off", "none", "0"]),
    (Level::Error, &["error"]),
    (Level::Warning, &["warn", "warning", ""]),
    (Level::Info, &["info", "1"]),
    (Level::Debug, &["debug", "trace"]),
];

/// Why a call fails. Said once.
pub fn error(message: impl Display) {
    say_once(Level::Error, &message);
}

/// Something that the user may not expect, though the call goes on. Said once.
pub fn warning(message: impl Display) {
    say_once(Level::Warning, &message);
}

/// What was chosen, and what took time.
pub fn info(message: impl Display) {
    if level() >= Level::Info {
        say(&message.to_string());
    }
}

pub fn debug(message: impl Display) {
    if level() >= Level::Debug {
        say(&message.to_string());
    }
}

/// Whether a user is at a terminal, and has not asked for quiet.
pub fn is_watched() -> bool {
    level() >= Level::Warning && std::io::stderr().is_terminal()
}

/// What is taking so long. Said only on a terminal.
pub fn progress(message: impl Display) {
    if is_watched() {
        say(&message.to_string());
    }
}

/// `text` with its control characters spelt out, apart from line ends and tabs.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            // These change the direction of what follows.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe.extend(character.escape_default())
            }
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let setting = std::env::var_os("ZLUDA_LOG").unwrap_or_default();
        let name = setting.to_string_lossy().trim().to_ascii_lowercase();
        let known = LEVELS.iter().find(|(_, names)| names.contains(&name.as_str()));
        known.map_or_else(
            || {
                say(&format!(
                    "ZLUDA_LOG is {setting:?}; it must be off, error, warn, info or debug"
                ));
                Level::Warning
            },
            |&(level, _)| level,
        )
    })
}

fn say_once(importance: Level, message: &dyn Display) {
    /// Bounds the memory of a program that keeps failing in new ways.
    const REMEMBERED: usize = 4096;
    static SAID: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    if level() < importance {
        return;
    }
    let (text, mut hasher) = (message.to_string(), DefaultHasher::new());
    text.hash(&mut hasher);
    let is_new = match &mut *SAID.lock() {
        said if said.len() == REMEMBERED => !said.contains(&hasher.finish()),
        said => said.insert(hasher.finish()),
    };
    if is_new {
        say(&text);
    }
}

fn say(text: &str) {
    // One write, so that threads do not interleave.
    let _ = std::io::stderr().write_all(format!("zluda: {}\n", printable(text)).as_bytes());
}
