//! Joins modules into one program: decides what each name means, and builds the interface.

pub mod reach;
pub mod validate;

use std::collections::hash_map::Entry;
use std::sync::OnceLock;

use index_vec::{IndexVec, define_index_type};
use ptx_parser::{self as ast, Body, Class, Linkage, OperandKind, Space, Span, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Fault;
use crate::interface::{
    Interface, Kernel, KernelId, Parameter, Reference, ReferenceId, ReferenceKind, Relocation,
    Storage, Variable, VariableId,
};
use crate::limits::PARAMETER_BYTES;
use crate::lower::early::add_implied_modifiers;
use crate::{Diagnostic, DiagnosticKind, Source};

/// A variable that the compiler adds to the device runtime. 128-bit atomics hold it as a lock.
const WIDE_ATOMIC_LOCK: &str = "__zluda_wide_atomic_lock";

/// One module of the program.
pub struct Unit {
    pub source: Source,
    pub module: ast::Module,
    /// The names that only this module sees.
    names: FxHashMap<Box<str>, Item>,
    /// The index of each name among the module's variables. Few programs need it.
    declarations: OnceLock<FxHashMap<Box<str>, usize>>,
}

define_index_type! {
    /// One of the program's modules.
    pub struct UnitId = u32;
}

define_index_type! {
    /// One of the functions that the program defines.
    pub struct FunctionId = u32;
}

impl FunctionId {
    /// What the function's address is in PTX. C++ keeps flags in the low bits of such addresses.
    pub fn address(self) -> u64 {
        (u64::from(self.raw()) + 1) * 16
    }
}

/// Where a function or variable is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Declared {
    unit: UnitId,
    /// Among the unit's functions, or among its variables.
    index: usize,
}

/// What a name at module scope stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Function(FunctionId),
    Variable(VariableId),
    Reference(ReferenceId),
    Shared(Declared),
}

#[derive(Default)]
pub struct Linked {
    pub interface: Interface,
    /// The device runtime comes last.
    units: IndexVec<UnitId, Unit>,
    exported: FxHashMap<Box<str>, Item>,
    functions: IndexVec<FunctionId, Declared>,
    kernels: Vec<FunctionId>,
    /// The `.global` and `.const` variables that are declared inside functions.
    statics: FxHashMap<(FunctionId, ast::VariableId), VariableId>,
    /// The functions that initialisers point to.
    pointed_to: Vec<FunctionId>,
    address_taken: OnceLock<Vec<FunctionId>>,
}

/// Variables, each with its unit and the addresses that its initialiser holds.
type Initialized = Vec<(VariableId, UnitId, Vec<ast::InitialAddress>)>;

/// A function or variable that is a definition, and so competes for its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Definition {
    Function(Declared),
    Variable(Declared),
}

/// The feature behind a function that NVIDIA's driver gives kernels, and we do not.
fn missing_feature(name: &str) -> Option<&'static str> {
    match name {
        "cudaDeviceSynchronize" | "cnpCtxSynchronize" => {
            Some("waiting for child kernels in a kernel")
        }
        _ if name.starts_with("cudaGraphKernelNode") => Some("updating a graph from a kernel"),
        _ => None,
    }
}

impl Linked {
    pub fn new(mut sources: Vec<Source>) -> Result<Self, Diagnostic> {
        sources.push(Source {
            name: "device runtime".to_owned(),
            text: format!("{}\n.global .u32 {WIDE_ATOMIC_LOCK};", device_lib::SOURCE),
        });
        let mut linked = Self::default();
        for source in sources {
            let module = ast::Module::parse(&source.text)
                .map_err(|error| Fault::from(error).within(&source))?;
            let (names, declarations) = (FxHashMap::default(), OnceLock::new());
            linked.units.push(Unit { source, module, names, declarations });
        }
        let mut initialized = Vec::new();
        for (definition, is_exported) in linked.surviving_definitions()? {
            let (Definition::Function(Declared { unit, .. })
            | Definition::Variable(Declared { unit, .. })) = definition;
            let item = match definition {
                Definition::Function(declared) => {
                    linked.add_function(declared).inspect(|_| linked.add_statics(&mut initialized))
                }
                Definition::Variable(declared) => linked.add_variable(declared, &mut initialized),
            };
            let item = item.map_err(|fault| fault.within(&linked.units[unit].source))?;
            let name = linked.head(definition).0.of(&linked.units[unit].source.text).into();
            if is_exported { &mut linked.exported } else { &mut linked.units[unit].names }
                .insert(name, item);
        }
        for unit in linked.units.indices() {
            linked.add_aliases(unit).map_err(|fault| fault.within(&linked.units[unit].source))?;
        }
        for (variable, unit, addresses) in initialized {
            for address in addresses {
                let relocated = linked.relocate(variable, unit, address);
                relocated.map_err(|fault| fault.within(&linked.units[unit].source))?;
            }
        }
        Ok(linked)
    }

