//! The local time, in the two forms that `nvidia-smi` prints.

use std::time::{SystemTime, UNIX_EPOCH};

/// The calendar's fields, and the milliseconds.
fn now() -> (libc::tm, u32) {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let seconds = since.as_secs() as libc::time_t;
    // SAFETY: zeroes are a valid result, which the call then fills in.
    unsafe {
        let mut time = std::mem::zeroed();
        #[cfg(unix)]
        libc::localtime_r(&seconds, &mut time);
        #[cfg(windows)]
        libc::localtime_s(&mut time, &seconds);
        (time, since.subsec_millis())
    }
}

fn of_day(time: &libc::tm) -> String {
    format!("{:02}:{:02}:{:02}", time.tm_hour, time.tm_min, time.tm_sec)
}

/// Such as `2025/03/09 14:05:00.250`.
pub fn stamp() -> String {
    let (time, milliseconds) = now();
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    format!("{year}/{month:02}/{day:02} {}.{milliseconds:03}", of_day(&time))
}

/// Such as `Sun Mar  9 14:05:00 2025`.
pub fn heading() -> String {
    let (time, _) = now();
    let weekday = &"SunMonTueWedThuFriSat"[3 * time.tm_wday as usize..][..3];
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * time.tm_mon as usize..][..3];
    format!("{weekday} {month} {:2} {} {}", time.tm_mday, of_day(&time), time.tm_year + 1900)
}
