//! Variables, their initialisers, and parameter lists.

use crate::cursor::Cursor;
use crate::{
    Constant, Error, InitialAddress, Initializer, Linkage, Result, Signature, Space, Span, Type,
    Variable, limits,
};

impl Cursor<'_> {
    /// Reads what follows a state space up to the first name, as a variable to copy for each name.
    pub fn variable_kind(&mut self, linkage: Linkage, space: Space) -> Result<Variable> {
        self.skip_bank(space)?;
        let (mut ty, mut vector, mut align, mut managed) = (None, 1, 0, false);
        let mut describes_pointee = false;
        loop {
            if let Some(found) = self.directive_as(Type::named) {
                ty = Some(found);
            } else if let Some(length) = self.directive_as(vector_length) {
                vector = length;
            } else if self.eat_directive("align") {
                let start = self.clone();
                let bytes = self.count(limits::ALIGNMENT)?;
                if !bytes.is_power_of_two() {
                    return Err(start.expected("a power of two"));
                }
                if !describes_pointee {
                    align = bytes as u32;
                }
            } else if self.eat_directive("ptr") {
                describes_pointee = true;
                self.directive_as(Space::named);
            } else if self.eat_directive("attribute") {
                managed |= self.attributes()?;
            } else {
                break;
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        let size = ty.bytes() * u32::from(vector);
        Ok(Variable {
            name: Span::default(),
            linkage,
            space,
            ty,
            vector,
            size: size.into(),
            align: align.max(size),
            managed,
            initializer: None,
        })
    }

    /// Reads the list after `.attribute`, and says whether it holds `.managed`.
    pub fn attributes(&mut self) -> Result<bool> {
        self.expect(b'(')?;
        let mut managed = false;
        loop {
            if self.eat_directive("managed") {
                managed = true;
            } else if self.eat_directive("unified") {
                // The identifier pairs the symbol with its copies on other devices.
                self.expect(b'(')?;
                self.number()?;
                self.expect(b',')?;
                self.number()?;
                self.expect(b')')?;
            } else {
                return Err(self.expected("`.managed` or `.unified`"));
            }
            if !self.eat(b',') {
                self.expect(b')')?;
                return Ok(managed);
            }
        }
    }

    /// Reads the dimensions and the initialiser that follow a variable's name.
    pub fn variable(&mut self, kind: &Variable, name: Span) -> Result<Variable> {
        let mut variable = Variable { name, ..kind.clone() };
        let mut lengths = Vec::new();
        while self.eat(b'[') {
            let is_open = lengths.is_empty() && self.peek() == b']';
            lengths.push(if is_open { 0 } else { self.integer_expression()? as u64 });
            self.expect(b']')?;
        }
        if kind.vector > 1 {
            lengths.push(kind.vector.into());
        }
        // The bytes in the whole, then in a row of each dimension, down to one element.
        let mut sizes = vec![u64::from(kind.ty.bytes()); lengths.len() + 1];
        for (level, length) in lengths.iter().enumerate().rev() {
            let size = length.checked_mul(sizes[level + 1]);
            sizes[level] =
                size.filter(|&size| size <= limits::VARIABLE_BYTES).ok_or_else(|| {
                    Error::new(name, format!("larger than {} bytes", limits::VARIABLE_BYTES))
                })?;
        }
        variable.size = sizes[0];
        if self.eat(b'=') {
            let mut initializer = Initializer::default();
            let end = self.initial_value(kind.ty, &sizes, 0, &mut initializer)?;
            if variable.size == 0 {
                variable.size = end;
            }
            variable.initializer = Some(Box::new(initializer));
        }
        Ok(variable)
    }

    /// Reads an element or a list in braces that is meant for `start`, and returns where it ends.
    /// As in NVIDIA's assembler, and unlike in C, values follow each other even after a short row.
    fn initial_value(
        &mut self,
        ty: Type,
        sizes: &[u64],
        start: u64,
        into: &mut Initializer,
    ) -> Result<u64> {
        if sizes.len() == 1 || self.peek() != b'{' {
            self.initial_element(ty, into)?;
            return Ok(start + u64::from(ty.bytes()));
        }
        self.enter()?;
        self.take(1);
        let mut end = start;
        while self.peek() != b'}' {
            if sizes[0] != 0 && end >= start + sizes[0] || end > limits::VARIABLE_BYTES {
                return Err(self.error("more initial values than the variable holds"));
            }
            end = self.initial_value(ty, &sizes[1..], end, into)?;
            if !self.eat(b',') {
                break;
            }
        }
        self.expect(b'}')?;
        self.leave();
        Ok(end.max(start + sizes[0]))
    }

    fn initial_element(&mut self, ty: Type, into: &mut Initializer) -> Result<()> {
        let (offset, size) = (into.bytes.len() as u64, ty.bytes() as u8);
        let mut address =
            InitialAddress { offset, size, shift: 0, symbol: Span::default(), addend: 0 };
        let start = self.position();
        let value = if self.peek().is_ascii_digit() {
            let first = self.number()?;
            if self.eat(b'(') {
                // `0xFF00(x)` is the second byte of x.
                let mask = first.integer().unwrap_or(0);
                address.shift = (mask.trailing_zeros() & 56) as u8;
                address.size = 1;
                if mask != 0xff << address.shift {
                    return Err(Error::new(Span { start, end: start }, "a mask must be one byte"));
                }
                let value = self.constant_or_address(&mut address)?;
                self.expect(b')')?;
                value
                    .and_then(Constant::integer)
                    .map(|bits| Constant::Unsigned((bits & mask) >> address.shift))
            } else {
                Some(self.expression_from(first)?)
            }
        } else {
            self.constant_or_address(&mut address)?
        };
        let bits = match (value, ty) {
            (None, _) => {
                into.addresses.push(address);
                0
            }
            (Some(value), Type::F32) => value.to_f32_bits().into(),
            (Some(value), Type::F64) => value.to_f64().to_bits(),
            (Some(Constant::Single(bits)), Type::B32) => bits.into(),
            (Some(Constant::Double(value)), Type::B64) => value.to_bits(),
            (Some(value), _) => value.integer().ok_or_else(|| {
                Error::new(Span { start, end: start }, format!("not a value of `.{}`", ty.name()))
            })?,
        };
        into.bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..size.into()]);
        Ok(())
    }

    /// Returns a constant, or fills in `address` from `name + 4` or `generic(name) + 4`.
    fn constant_or_address(&mut self, address: &mut InitialAddress) -> Result<Option<Constant>> {
        if matches!(self.peek_name(), None | Some("WARP_SZ")) {
            return self.expression().map(Some);
        }
        address.symbol = self.name()?;
        if address.symbol.of(self.text) == "generic" && self.eat(b'(') {
            address.symbol = self.name()?;
            self.expect(b')')?;
        }
        address.addend = self.displacement()?;
        Ok(None)
    }

    /// Reads `(results) name (parameters)`, where either list may be missing.
    pub fn signature(&mut self) -> Result<(Span, Signature)> {
        let results = self.parameters()?;
        let name = self.name()?;
        Ok((name, Signature { results, parameters: self.parameters()? }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        let mut parameters = Vec::new();
        if !self.eat(b'(') || self.eat(b')') {
            return Ok(parameters);
        }
        loop {
            let space = self.directive_as(|word| {
                Space::named(word).filter(|space| matches!(space, Space::Param | Space::Reg))
            });
            let space = space.ok_or_else(|| self.expected("`.param` or `.reg`"))?;
            let kind = self.variable_kind(Linkage::Internal, space)?;
            let name = self.name()?;
            parameters.push(self.variable(&kind, name)?);
            if !self.eat(b',') {
                self.expect(b')')?;
                return Ok(parameters);
            }
        }
    }

    /// Reads the strings after `.pragma`, and says whether one forbids unrolling.
    /// Reads the rest of a `.pragma`, and says whether it has the string `wanted`.
    pub fn pragma(&mut self, wanted: &str) -> Result<bool> {
        let mut has_it = self.string()? == wanted;
        while self.eat(b',') {
            has_it |= self.string()? == wanted;
        }
        self.expect(b';')?;
        Ok(has_it)
    }

    /// Steps over a `.file`, a `.loc` or a preprocessor's line marker, if one is next.
    pub fn skip_debug_line(&mut self) -> Result<bool> {
        if self.eat(b'#') {
            self.eat_name("line");
            self.number()?;
            self.string()?;
            while self.peek().is_ascii_digit() {
                self.number()?;
            }
        } else if self.eat_directive("file") {
            self.number()?;
            self.string()?;
            while self.peek() == b'"' {
                self.string()?;
            }
            while self.eat(b',') {
                self.number()?;
            }
        } else if self.eat_directive("loc") {
            self.source_position()?;
            while self.eat(b',') {
                if self.eat_name("inlined_at") {
                    self.source_position()?;
                } else if self.eat_name("function_name") {
                    if self.directive_as(|_| Some(())).is_none() {
                        self.name()?;
                    }
                    self.displacement()?;
                } else {
                    return Err(self.expected("`function_name` or `inlined_at`"));
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// A file, a line and a column.
    fn source_position(&mut self) -> Result<()> {
        (0..3).try_for_each(|_| self.number().map(drop))
    }
}

fn vector_length(word: &str) -> Option<u8> {
    match word {
        "v2" => Some(2),
        "v4" => Some(4),
        "v8" => Some(8),
        _ => None,
    }
}