    fn head(&self, definition: Definition) -> (Span, Linkage) {
        match definition {
            Definition::Function(Declared { unit, index }) => {
                let function = &self.units[unit].module.functions[index];
                (function.name, function.linkage)
            }
            Definition::Variable(Declared { unit, index }) => {
                let variable = &self.units[unit].module.variables[index];
                (variable.name, variable.linkage)
            }
        }
    }

    /// The definitions that win their names, in order, each with whether all modules see it.
    fn surviving_definitions(&self) -> Result<Vec<(Definition, bool)>, Diagnostic> {
        let mut all = Vec::new();
        let mut winners = FxHashMap::default();
        for (index, unit) in self.units.iter_enumerated() {
            let text = &unit.source.text;
            let functions = unit
                .module
                .functions
                .iter()
                .enumerate()
                .filter(|(_, function)| function.body.is_some());
            let variables = unit.module.variables.iter().enumerate().filter(|(_, variable)| {
                variable.linkage != Linkage::Extern
                    || variable.space == Space::Shared
                    || variable.name.of(text) == device_lib::BLOCK_SYMBOL
            });
            let functions = functions.map(|(position, _)| {
                Definition::Function(Declared { unit: index, index: position })
            });
            for definition in functions.chain(variables.map(|(position, _)| {
                Definition::Variable(Declared { unit: index, index: position })
            })) {
                let (span, linkage) = self.head(definition);
                let name = span.of(text);
                let is_exported = !matches!(linkage, Linkage::Internal | Linkage::Extern);
                // A program may bring its own `malloc`.
                let is_strong = matches!(linkage, Linkage::Visible | Linkage::Internal)
                    && index != self.units.last_idx();
                all.push((definition, is_exported));
                match winners.entry((name, (!is_exported).then_some(index))) {
                    Entry::Vacant(entry) => drop(entry.insert((definition, is_strong))),
                    Entry::Occupied(entry) if is_strong && entry.get().1 => {
                        let fault = Fault::new(
                            DiagnosticKind::Link,
                            span.start,
                            format!("`{name}` is defined twice"),
                        );
                        return Err(fault.within(&unit.source));
                    }
                    Entry::Occupied(mut entry) if is_strong => {
                        entry.insert((definition, true));
                    }
                    Entry::Occupied(_) => {}
                }
            }
        }
        let winners: FxHashSet<_> = winners.values().map(|winner| winner.0).collect();
        all.retain(|(definition, _)| winners.contains(definition));
        Ok(all)
    }

    fn add_function(&mut self, Declared { unit, index }: Declared) -> Result<Item, Fault> {
        let id = self.functions.push(Declared { unit, index });
        let Unit { source, module, .. } = &self.units[unit];
        let function = &module.functions[index];
        if function.is_kernel {
            let mut end = 0u64;
            let parameters = function.signature.parameters.iter().map(|parameter| {
                let offset = end.next_multiple_of(parameter.align.into());
                end = offset + parameter.size;
                if end > PARAMETER_BYTES {
                    let message = format!("a kernel's parameters may take {PARAMETER_BYTES} bytes");
                    return Err(Fault::invalid(parameter.name.start, message));
                }
                Ok(Parameter { offset: offset as u32, size: parameter.size as u32 })
            });
            self.interface.kernels.push(Kernel {
                name: function.name.of(&source.text).to_owned(),
                address: id.address(),
                parameters: parameters.collect::<Result<_, _>>()?,
                ptx_target: module.target,
                max_threads: function.max_threads,
                required_threads: function.required_threads,
            });
            self.kernels.push(id);
        }
        Ok(Item::Function(id))
    }

