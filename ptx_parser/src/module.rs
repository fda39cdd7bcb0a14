//! The module index: every declaration, and no function body.

use crate::cursor::Cursor;
use crate::{Alias, Error, Function, Linkage, Module, Result, Space, Span, limits};

impl Module {
    /// Reads a module's declarations. A byte-order mark and trailing NULs are allowed.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > limits::MODULE_BYTES {
            let message = format!("the module is larger than {} bytes", limits::MODULE_BYTES);
            return Err(Error::new(Span::default(), message));
        }
        let text = text.trim_end_matches('\0');
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut cursor = Cursor::new(text, start);
        let mut module = Self::default();
        if !cursor.eat_directive("version") {
            return Err(cursor.expected("`.version`"));
        }
        module.version_at = cursor.position();
        module.version = cursor.version()?;
        if !cursor.eat_directive("target") {
            return Err(cursor.expected("`.target`"));
        }
        module.target = cursor.target()?;
        while !cursor.at_end() {
            cursor.item(&mut module)?;
        }
        Ok(module)
    }
}

impl Cursor<'_> {
    fn version(&mut self) -> Result<(u32, u32)> {
        let dot = self.word_end(0);
        let length = if self.byte(dot) == b'.' { self.word_end(dot + 1) } else { dot };
        let version = self.ahead(length).split_once('.');
        let version = version.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let version = version.ok_or_else(|| self.expected("a version such as `8.0`"))?;
        self.take(length);
        Ok(version)
    }

    fn target(&mut self) -> Result<u32> {
        let mut number = None;
        loop {
            let span = self.name()?;
            let word = span.of(self.text);
            let architecture = word.strip_prefix("sm_").or_else(|| word.strip_prefix("compute_"));
            match architecture.and_then(|rest| rest.trim_end_matches(['a', 'f']).parse().ok()) {
                Some(found) => number = Some(found),
                None if matches!(word, "debug" | "texmode_unified" | "texmode_independent") => {}
                // As on NVIDIA's GPUs of today, doubles stay doubles.
                None if word == "map_f64_to_f32" => {}
                None => return Err(Error::new(span, format!("unknown target `{word}`"))),
            }
            if !self.eat(b',') {
                return number.ok_or_else(|| Error::new(span, "expected a target such as `sm_80`"));
            }
        }
    }

    fn item(&mut self, module: &mut Module) -> Result<()> {
        if self.skip_debug_line()? || self.eat(b';') {
            return Ok(());
        }
        if self.rest().starts_with(b"@@DWARF") {
            self.skip_line();
        } else if self.eat_directive("section") {
            self.directive_as(|_| Some(())).ok_or_else(|| self.expected("a section name"))?;
            self.skip_block()?;
        } else if self.eat_directive("target") {
            module.target = module.target.max(self.target()?);
        } else if self.eat_directive("address_size") {
            let start = self.clone();
            if self.count(64)? != 64 {
                return Err(start.error("only `.address_size 64` is supported"));
            }
        } else if self.eat_directive("pragma") {
            self.pragma("nounroll")?;
        } else if self.eat_directive("alias") {
            let name = self.name()?;
            self.expect(b',')?;
            module.aliases.push(Alias { name, target: self.name()? });
            self.check_count(module)?;
            self.expect(b';')?;
        } else if !self.thread_declaration(module)? {
            self.definition(module)?;
        }
        Ok(())
    }

    fn definition(&mut self, module: &mut Module) -> Result<()> {
        let start = self.position();
        let linkage = self.directive_as(linkage).unwrap_or_default();
        let is_kernel = self.eat_directive("entry");
        if is_kernel || self.eat_directive("func") {
            let function = self.function(module, linkage, is_kernel)?;
            let end = function.body.map_or(self.position(), |body| body.end);
            module.functions.push(Function { span: Span { start, end }, ..function });
            return self.check_count(module);
        }
        let managed = self.eat_directive("attribute") && self.attributes()?;
        let mut kind = match self.directive_as(Space::named) {
            Some(space) => self.variable_kind(linkage, space)?,
            None if self.eat_directive("tex") => self.texture_kind(linkage)?,
            None => return Err(self.expected("a function or a variable")),
        };
        kind.managed |= managed;
        loop {
            let name = self.name()?;
            module.variables.push(self.variable(&kind, name)?);
            self.check_count(module)?;
            if !self.eat(b',') {
                return self.expect(b';');
            }
        }
    }

    fn check_count(&self, Module { functions, variables, aliases, .. }: &Module) -> Result<()> {
        if functions.len() + variables.len() + aliases.len() > limits::DECLARATIONS {
            return Err(self.error(format!("more than {} declarations", limits::DECLARATIONS)));
        }
        Ok(())
    }

    fn function(&mut self, module: &Module, linkage: Linkage, is_kernel: bool) -> Result<Function> {
        if self.eat_directive("attribute") {
            self.attributes()?;
        }
        let (name, signature) = self.signature()?;
        let mut function = Function { name, linkage, is_kernel, signature, ..Function::default() };
        self.function_directives(&mut function)?;
        if self.peek() == b'{' {
            if is_kernel {
                function.inherited = module.thread_declarations.clone();
                if module.version < (1, 4) {
                    self.inner_parameters(&mut function)?;
                }
            }
            function.body = Some(self.skip_block()?);
        } else if !self.eat(b';') && linkage != Linkage::Extern {
            return Err(self.expected("`{` or `;`"));
        }
        Ok(function)
    }

    /// Reads the directives after a signature. Those that only guide NVIDIA's register
    /// allocator or launch checks are read and not kept.
    pub fn function_directives(&mut self, function: &mut Function) -> Result<()> {
        while let Some(word) = self.peek_directive() {
            let start = self.clone();
            self.take(word.len() + 1);
            match word {
                "maxntid" => function.max_threads = Some(self.extent()?),
                "reqntid" => function.required_threads = Some(self.extent()?),
                "reqnctapercluster" => function.required_cluster = Some(self.extent()?),
                "maxnreg"
                | "minnctapersm"
                | "maxnctapersm"
                | "maxclusterrank"
                | "abi_preserve"
                | "abi_preserve_control" => drop(self.number()?),
                "noreturn" | "explicitcluster" | "blocksareclusters" => {}
                "pragma" => function.is_inline |= self.pragma("inline")?,
                _ => {
                    *self = start;
                    break;
                }
            }
        }
        Ok(())
    }

    fn extent(&mut self) -> Result<[u32; 3]> {
        let mut extent = [1; 3];
        for (axis, length) in extent.iter_mut().enumerate() {
            if axis == 0 || self.eat(b',') {
                *length = self.count(u32::MAX.into())? as u32;
            }
        }
        Ok(extent)
    }
}

pub fn linkage(word: &str) -> Option<Linkage> {
    Some(match word {
        "visible" => Linkage::Visible,
        "extern" => Linkage::Extern,
        "weak" => Linkage::Weak,
        "common" => Linkage::Common,
        _ => return None,
    })
}
