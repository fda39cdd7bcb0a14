//! Results against a recording. Both are each output's column at its own width, then any surface.

use std::fmt::Write;

use crate::Outcome;
use crate::case::{Case, Element, Operand, Tolerance};
use crate::known::DIFFERENCES;

const SHOWN: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// It differs only as it is known to, for this reason.
    Known(&'static str),
    /// It is listed as a known difference, and gave NVIDIA's results.
    NoLongerDiffers,
    Failed(String),
}

/// `expected` is the case's part of [`Suite::expectations`](crate::Suite::expectations).
pub fn judge(case: &Case, expected: Option<&[u8]>, outcome: &Outcome) -> Verdict {
    let (found, expected) = match (outcome, expected) {
        (Outcome::Results(found), Some(expected)) => (found, expected),
        (Outcome::Results(_), None) => {
            return Verdict::Failed("it runs, but has not been recorded".to_owned());
        }
        (Outcome::Rejected(why) | Outcome::Failed(why), _) => return Verdict::Failed(why.clone()),
    };
    let known = DIFFERENCES.iter().find(|known| known.cases.contains(&case.summary()));
    match (differences(case, expected, found, |_, _| false), known) {
        (None, None) => Verdict::Passed,
        (None, Some(_)) => Verdict::NoLongerDiffers,
        (Some(text), None) => Verdict::Failed(text),
        (Some(_), Some(known)) => differences(case, expected, found, known.excuses)
            .map_or(Verdict::Known(known.reason), Verdict::Failed),
    }
}

/// Describes the first differences, if there are any.
fn differences<'a>(
    case: &Case,
    mut expected: &'a [u8],
    mut found: &'a [u8],
    excuses: fn(u64, u64) -> bool,
) -> Option<String> {
    if expected.len() != found.len() {
        return Some(format!("{} bytes of results, not {}", found.len(), expected.len()));
    }
    let (mut count, mut text, inputs) = (0, String::new(), case.input_values());
    for output in &case.outputs {
        for sample in 0..case.samples {
            let [wanted, got] =
                [&mut expected, &mut found].map(|bytes| take(bytes, output.bytes()));
            if !agree(output, case.tolerance, wanted, got) && !excuses(wanted, got) {
                count += 1;
                if count <= SHOWN {
                    let inputs = inputs.iter().skip(sample).step_by(case.samples).take(6);
                    let inputs =
                        inputs.map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(", ");
                    let _ = write!(
                        text,
                        "\n    sample {sample} ({inputs}): {} is {got:#x}, NVIDIA's is {wanted:#x}",
                        output.register
                    );
                }
            }
        }
    }
    if let Some(at) = expected.iter().zip(found).position(|(wanted, got)| wanted != got) {
        count += 1;
        let _ = write!(
            text,
            "\n    surface byte {at} is {:#x}, NVIDIA's is {:#x}",
            found[at], expected[at]
        );
    }
    (count > 0).then(|| format!("{count} values differ{text}"))
}

fn take(bytes: &mut &[u8], count: usize) -> u64 {
    bytes
        .split_off(..count)
        .unwrap_or_default()
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn agree(output: &Operand, tolerance: Tolerance, wanted: u64, got: u64) -> bool {
    let element = output.element;
    (0..output.lanes).all(|lane| {
        let [wanted, got] =
            [wanted, got].map(|value| value >> (lane * element.bits()) & element.mask());
        wanted == got || close(element, tolerance, wanted, got)
    })
}

fn close(element: Element, tolerance: Tolerance, wanted: u64, got: u64) -> bool {
    let Element::Float { exponent, fraction } = element else { return false };
    let (sign, infinity) = (1 << (exponent + fraction), ((1 << exponent) - 1) << fraction);
    let nans = [wanted, got].map(|bits| bits & !sign > infinity);
    if nans.contains(&true) {
        return nans == [true; 2];
    }
    let value = |bits: u64| {
        let (field, low) = ((bits & !sign) >> fraction, bits & ((1 << fraction) - 1));
        let power = field.max(1) as i32 - ((1 << (exponent - 1)) - 1) - fraction as i32;
        let magnitude = (low | u64::from(field > 0) << fraction) as f64 * 2f64.powi(power);
        if bits & sign == 0 { magnitude } else { -magnitude }
    };
    let place = |bits: u64| match bits & !sign {
        0 if tolerance.flushed => bits | ((1 << fraction) - 1),
        1.. if tolerance.flushed && bits & infinity == 0 => bits & sign,
        _ => bits,
    };
    place(wanted).abs_diff(place(got)) <= tolerance.ulps
        || (value(wanted) - value(got)).abs() < tolerance.absolute
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tier_accepts_only_what_it_should() {
        let nan = f32::NAN.to_bits();
        let [one, minus_zero] = [1f32, -0.0].map(f32::to_bits);
        for (declaration, wanted, got, agrees) in [
            (">f32", one, one + 1, false),
            (">f32", 0, minus_zero, false),
            (">f32", nan, nan + 1, true),
            (">b32", nan, nan + 1, false),
            (">f32 ! ulps 2", one, one + 2, true),
            (">f32 ! ulps 2", one, one - 3, false),
            (">f32 ! ulps 2", 0x7f80_0000, 0x7f80_0001, false),
            (">f32 ! ulps 2", 0, 0x0080_0000, false),
            (">f32 ! ulps 2; flushed", 0, 0x0080_0000, true),
            (">f32 ! ulps 2; flushed", 0, 0x007f_ffff, false),
            (">f32 ! absolute 1e-6", one, one + 8, true),
            (">f32 ! absolute 1e-6", one, one + 9, false),
            (">f16x2", 0x7e00_3c00, 0x7fff_3c00, true),
            (">f16x2", 0x7e00_3c00, 0x7e00_3c01, false),
        ] {
            let case = Case::parse(String::new(), &format!("! block 1; samples 1\n{declaration}"))
                .unwrap();
            let found =
                differences(&case, &u32::to_le_bytes(wanted), &u32::to_le_bytes(got), |_, _| false);
            assert_eq!(found.is_none(), agrees, "{declaration} {wanted:#x} {got:#x}");
        }
    }

    #[test]
    fn a_known_difference_excuses_only_itself() {
        let text = "! block 1; samples 1\nmul.ftz.f32 >f32, <f32, <f32;";
        let case = Case::parse(String::new(), text).unwrap();
        let verdict =
            |ours: f32| judge(&case, Some(&[0; 4]), &Outcome::Results(ours.to_le_bytes().to_vec()));
        assert!(matches!(verdict(f32::MIN_POSITIVE), Verdict::Known(_)));
        assert!(matches!(verdict(-f32::MIN_POSITIVE), Verdict::Failed(_)));
        assert_eq!(verdict(0.0), Verdict::NoLongerDiffers);
    }
}
