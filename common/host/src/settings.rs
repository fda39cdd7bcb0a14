//! Reading environment variables.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// An environment variable; an empty one counts as unset.
pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable's value, which `parse` sees trimmed and in lower case. The error is a message for the
/// user, which says that the value must be `wanted`.
pub fn parsed_setting<T>(
    name: &str,
    wanted: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(value) = setting(name) else { return Ok(None) };
    let parsed = parse(&value.to_string_lossy().trim().to_ascii_lowercase());
    parsed.map(Some).ok_or_else(|| format!("{name} is {value:?}; it must be {wanted}"))
}

/// For a setting that a program can do without: a bad value is a warning, and counts as unset.
pub fn or_warn<T>(setting: Result<Option<T>, String>) -> Option<T> {
    setting.map_err(crate::log::warning).ok().flatten()
}

/// A variable that is on or off.
pub fn switch_setting(name: &str) -> Result<Option<bool>, String> {
    parsed_setting(name, "1 or 0", |text| match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

/// A variable that holds a number of seconds.
pub fn time_setting(name: &str) -> Result<Option<Duration>, String> {
    parsed_setting(name, "a positive number of seconds", |text| {
        let seconds = text.trim_end_matches('s').trim().parse::<f64>().ok()?;
        // Any more could not be added to the clock.
        Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero()).map(|it| it.min(YEAR))
    })
}

/// A variable that holds a path, made absolute. A `~` that no shell expanded is the home folder.
pub fn path_setting(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(setting(name)?);
    let at_home =
        path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    std::path::absolute(at_home.unwrap_or(path)).ok()
}
