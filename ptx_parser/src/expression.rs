//! Numbers and constant expressions (PTX ISA, "Constants").

use crate::cursor::Cursor;
use crate::{Constant, Result};

/// Binary operators and how tightly they bind. Longer spellings come first.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

impl Constant {
    /// The bits of an integer, or `None` for a floating-point number.
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    pub fn to_f32_bits(self) -> u32 {
        match self {
            Self::Single(bits) => bits,
            other => (other.to_f64() as f32).to_bits(),
        }
    }

    fn truth(value: bool) -> Self {
        Self::Signed(value.into())
    }
}

impl Cursor<'_> {
    /// A literal without a sign.
    pub fn number(&mut self) -> Result<Constant> {
        let (mut length, mut value) = (0, 0);
        while length < 18 && self.byte(length).is_ascii_digit() {
            value = value * 10 + i64::from(self.byte(length) - b'0');
            length += 1;
        }
        let is_decimal = length == 1 || length > 1 && self.peek() != b'0';
        if is_decimal && self.word_end(length) == length && self.byte(length) != b'.' {
            self.take(length);
            return Ok(Constant::Signed(value));
        }
        if length == 0 && !(self.peek() == b'.' && self.byte(1).is_ascii_digit()) {
            return Err(self.expected("a number"));
        }
        let word = self.ahead(self.literal_length());
        let constant = literal(word).ok_or_else(|| self.error("this is not a valid number"))?;
        self.take(word.len());
        Ok(constant)
    }

    fn literal_length(&self) -> usize {
        let mut end = self.word_end(0);
        if self.peek() == b'0' && matches!(self.byte(1) | 0x20, b'x' | b'f' | b'd' | b'b') {
            return end;
        }
        if self.byte(end) == b'.' {
            end = self.word_end(end + 1);
        }
        if self.byte(end - 1) | 0x20 == b'e' && matches!(self.byte(end), b'+' | b'-') {
            end = self.word_end(end + 1);
        }
        end
    }

    /// An integer literal that is at most `limit`.
    pub fn count(&mut self, limit: u64) -> Result<u64> {
        let start = self.clone();
        let value = self.number()?.integer().filter(|&value| value <= limit);
        value.ok_or_else(|| start.expected(&format!("an integer of at most {limit}")))
    }

    pub fn integer_expression(&mut self) -> Result<i64> {
        let start = self.clone();
        let value = self.expression()?.integer();
        value.map(|value| value as i64).ok_or_else(|| start.expected("an integer"))
    }

    /// The `+ 4` or `- 4` after a name, or 0.
    #[inline]
    pub fn displacement(&mut self) -> Result<i64> {
        if self.eat(b'+') || self.peek() == b'-' { self.integer_expression() } else { Ok(0) }
    }

    pub fn expression(&mut self) -> Result<Constant> {
        let first = self.unary()?;
        self.expression_from(first)
    }

    /// The rest of an expression whose first operand has been read.
    pub fn expression_from(&mut self, first: Constant) -> Result<Constant> {
        if matches!(self.peek(), b',' | b';' | b']' | b'}') {
            return Ok(first);
        }
        let condition = self.binary(first, 0)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        self.enter()?;
        let when_true = self.expression()?;
        self.expect(b':')?;
        let when_false = self.expression()?;
        self.leave();
        Ok(if condition.to_f64() != 0.0 { when_true } else { when_false })
    }

    fn binary(&mut self, mut left: Constant, looser: u8) -> Result<Constant> {
        while let Some(&(operator, binding)) =
            OPERATORS.iter().find(|(spelling, _)| self.rest().starts_with(spelling.as_bytes()))
            && binding > looser
        {
            let start = self.clone();
            self.take(operator.len());
            let right = self.unary()?;
            self.enter()?;
            let right = self.binary(right, binding)?;
            self.leave();
            left = apply(operator, left, right)
                .ok_or_else(|| start.error(format!("`{operator}` has no value here")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        if self.eat_name("WARP_SZ") {
            return Ok(Constant::Signed(32));
        }
        let operator = self.peek();
        if !matches!(operator, b'(' | b'+' | b'-' | b'!' | b'~') {
            return self.number();
        }
        self.enter()?;
        self.take(1);
        let value = match operator {
            b'(' => self.parenthesized()?,
            b'+' => self.unary()?,
            b'-' => match self.unary()? {
                Constant::Signed(value) => Constant::Signed(value.wrapping_neg()),
                Constant::Unsigned(value) => Constant::Unsigned(value.wrapping_neg()),
                Constant::Single(bits) => Constant::Single(bits ^ 1 << 31),
                Constant::Double(value) => Constant::Double(-value),
            },
            b'!' => Constant::truth(self.unary_integer()? == 0),
            _ => Constant::Unsigned(!self.unary_integer()?),
        };
        self.leave();
        Ok(value)
    }

    fn unary_integer(&mut self) -> Result<u64> {
        let start = self.clone();
        self.unary()?.integer().ok_or_else(|| start.expected("an integer"))
    }

    /// What follows a `(`: a cast or an expression.
    fn parenthesized(&mut self) -> Result<Constant> {
        let signed = self.eat_directive("s64");
        if signed || self.eat_directive("u64") {
            self.expect(b')')?;
            let bits = self.unary_integer()?;
            return Ok(if signed {
                Constant::Signed(bits as i64)
            } else {
                Constant::Unsigned(bits)
            });
        }
        let value = self.expression()?;
        self.expect(b')')?;
        Ok(value)
    }
}

fn literal(word: &str) -> Option<Constant> {
    let prefix = match word.as_bytes() {
        [b'0', letter, ..] => letter.to_ascii_lowercase(),
        _ => 0,
    };
    let (radix, digits) = match prefix {
        b'f' if word.len() == 10 => {
            return u32::from_str_radix(&word[2..], 16).ok().map(Constant::Single);
        }
        b'd' if word.len() == 18 => {
            let bits = u64::from_str_radix(&word[2..], 16).ok()?;
            return Some(Constant::Double(f64::from_bits(bits)));
        }
        b'x' => (16, &word[2..]),
        b'b' => (2, &word[2..]),
        _ if word.contains(['.', 'e', 'E']) => return word.parse().ok().map(Constant::Double),
        b'0'..=b'9' => (8, word),
        _ => (10, word),
    };
    let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
    Some(match i64::try_from(value) {
        Ok(value) if !digits.ends_with('U') => Constant::Signed(value),
        _ => Constant::Unsigned(value),
    })
}

fn compare<T: PartialOrd>(operator: &str, left: T, right: T) -> Option<Constant> {
    Some(Constant::truth(match operator {
        "==" => left == right,
        "!=" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        ">=" => left >= right,
        _ => return None,
    }))
}

fn apply(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.to_f64(), right.to_f64());
        return Some(Constant::Double(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return compare(operator, a, b),
        }));
    };
    let is_signed = |constant| matches!(constant, Constant::Signed(_));
    let signed = is_signed(left) && (is_signed(right) || matches!(operator, "<<" | ">>"));
    let bits = match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" if signed => (a as i64).checked_div(b as i64)? as u64,
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a.unbounded_shl(b as u32),
        ">>" if signed => (a as i64).unbounded_shr(b as u32) as u64,
        ">>" => a.unbounded_shr(b as u32),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => return Some(Constant::truth(a != 0 && b != 0)),
        "||" => return Some(Constant::truth(a != 0 || b != 0)),
        _ if signed => return compare(operator, a as i64, b as i64),
        _ => return compare(operator, a, b),
    };
    Some(if signed { Constant::Signed(bits as i64) } else { Constant::Unsigned(bits) })
}
