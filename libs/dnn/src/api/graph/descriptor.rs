//! The graph API's descriptors, which are all lists of numbered attributes.

use std::collections::HashMap;
use std::sync::Arc;

use library_common::{Error, Result, ensure, object};
use library_types::cudnn::{
    cudnnBackendAttributeName_t as Name, cudnnBackendDescriptor_t,
    cudnnBackendDescriptorType_t as Kind,
};

use crate::problem::graph::Graph;

#[derive(Clone)]
pub enum Value {
    Integer(i64),
    Real(f64),
    /// A copy, so that the program may destroy its own.
    Descriptor(Arc<Descriptor>),
}

#[derive(Clone)]
pub struct Descriptor {
    pub kind: Kind,
    pub attributes: HashMap<Name, Vec<Value>>,
    pub is_final: bool,
    /// Of a graph, and of all that is made from one.
    pub graph: Option<Arc<Graph>>,
}
object!(Descriptor, InvalidValue, cudnnBackendDescriptor_t);

impl Descriptor {
    pub fn new(kind: Kind) -> Self {
        Self { kind, attributes: HashMap::new(), is_final: false, graph: None }
    }

    fn values(&self, name: Name) -> &[Value] {
        self.attributes.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn integers(&self, name: Name) -> Vec<i64> {
        self.values(name)
            .iter()
            .filter_map(|value| if let Value::Integer(n) = value { Some(*n) } else { None })
            .collect()
    }

    pub fn integer(&self, name: Name) -> Result<i64> {
        self.integers(name).first().copied().ok_or(Error::InvalidValue)
    }

    pub fn real(&self, name: Name, default: f64) -> f64 {
        if let [Value::Real(value)] = self.values(name) { *value } else { default }
    }

    pub fn children(&self, name: Name) -> impl Iterator<Item = &Self> {
        self.values(name).iter().filter_map(|value| {
            if let Value::Descriptor(child) = value { Some(&**child) } else { None }
        })
    }

    pub fn child(&self, name: Name, kind: Kind) -> Result<&Self> {
        self.children(name).find(|child| child.kind == kind).ok_or(Error::InvalidValue)
    }

    pub fn check_final(&self, kind: Kind) -> Result {
        ensure(self.kind == kind && self.is_final)
    }

    pub fn made_from(kind: Kind, name: Name, parent: Self) -> Self {
        let graph = parent.graph.clone();
        Self {
            kind,
            attributes: [(name, vec![Value::Descriptor(Arc::new(parent))])].into(),
            is_final: true,
            graph,
        }
    }

    /// The value of an attribute that holds an enumeration.
    pub fn code(&self, name: Name) -> Result<u32> {
        self.integer(name).map(|value| value as u32)
    }
}