    fn add_variable(
        &mut self,
        Declared { unit, index }: Declared,
        initialized: &mut Initialized,
    ) -> Result<Item, Fault> {
        let Unit { source, module, .. } = &mut self.units[unit];
        let variable = &mut module.variables[index];
        let name = variable.name.of(&source.text).to_owned();
        let storage = match variable.space {
            Space::Global if variable.ty.class() == Class::Opaque => {
                let kind = match variable.ty {
                    Type::TexRef => ReferenceKind::Texture,
                    Type::SurfRef => ReferenceKind::Surface,
                    _ => ReferenceKind::Sampler,
                };
                self.interface.references.push(Reference { name, kind });
                return Ok(Item::Reference(ReferenceId(
                    self.interface.references.len() as u32 - 1,
                )));
            }
            Space::Shared => return Ok(Item::Shared(Declared { unit, index })),
            Space::Global if variable.linkage == Linkage::Extern => Storage::Runtime,
            Space::Global if variable.managed => Storage::Managed,
            Space::Global => Storage::Global,
            Space::Const => Storage::Const,
            Space::Reg | Space::Param | Space::Local => {
                let message = "only `.global`, `.const` and `.shared` variables can be declared outside a function";
                return Err(Fault::invalid(variable.name.start, message));
            }
        };
        let id = VariableId(self.interface.variables.len() as u32);
        let ast::Initializer { bytes, addresses } =
            *variable.initializer.take().unwrap_or_default();
        initialized.push((id, unit, addresses));
        let (size, align) = (variable.size, variable.align);
        self.interface.variables.push(Variable {
            name,
            storage,
            size,
            align,
            bytes,
            relocations: Vec::new(),
        });
        Ok(Item::Variable(id))
    }

    /// Treats what the latest function declares as if its module did, but gives it no name there.
    fn add_statics(&mut self, initialized: &mut Initialized) {
        let id = self.functions.last_idx();
        let unit = self.functions[id].unit;
        if self.is_in_runtime(id)
            || !self.function(id).may_declare_statics(&self.units[unit].source.text)
        {
            return;
        }
        // A body that does not parse is reported when a kernel reaches it.
        let variables = self.body(id).map_or(Vec::new(), |body| body.variables);
        for (variable, index) in variables.into_iter().zip(0..) {
            if matches!(variable.space, Space::Global | Space::Const)
                && variable.linkage != Linkage::Extern
            {
                let declared = Declared { unit, index: self.units[unit].module.variables.len() };
                self.units[unit].module.variables.push(variable);
                if let Ok(Item::Variable(variable)) = self.add_variable(declared, initialized) {
                    self.statics.insert((id, ast::VariableId(index)), variable);
                }
            }
        }
    }

    pub fn static_variable(
        &self,
        function: FunctionId,
        variable: ast::VariableId,
    ) -> Option<VariableId> {
        self.statics.get(&(function, variable)).copied()
    }

    /// The `.const` variables, each with its size.
    pub fn constants(&self) -> impl Iterator<Item = (VariableId, u64)> {
        let all = self.interface.variables.iter().zip(0..);
        all.filter(|(variable, _)| variable.storage == Storage::Const)
            .map(|(variable, id)| (VariableId(id), variable.size))
    }

    fn add_aliases(&mut self, unit: UnitId) -> Result<(), Fault> {
        for alias in self.units[unit].module.aliases.clone() {
            let target = self.resolve(&self.units[unit], alias.target)?;
            let name: Box<str> = alias.name.of(&self.units[unit].source.text).into();
            self.exported.entry(name.clone()).or_insert(target);
            self.units[unit].names.insert(name, target);
        }
        Ok(())
    }

    fn relocate(
        &mut self,
        variable: VariableId,
        unit: UnitId,
        address: ast::InitialAddress,
    ) -> Result<(), Fault> {
        let ast::InitialAddress { offset, size, shift, symbol, addend } = address;
        let item = self.resolve(&self.units[unit], symbol)?;
        let variable = &mut self.interface.variables[variable.0 as usize];
        match item {
            Item::Variable(target) => {
                variable.relocations.push(Relocation { offset, size, shift, target, addend })
            }
            Item::Function(function) => {
                let value = u128::from(function.address().wrapping_add_signed(addend) >> shift);
                let size = usize::from(size);
                variable.bytes[offset as usize..][..size]
                    .copy_from_slice(&value.to_le_bytes()[..size]);
                self.pointed_to.push(function);
            }
            Item::Reference(_) | Item::Shared(_) => {
                let message = "an initialiser can point only to a function or a `.global` or `.const` variable";
                return Err(Fault::invalid(symbol.start, message));
            }
        }
        Ok(())
    }

    pub fn find(&self, unit: &Unit, name: &str) -> Option<Item> {
        let local = unit.names.get(name).copied();
        // An `.extern .shared` variable is dynamic shared memory unless some module defines it.
        let is_external = matches!(local, Some(Item::Shared(declared)) if self.shared(declared).linkage == Linkage::Extern);
        match local {
            Some(_) if !is_external => local,
            _ => self.exported.get(name).copied().or(local),
        }
    }

