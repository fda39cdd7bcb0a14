//! One kernel to run, and how it is made from a template.

mod expand;
mod kernel;
mod operand;
mod values;

use anyhow::{Context, Result, bail};
pub use operand::{Element, Operand};
pub use values::Random;

/// Which driver a kernel is for. They differ only where the recording GPU lacks an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Record,
    Check,
}

/// How far a float result may be from NVIDIA's. Any NaN equals any NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub ulps: u64,
    pub absolute: f64,
    /// Results are flushed, so zero is one unit from the least normal number.
    pub flushed: bool,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// File, line and the alternatives chosen.
    pub name: String,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// One thread runs per sample.
    pub samples: usize,
    pub block: usize,
    pub shared_bytes: u32,
    pub cooperative: bool,
    /// NVIDIA's assembler is told not to optimise it.
    pub unoptimised: bool,
    pub tolerance: Tolerance,
    /// The words of a `texture` or `surface` setting, that word included.
    pub image: Vec<String>,
    target: String,
    lines: Vec<String>,
}

impl Case {
    /// Reads every template of a file.
    pub fn parse_all(file: &str, text: &str) -> Result<Vec<Self>> {
        let mut templates: Vec<(usize, String)> = Vec::new();
        let mut defaults = "";
        for (number, line) in (1..).zip(text.lines()) {
            match (line.trim_start(), templates.last_mut()) {
                (content, _) if content.is_empty() || content.starts_with('#') => {}
                (content, _) if content.starts_with("!!") => defaults = &content[1..],
                (content, Some((_, template))) if content != line => {
                    *template += &format!("\n{content}")
                }
                (content, _) => templates.push((number, format!("{defaults}\n{content}"))),
            }
        }
        let mut cases = Vec::new();
        for (line, template) in templates {
            for (choices, text) in expand::expand(&template) {
                let name = format!("{file}:{line}[{}]", choices.join(" "));
                cases.push(Self::parse(name.clone(), &text).context(name)?);
            }
        }
        Ok(cases)
    }

    /// Reads a template that has no alternatives left.
    pub fn parse(name: String, text: &str) -> Result<Self> {
        let mut case = Self {
            name,
            inputs: Vec::new(),
            outputs: Vec::new(),
            samples: 512,
            block: 128,
            shared_bytes: 0,
            cooperative: false,
            unoptimised: false,
            tolerance: Tolerance::default(),
            image: Vec::new(),
            target: "sm_86".to_owned(),
            lines: Vec::new(),
        };
        for line in text.lines() {
            let (code, settings) = line
                .split_once(" ! ")
                .or(line.strip_prefix('!').map(|rest| ("", rest)))
                .unwrap_or((line, ""));
            for setting in settings.split(';').filter(|setting| !setting.trim().is_empty()) {
                case.apply(setting).with_context(|| format!("in the setting `{setting}`"))?;
            }
            if !code.is_empty() {
                let code = operand::extract(code, &mut case.inputs, &mut case.outputs)?;
                case.lines.push(code);
            }
        }
        case.samples = case.samples.next_multiple_of(case.block);
        Ok(case)
    }

    fn apply(&mut self, setting: &str) -> Result<()> {
        match setting.split_whitespace().collect::<Vec<_>>()[..] {
            ["samples", count] => self.samples = count.parse()?,
            ["block", threads] => self.block = threads.parse()?,
            ["shared", bytes] => self.shared_bytes = bytes.parse()?,
            ["cooperative"] => self.cooperative = true,
            ["unoptimised"] => self.unoptimised = true,
            ["ulps", count] => self.tolerance.ulps = count.parse()?,
            ["flushed"] => self.tolerance.flushed = true,
            ["absolute", bound] => self.tolerance.absolute = bound.parse()?,
            ["target", target] => self.target = target.to_owned(),
            ref words @ ["texture" | "surface", ..] => {
                self.image = words.iter().map(ToString::to_string).collect()
            }
            _ => bail!("it is not known"),
        }
        Ok(())
    }

    /// A column of `samples` values per input.
    pub fn input_values(&self) -> Vec<u64> {
        values::generate(&self.inputs, self.samples)
    }

    /// Changes with anything that could change the results, and so finds a case's recording.
    pub fn key(&self) -> u64 {
        let Self { samples, block, shared_bytes, cooperative, image, .. } = self;
        let mut bytes =
            format!("{samples} {block} {shared_bytes} {cooperative} {}\n", image.join(" "))
                .into_bytes();
        bytes.extend(self.unoptimised.then_some(0));
        bytes.extend(self.ptx(Side::Record).bytes());
        bytes.extend(self.input_values().iter().flat_map(|value| value.to_le_bytes()));
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// The case's first line of code.
    pub fn summary(&self) -> &str {
        self.lines.first().map_or("", String::as_str)
    }
}
