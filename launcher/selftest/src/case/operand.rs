//! Inputs (`<name:type[range]`) and outputs (`>name:type`), declared where they are used.

use anyhow::{Context, Result, bail};

/// What one lane of a value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Integer { bits: u32 },
    Float { exponent: u32, fraction: u32 },
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Integer { bits } => bits,
            Self::Float { exponent, fraction } => 1 + exponent + fraction,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    fn parse(name: &str) -> Option<Self> {
        let float = |exponent, fraction| Some(Self::Float { exponent, fraction });
        match name {
            "pred" => Some(Self::Integer { bits: 1 }),
            "e4m3" => float(4, 3),
            "e5m2" => float(5, 2),
            "f16" => float(5, 10),
            "bf16" => float(8, 7),
            "f32" | "tf32" => float(8, 23),
            "f64" => float(11, 52),
            _ => Some(Self::Integer { bits: name.strip_prefix(['b', 's', 'u'])?.parse().ok()? }),
        }
    }
}

/// Which values an input takes.
#[derive(Clone, Copy, Debug)]
pub enum Range {
    /// Edge values, then random ones.
    Any,
    /// `[a..b]`, ends included.
    Between(f64, f64),
    /// `[whole]`: floats from -4 to 4, whose sums of products are exact in any order.
    Whole,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub register: String,
    pub element: Element,
    pub lanes: u32,
    pub range: Range,
}

impl Operand {
    /// 1 for a predicate.
    pub fn bits(&self) -> u32 {
        self.element.bits() * self.lanes
    }

    pub fn bytes(&self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    fn parse(text: &str, anonymous: String) -> Result<Self> {
        let (register, text) =
            text.split_once(':').map_or((anonymous, text), |(name, text)| (name.to_owned(), text));
        let (name, range) = text.split_once('[').unwrap_or((text, ""));
        let (element, lanes) = name.split_once('x').unwrap_or((name, "1"));
        let range = match range.trim_end_matches(']') {
            "" => Range::Any,
            "whole" => Range::Whole,
            range => match range.split_once("..") {
                Some((low, high)) => Range::Between(low.parse()?, high.parse()?),
                None => bail!("`{range}` is no range"),
            },
        };
        let element = Element::parse(element).with_context(|| format!("`{name}` is no type"))?;
        Ok(Self { register, element, lanes: lanes.parse()?, range })
    }
}

/// Replaces each declaration in a line by its register. `<type*4` stands for four of them.
pub fn extract(
    mut line: &str,
    inputs: &mut Vec<Operand>,
    outputs: &mut Vec<Operand>,
) -> Result<String> {
    let mut code = String::new();
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == ':';
    while let Some(at) = line.find(['<', '>']) {
        let (before, sign, rest) = (&line[..at], &line[at..=at], &line[at + 1..]);
        code += before;
        // `%r<4>` is PTX's own.
        if !rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            (code, line) = (code + sign, rest);
            continue;
        }
        let mut end = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        if rest[end..].starts_with('[') {
            end += rest[end..].find(']').context("a range is not closed")? + 1;
        }
        let (declaration, mut count);
        (declaration, line, count) = (&rest[..end], &rest[end..], 1);
        if let Some(rest) = line.strip_prefix('*') {
            let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
            (count, line) = (rest[..digits].parse()?, &rest[digits..]);
        }
        let (list, prefix) =
            if sign == "<" { (&mut *inputs, "in") } else { (&mut *outputs, "out") };
        for index in 0..count {
            let operand = Operand::parse(declaration, format!("{prefix}{}", list.len()))?;
            code += &format!("{}{}", if index > 0 { ", " } else { "" }, operand.register);
            list.push(operand);
        }
    }
    Ok(code + line)
}