    /// Finds the name at `span` in the unit's text.
    pub fn resolve(&self, unit: &Unit, span: Span) -> Result<Item, Fault> {
        let name = span.of(&unit.source.text);
        self.find(unit, name).ok_or_else(|| {
            let functions = unit.module.functions.iter().map(|function| function.name);
            let mut declared =
                functions.chain(unit.module.variables.iter().map(|variable| variable.name));
            if !declared.any(|span| span.of(&unit.source.text) == name) {
                Fault::invalid(span.start, format!("`{name}` is not declared"))
            } else if let Some(feature) = missing_feature(name) {
                let message = format!("`{name}` needs {feature}, which is not supported");
                Fault::unsupported(span.start, message)
            } else {
                Fault::new(DiagnosticKind::Link, span.start, format!("no module defines `{name}`"))
            }
        })
    }

    /// A function of the device runtime, which the program may have replaced.
    pub fn runtime_function(&self, name: &str) -> Option<FunctionId> {
        match self.find(self.units.last()?, name)? {
            Item::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn wide_atomic_lock(&self) -> Option<VariableId> {
        match self.find(self.units.last()?, WIDE_ATOMIC_LOCK)? {
            Item::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn is_in_runtime(&self, function: FunctionId) -> bool {
        self.functions[function].unit == self.units.last_idx()
    }

    pub fn never_returns(&self, function: FunctionId) -> bool {
        self.is_in_runtime(function) && device_lib::FAULT_SYMBOLS.contains(&self.name(function))
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        self.functions.indices()
    }

    pub fn kernel_function(&self, kernel: KernelId) -> FunctionId {
        self.kernels[kernel.0 as usize]
    }

    pub fn unit(&self, function: FunctionId) -> &Unit {
        &self.units[self.functions[function].unit]
    }

    /// A *place* is an offset into all the units' texts, one after another. This gives the place at
    /// which a function's unit starts.
    pub fn first_place(&self, function: FunctionId) -> u32 {
        let earlier = &self.units[..self.functions[function].unit];
        earlier.iter().map(|unit| unit.source.text.len()).sum::<usize>() as u32
    }

    /// The text that a place is in, and its offset there.
    pub fn source_at(&self, mut place: u32) -> Option<(&Source, u32)> {
        self.units.iter().map(|unit| &unit.source).find_map(|source| {
            let offset = place;
            place = place.wrapping_sub(source.text.len() as u32);
            ((offset as usize) < source.text.len()).then_some((source, offset))
        })
    }

    pub fn function(&self, function: FunctionId) -> &ast::Function {
        &self.unit(function).module.functions[self.functions[function].index]
    }

    pub fn name(&self, function: FunctionId) -> &str {
        self.function(function).name.of(&self.unit(function).source.text)
    }

    pub fn shared(&self, Declared { unit, index }: Declared) -> &ast::Variable {
        &self.units[unit].module.variables[index]
    }

    /// How the module of `user` declares a variable.
    pub fn declaration(&self, user: FunctionId, name: &str) -> Option<&ast::Variable> {
        let unit = self.unit(user);
        let declarations = unit.declarations.get_or_init(|| {
            let variables = unit.module.variables.iter().enumerate().rev();
            variables.map(|(index, it)| (it.name.of(&unit.source.text).into(), index)).collect()
        });
        Some(&unit.module.variables[*declarations.get(name)?])
    }

    pub fn body(&self, function: FunctionId) -> Result<Body<'_>, Diagnostic> {
        let (source, declaration) = (&self.unit(function).source, self.function(function));
        let mut body = Body::parse(&source.text, declaration).map_err(|error| Diagnostic {
            kernel: declaration.is_kernel.then(|| self.name(function).to_owned()),
            ..Fault::from(error).within(source)
        })?;
        for mnemonic in &mut body.mnemonics {
            add_implied_modifiers(mnemonic, &self.unit(function).module);
        }
        Ok(body)
    }

    /// The functions that an indirect call can reach. Any kernel may have stored the pointer, so
    /// the first call of this parses every body. One that does not parse never runs.
    pub fn address_taken(&self) -> &[FunctionId] {
        self.address_taken.get_or_init(|| {
            let mut taken = self.pointed_to.clone();
            for id in self.function_ids() {
                let Ok(body) = Body::parse(&self.unit(id).source.text, self.function(id)) else {
                    continue;
                };
                let others = body.instructions().filter(|instruction| {
                    body.mnemonics[instruction.mnemonic.index()].opcode != "call"
                });
                for operand in others.flat_map(|instruction| body.operands(instruction.operands)) {
                    if let OperandKind::Symbol(symbol, _) = operand.kind
                        && let Some(Item::Function(function)) =
                            self.find(self.unit(id), body.symbols[symbol.index()].name)
                    {
                        taken.push(function);
                    }
                }
            }
            taken.sort_unstable();
            taken.dedup();
            taken.retain(|&function| !self.function(function).is_kernel);
            taken
        })
    }
}
