//! The functions that a pipeline reaches, across its modules.

use std::collections::{BTreeMap, BTreeSet};

use super::unit::{Call, Summary, Unit};

/// A unit's position, and a function's position in it.
pub type Id = (usize, usize);

pub struct Graph<'a> {
    pub units: &'a [&'a Unit],
    /// The functions that are known by names of our own.
    pub renamed: &'a BTreeMap<String, Id>,
    pub reached: BTreeSet<Id>,
    /// What an indirect call may enter.
    pub address_taken: BTreeSet<Id>,
    /// What is called and defined nowhere, each with one of its callers.
    pub undefined: BTreeMap<&'a str, Id>,
}

impl<'a> Graph<'a> {
    pub fn new(
        units: &'a [&'a Unit],
        renamed: &'a BTreeMap<String, Id>,
        roots: impl IntoIterator<Item = Id>,
    ) -> Self {
        let (reached, address_taken, undefined) = Default::default();
        let mut graph = Self { units, renamed, reached, address_taken, undefined };
        for (index, unit) in units.iter().enumerate() {
            let named = Vec::from_iter(unit.referred_to().filter_map(|it| graph.find(index, it)));
            graph.address_taken.extend(named);
        }
        let mut pending = Vec::from_iter(roots.into_iter().chain(graph.address_taken.clone()));
        while let Some(id) = pending.pop() {
            if !graph.reached.insert(id) {
                continue;
            }
            let summary = graph.summary(id);
            for name in summary.calls.iter().filter_map(|call| call.callee.as_deref()) {
                match graph.find(id.0, name) {
                    Some(callee) => pending.push(callee),
                    None => drop(graph.undefined.insert(name, id)),
                }
            }
            let taken =
                Vec::from_iter(summary.mentions.iter().filter_map(|it| graph.find(id.0, it)));
            graph.address_taken.extend(&taken);
            pending.extend(taken);
        }
        graph
    }

    /// The function that a name means in a unit.
    pub fn find(&self, unit: usize, name: &str) -> Option<Id> {
        let own = self.units[unit].definitions.get(name).map(|&index| (unit, index));
        let exported =
            || self.units.iter().zip(0..).find_map(|(it, at)| Some((at, it.exports(name)?)));
        own.or_else(|| self.renamed.get(name).copied()).or_else(exported)
    }

    pub fn summary(&self, (unit, function): Id) -> &'a Summary {
        &self.units[unit].summaries[function]
    }

    pub fn name(&self, (unit, function): Id) -> &'a str {
        self.units[unit].name(function)
    }

    /// The functions that a call in `caller` may enter.
    pub fn callees(&self, caller: Id, call: &Call) -> Vec<Id> {
        match &call.callee {
            Some(name) => self.find(caller.0, name).into_iter().collect(),
            None => self.address_taken.iter().copied().collect(),
        }
    }

    /// Whether some function may call itself, through any others.
    pub fn recurses(&self) -> bool {
        let callees = |id| self.summary(id).calls.iter().flat_map(move |it| self.callees(id, it));
        let mut left = self.reached.clone();
        loop {
            let calls_on = |&id: &Id| callees(id).any(|callee| left.contains(&callee));
            let callers = BTreeSet::from_iter(left.iter().copied().filter(calls_on));
            if callers.len() == left.len() {
                return !left.is_empty();
            }
            left = callers;
        }
    }
}
