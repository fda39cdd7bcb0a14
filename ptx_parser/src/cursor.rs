//! The lexer: a cursor that reads the token its caller expects, straight from the bytes.

use crate::eight::Eight;
use crate::{Error, Result, Span, limits};

const NAME_START: u8 = 1;
const NAME: u8 = 2;
const SPACE: u8 = 4;
/// What matters when stepping over a block unread.
const STRUCTURE: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => NAME_START | NAME,
            b'%' => NAME_START,
            b'0'..=b'9' => NAME,
            b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c => SPACE,
            b'{' | b'}' | b'/' | b'"' => STRUCTURE,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

fn is(byte: u8, class: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

pub fn starts_name(byte: u8) -> bool {
    is(byte, NAME_START)
}

/// Rests on the first byte of a token: every method that takes one skips the blanks after it.
#[derive(Clone)]
pub struct Cursor<'text> {
    pub text: &'text str,
    at: usize,
    depth: usize,
}

impl<'text> Cursor<'text> {
    pub fn new(text: &'text str, at: usize) -> Self {
        let mut cursor = Self { text, at, depth: 0 };
        cursor.skip_blanks();
        cursor
    }

    pub fn position(&self) -> u32 {
        self.at as u32
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The byte `ahead` places on, or 0 past the end.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(0)
    }

    pub fn rest(&self) -> &'text [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Takes `length` bytes as a token.
    #[inline]
    pub fn take(&mut self, length: usize) -> Span {
        let span = Span { start: self.at as u32, end: (self.at + length) as u32 };
        self.at += length;
        self.skip_blanks();
        span
    }

    #[inline]
    fn skip_blanks(&mut self) {
        loop {
            let byte = self.peek();
            if is(byte, SPACE) {
                self.at += 1;
            } else if byte != b'/' || !self.skip_comment() {
                return;
            }
        }
    }

    /// An unclosed comment is left in place, for the caller to stumble on.
    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match self.byte(1) {
            b'/' => Some(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            b'*' => memchr::memmem::find(&rest[2..], b"*/").map(|end| end + 4),
            _ => None,
        };
        self.at += length.unwrap_or(0);
        length.is_some()
    }

    pub fn skip_line(&mut self) {
        let rest = self.rest();
        self.take(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.take(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", byte as char))) }
    }

    /// The offset of the first byte from `from` on that cannot continue a name.
    #[inline]
    pub fn word_end(&self, from: usize) -> usize {
        let mut end = from;
        while is(self.byte(end), NAME) {
            end += 1;
        }
        end
    }

    /// The offset of the next blank, if it is near.
    #[inline]
    pub fn blank_offset(&self) -> Option<usize> {
        (0..64).step_by(8).find_map(|start| {
            let length = Eight::at(self.rest(), start)?.before_blank();
            (length < 8).then_some(start + length)
        })
    }

    /// The next `length` bytes, which must be ASCII.
    #[inline]
    pub fn ahead(&self, length: usize) -> &'text str {
        &self.text[self.at..self.at + length]
    }

    /// The name at the cursor, which stays where it is.
    #[inline]
    pub fn peek_name(&self) -> Option<&'text str> {
        starts_name(self.peek()).then(|| self.ahead(self.word_end(1)))
    }

    pub fn name(&mut self) -> Result<Span> {
        let name = self.peek_name().ok_or_else(|| self.expected("a name"))?;
        Ok(self.take(name.len()))
    }

    pub fn eat_name(&mut self, name: &str) -> bool {
        let found = self.peek_name() == Some(name);
        if found {
            self.take(name.len());
        }
        found
    }

    /// The word after the dot at the cursor, which stays where it is.
    pub fn peek_directive(&self) -> Option<&'text str> {
        (self.peek() == b'.' && starts_name(self.byte(1)))
            .then(|| &self.ahead(self.word_end(2))[1..])
    }

    /// Takes the directive at the cursor if `read` makes something of it.
    pub fn directive_as<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let word = self.peek_directive()?;
        let value = read(word)?;
        self.take(word.len() + 1);
        Some(value)
    }

    pub fn eat_directive(&mut self, name: &str) -> bool {
        self.directive_as(|word| (word == name).then_some(())).is_some()
    }

    /// Takes an opcode of `length` bytes and its dotted words, which blanks may separate.
    #[inline]
    pub fn mnemonic(&mut self, length: usize) -> Span {
        let (mut end, mut next) = (length, length);
        loop {
            match self.byte(next) {
                b'.' if next == end || starts_name(self.byte(next + 1)) => {
                    end = self.word_end(next + 1);
                }
                b':' if next == end && self.byte(next + 1) == b':' => end = self.word_end(next + 2),
                // PTX 1.x has `ld.const[2].f32`.
                b'[' if next == end
                    && self.ahead(end).ends_with(".const")
                    && self.byte(self.word_end(next + 1)) == b']' =>
                {
                    end = self.word_end(next + 1) + 1;
                }
                byte if is(byte, SPACE) => {
                    next += 1;
                    continue;
                }
                _ => return self.take(end),
            }
            next = end;
        }
    }

    /// Takes a quoted string and returns what is between the quotes.
    pub fn string(&mut self) -> Result<&'text str> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let mut end = 1;
        loop {
            match self.rest().get(end) {
                Some(b'"') => break,
                Some(b'\\') => end += 2,
                Some(b'\n') | None => return Err(self.error("this string is not closed")),
                Some(_) => end += 1,
            }
        }
        Ok(&self.take(end + 1).of(self.text)[1..end])
    }

    /// Steps over a block in braces without reading it.
    pub fn skip_block(&mut self) -> Result<Span> {
        let start = self.position();
        let unclosed = self.error("this `{` is not closed");
        self.expect(b'{')?;
        let mut depth = 1usize;
        while let Some(skipped) = self.rest().iter().position(|&byte| is(byte, STRUCTURE)) {
            self.at += skipped;
            match self.peek() {
                b'{' => depth += 1,
                b'}' if depth == 1 => return Ok(Span { start, end: self.take(1).end }),
                b'}' => depth -= 1,
                b'"' if self.string().is_ok() => continue,
                b'"' => {
                    self.skip_line();
                    continue;
                }
                _ if self.skip_comment() => continue,
                _ if self.byte(1) == b'*' => return Err(self.error("this comment is not closed")),
                _ => {}
            }
            self.at += 1;
        }
        Err(unclosed)
    }

    /// Counts one more level of nesting, until [`Self::leave`].
    pub fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(self.error(format!("nested more than {} deep", limits::NESTING)));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    #[cold]
    pub fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(Span { start: self.position(), end: self.position() }, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let found = match self.text[self.at..].chars().next() {
            None => "the end of the text".to_owned(),
            Some('/') if self.byte(1) == b'*' => "a comment that is not closed".to_owned(),
            Some(first)
                if first == '.' || first.is_ascii() && is(first as u8, NAME | NAME_START) =>
            {
                format!("`{}`", self.ahead(self.word_end(1).min(80)))
            }
            Some(first) => format!("`{}`", first.escape_debug()),
        };
        self.error(format!("expected {what}, found {found}"))
    }
}
