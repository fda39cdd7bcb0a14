//! Edits a module's text into ordinary PTX. Lines keep their numbers, for the driver's messages.

use std::collections::BTreeSet;
use std::ops::Range;

use ptx_parser::{Function, Linkage, Space, Span, Variable};

use super::graph::{Graph, Id};
use super::state::Flow;
use super::unit::{Call, List};
use super::{CALLABLE, LEAVING, RECORD, type_of};

pub struct Rewriter<'a> {
    graph: &'a Graph<'a>,
    flow: &'a Flow<'a>,
    unit: usize,
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
    /// What the module names and other modules define.
    imports: BTreeSet<String>,
}

fn range(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

impl<'a> Rewriter<'a> {
    pub fn new(graph: &'a Graph<'a>, flow: &'a Flow<'a>, unit: usize) -> Self {
        let text = &graph.units[unit].text;
        Self { graph, flow, unit, text, edits: Vec::new(), imports: BTreeSet::new() }
    }

    fn is_runtime(&self) -> bool {
        self.unit == self.graph.units.len() - 1
    }

    /// All modules share the launch's parameters, so the runtime defines them.
    pub fn import(&mut self, variable: &Variable) {
        let (name, ty) = (variable.name.of(self.text), variable.ty.name());
        self.edits.push((range(variable.name), format!("{name}$replaced")));
        self.imports.insert(format!(".extern .const .align {} .{ty} {name}[];", variable.align));
    }

    pub fn finish(mut self) -> String {
        for (index, function) in self.graph.units[self.unit].module.functions.iter().enumerate() {
            if self.graph.reached.contains(&(self.unit, index)) {
                self.function((self.unit, index), function);
            } else if function.body.is_some() {
                self.edits.push((range(function.span), String::new()));
            }
        }
        self.edits.sort_by_key(|edit| edit.0.start);
        let (mut text, mut done) = (String::with_capacity(self.text.len()), 0);
        for (range, replacement) in self.edits {
            text.extend([&self.text[done..range.start], &replacement]);
            done = range.end;
            text.extend(self.text[range].matches('\n'));
        }
        text += &self.text[done..];
        self.imports.iter().fold(text, |text, line| text + "\n" + line)
    }

    fn formal(&self, variable: &Variable) -> String {
        let Variable { ty, vector, size, align, .. } = *variable;
        let (name, ty) = (variable.name.of(self.text), ty.name());
        match variable.space {
            Space::Reg if vector > 1 => format!(".reg .v{vector} .{ty} {name}"),
            Space::Reg => format!(".reg .{ty} {name}"),
            _ => format!(".param .align {align} .b8 {name}[{size}]"),
        }
    }

    /// Gives the function a new head, with its state as the first parameters and results.
    fn function(&mut self, id: Id, function: &Function) {
        let (passed, owned) = (&self.flow.passed[&id], &self.flow.owned[&id]);
        let register = |name: &str| format!(".reg .{} {name}", type_of(name));
        let incoming = |name: &&str| match passed.written.contains(name) {
            true => format!("{name}_in"),
            false => name.to_string(),
        };
        let results = passed.written.iter().map(|name| register(name));
        let results =
            list(results.chain(function.signature.results.iter().map(|it| self.formal(it))));
        let parameters = passed.used.iter().map(|name| register(&incoming(name)));
        let parameters =
            list(parameters.chain(function.signature.parameters.iter().map(|it| self.formal(it))));
        let renamed = self.graph.renamed.iter().find(|entry| *entry.1 == id).map(|entry| entry.0);
        let name = renamed.map_or(self.graph.name(id), String::as_str);
        let linkage = match function.linkage {
            _ if renamed.is_some() => ".visible ",
            Linkage::Internal => "",
            Linkage::Weak => ".weak ",
            _ => ".visible ",
        };
        let body = function.body.unwrap_or_default().start as usize;
        // State is cheap to pass only where LLVM can see both sides of the call.
        let is_inline = self.is_runtime() || renamed.is_some() && function.is_kernel;
        let open = if is_inline { ".pragma \"inline\"; {" } else { "{" };
        let mut head = match function.is_kernel && renamed.is_none() {
            true => self.text[function.span.start as usize..=body].to_owned(),
            false if results.is_empty() => format!("{linkage}.func {name}({parameters}) {open}"),
            false => format!("{linkage}.func ({results}) {name}({parameters}) {open}"),
        };
        for name in owned.iter().filter(|name| !passed.used.contains(*name)) {
            head += &format!(" {}; mov.{} {name}, 0;", register(name), type_of(name));
        }
        for name in &passed.written {
            head += &format!(" mov.{} {name}, {name}_in;", type_of(name));
        }
        self.edits.push((function.span.start as usize..body + 1, head));

        let summary = self.graph.summary(id);
        let called = summary.calls.iter().filter_map(|call| call.callee.as_ref());
        for name in called.chain(&summary.mentions) {
            if self.graph.find(self.unit, name).is_some_and(|(unit, _)| unit != self.unit) {
                self.imports.insert(format!(".extern .func {name}();"));
            }
        }
        summary.calls.iter().for_each(|call| self.call(id, call));
    }

    fn call(&mut self, caller: Id, call: &Call) {
        let registers = self.flow.of_call(self.graph, caller, call);
        // A callable has an SBT record of its own.
        let argument = |&name: &&str| match call.callee {
            None if name == RECORD => CALLABLE.to_owned(),
            _ => name.to_owned(),
        };
        let results = list(registers.written.iter().map(|name| name.to_string()));
        let arguments = list(registers.used.iter().map(argument));
        let mut insert = |at: usize, text| self.edits.push((at..at, text));
        for (added, existing, alone) in [
            (&results, call.results, (call.callee_span[0], format!("({results}), "))),
            (&arguments, call.arguments, (call.callee_span[1], format!(", ({arguments})"))),
        ] {
            match existing {
                _ if added.is_empty() => {}
                Some(List { open, count: 0 }) => insert(open + 1, added.clone()),
                Some(List { open, .. }) => insert(open + 1, format!("{added}, ")),
                None => insert(alone.0, alone.1),
            }
        }
        let [start, end] = call.callee_span;
        self.edits.extend(call.callee.clone().map(|name| (start..end, name)));
        // Ignoring an intersection or ending a ray does not return to the program.
        if registers.written.contains(LEAVING) && !self.is_runtime() {
            let test = format!("setp.ne.b32 %leaves, {LEAVING}, 0");
            let leave = format!(" {{ .reg .pred %leaves; {test}; @%leaves ret; }}");
            self.edits.push((call.end..call.end, leave));
        }
    }
}
