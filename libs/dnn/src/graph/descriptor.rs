//! The graph API's descriptors, which are all lists of numbered attributes.

use std::collections::BTreeMap;

use library_common::handle::Shared;
use library_common::{
    Arc, Error, MaybeOut, Object, Out, Raw, Result, Untyped, ensure, object, unsupported,
};

use super::{Graph, names::*};

#[derive(Clone)]
enum Value {
    Integer(i64),
    Real(f64),
    /// A copy, so that the program may destroy its own.
    Descriptor(Arc<Descriptor>),
}

#[derive(Clone)]
pub struct Descriptor {
    pub(super) kind: i32,
    attributes: BTreeMap<i32, Vec<Value>>,
    is_final: bool,
    /// Of a graph, and of all that is made from one.
    pub(super) graph: Option<Arc<Graph>>,
}
object!(Descriptor, InvalidValue);

impl Descriptor {
    fn new(kind: i32) -> Self {
        Self { kind, attributes: BTreeMap::new(), is_final: false, graph: None }
    }

    fn values(&self, name: i32) -> &[Value] {
        self.attributes.get(&name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn integers(&self, name: i32) -> Vec<i64> {
        self.values(name)
            .iter()
            .filter_map(|value| if let Value::Integer(n) = value { Some(*n) } else { None })
            .collect()
    }

    pub(super) fn integer(&self, name: i32) -> Result<i64> {
        self.integers(name).first().copied().ok_or(Error::InvalidValue)
    }

    pub(super) fn real(&self, name: i32, default: f64) -> f64 {
        if let [Value::Real(value)] = self.values(name) { *value } else { default }
    }

    pub(super) fn children(&self, name: i32) -> impl Iterator<Item = &Self> {
        self.values(name).iter().filter_map(|value| {
            if let Value::Descriptor(child) = value { Some(&**child) } else { None }
        })
    }

    pub(super) fn child(&self, name: i32, kind: i32) -> Result<&Self> {
        self.children(name).find(|child| child.kind == kind).ok_or(Error::InvalidValue)
    }

    pub(super) fn check_final(&self, kind: i32) -> Result {
        ensure(self.kind == kind && self.is_final)
    }

    fn made_from(kind: i32, name: i32, parent: Self) -> Self {
        let graph = parent.graph.clone();
        Self {
            kind,
            attributes: [(name, vec![Value::Descriptor(Arc::new(parent))])].into(),
            is_final: true,
            graph,
        }
    }

    /// Checks it, and works out the attributes that a program may then ask for.
    fn finish(&mut self) -> Result {
        let inherit = |name, kind| self.child(name, kind).map(|parent| parent.graph.clone());
        self.graph = match self.kind {
            GRAPH => Some(Arc::new(Graph::new(self)?)),
            HEURISTIC => inherit(HEURISTIC_GRAPH, GRAPH)?,
            ENGINE => ensure(self.integer(ENGINE_INDEX)? == 0).and(inherit(ENGINE_GRAPH, GRAPH))?,
            CONFIGURATION => inherit(CONFIGURATION_ENGINE, ENGINE)?,
            PLAN => inherit(PLAN_CONFIGURATION, CONFIGURATION)?,
            _ => super::check(self).map(|()| None)?,
        };
        self.is_final = true;
        Ok(())
    }

    /// Every graph has one engine, which has no knobs and nothing to note.
    fn derived(&self, name: i32) -> Result<Vec<Value>> {
        let workspace = self.graph.as_ref().map_or(0, |graph| graph.workspace_bytes as i64);
        Ok(match (self.kind, name) {
            (GRAPH, GRAPH_ENGINE_COUNT) => vec![Value::Integer(1)],
            (ENGINE, ENGINE_INDEX) | (CONFIGURATION, CONFIGURATION_SHARED_MEMORY) => {
                vec![Value::Integer(0)]
            }
            (CONFIGURATION, CONFIGURATION_WORKSPACE) | (PLAN, PLAN_WORKSPACE) => {
                vec![Value::Integer(workspace)]
            }
            (HEURISTIC, HEURISTIC_RESULTS) => {
                let engine = Self::made_from(
                    ENGINE,
                    ENGINE_GRAPH,
                    self.child(HEURISTIC_GRAPH, GRAPH)?.clone(),
                );
                vec![Value::Descriptor(Arc::new(Self::made_from(
                    CONFIGURATION,
                    CONFIGURATION_ENGINE,
                    engine,
                )))]
            }
            (_, name) if EMPTY_LISTS.contains(&name) => Vec::new(),
            _ => return unsupported(format_args!("the attribute {name}")),
        })
    }
}

pub fn create(kind: i32, out: Out<Raw>) -> Result {
    if !KINDS.iter().any(|row| row.0 == kind) {
        return unsupported(format_args!("the cudnnBackendDescriptorType_t {kind}"));
    }
    out.set(Descriptor::new(kind).register())
}

pub fn finalize(descriptor: Shared<Descriptor>) -> Result {
    descriptor.lock().finish()
}

pub fn set(
    descriptor: Shared<Descriptor>,
    name: i32,
    ty: i32,
    count: i64,
    values: Untyped,
) -> Result {
    let count = usize::try_from(count)?;
    let value = |index: usize| {
        let at = |bytes: usize| values.after(index * bytes);
        Ok(match Form::of(ty) {
            Form::Byte => Value::Integer(at(1).get::<u8>()?.into()),
            Form::Word => Value::Integer(at(4).get::<i32>()?.into()),
            Form::Long => Value::Integer(at(8).get()?),
            Form::Float => Value::Real(at(4).get::<f32>()?.into()),
            Form::Double => Value::Real(at(8).get()?),
            Form::Descriptor => {
                let child = Descriptor::find(at(8).get()?)?.lock().clone();
                ensure(child.is_final).map(|()| Value::Descriptor(Arc::new(child)))?
            }
        })
    };
    let values = (0..count).map(value).collect::<Result<_>>()?;
    let mut descriptor = descriptor.lock();
    ensure(!descriptor.is_final)?;
    if !KINDS.iter().any(|(kind, names)| {
        *kind == descriptor.kind && names.iter().any(|range| range.contains(&name))
    }) {
        return unsupported(format_args!("the attribute {name}"));
    }
    descriptor.attributes.insert(name, values);
    Ok(())
}

pub fn get(
    descriptor: Descriptor,
    name: i32,
    ty: i32,
    room: i64,
    count: MaybeOut<i64>,
    out: Untyped,
) -> Result {
    ensure(descriptor.is_final)?;
    let values =
        descriptor.attributes.get(&name).cloned().map_or_else(|| descriptor.derived(name), Ok)?;
    let room = if out.is_null() { 0 } else { usize::try_from(room)? };
    count.set(if room == 0 { values.len() } else { values.len().min(room) } as i64);
    values.into_iter().take(room).enumerate().try_for_each(|(index, value)| {
        let at = |bytes: usize| out.after(index * bytes);
        match (value, Form::of(ty)) {
            (Value::Integer(value), Form::Byte) => at(1).set(value as u8),
            (Value::Integer(value), Form::Word) => at(4).set(value as i32),
            (Value::Integer(value), Form::Long) => at(8).set(value),
            (Value::Real(value), Form::Float) => at(4).set(value as f32),
            (Value::Real(value), Form::Double) => at(8).set(value),
            // The program has made descriptors for us to fill.
            (Value::Descriptor(child), Form::Descriptor) => {
                let target = Descriptor::find(at(8).get()?)?;
                let mut target = target.lock();
                ensure(target.kind == child.kind).map(|()| *target = (*child).clone())
            }
            _ => Err(Error::InvalidValue),
        }
    })
}
