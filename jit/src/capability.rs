//! The compute capability that devices report, which decides the PTX that is used.

/// 8.6, unless the user asks for another.
pub const DEFAULT_CAPABILITY: u32 = 86;

/// Such as 86 for 8.6. The error is a message for the user.
pub fn capability() -> Result<u32, String> {
    capability_or(DEFAULT_CAPABILITY)
}

/// The same, for a program that needs another default.
pub fn capability_or(default: u32) -> Result<u32, String> {
    let setting =
        host::settings::parsed_setting("ZLUDA_COMPUTE_CAPABILITY", "a number such as 8.6", parse);
    Ok(setting?.unwrap_or(default))
}

/// Says so if a module's PTX is all for later GPUs than we report. Most packages ship only such PTX,
/// and work. But a program that is told of a GPU before 8.0 chooses kernels which that PTX leaves empty.
pub(crate) fn note_newer_ptx(oldest: u32, reported: u32) {
    const AMPERE: u32 = 80;
    let (major, minor) = (reported / 10, reported % 10);
    let fact = format_args!(
        "the oldest PTX of a module is for compute_{oldest}, and the device reports {major}.{minor}"
    );
    if reported < AMPERE && oldest >= AMPERE {
        host::log::warning(format_args!(
            "{fact}, so the program may choose kernels that do nothing; unset ZLUDA_COMPUTE_CAPABILITY"
        ));
    } else if oldest > reported {
        host::log::debug(fact);
    }
}

fn parse(text: &str) -> Option<u32> {
    let text = text.trim_start_matches("sm_").trim_start_matches("compute_");
    let number = match text.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
        _ => text.parse(),
    };
    number.ok().filter(|number| (30..1000).contains(number))
}

#[cfg(test)]
mod tests {
    #[test]
    fn capabilities_have_several_spellings() {
        for (text, expected) in
            [("8.6", 86), ("75", 75), ("sm_89", 89), ("compute_120", 120), ("12.0", 120)]
        {
            assert_eq!(super::parse(text), Some(expected));
        }
        for text in ["8", "8.60", "eight", "-86", "8.6.1", ""] {
            assert_eq!(super::parse(text), None);
        }
    }
}
