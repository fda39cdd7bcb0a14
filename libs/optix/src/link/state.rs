//! Works out which state registers each function must be given, and which it must give back.
//!
//! A state register belongs to a *scope*, such as the ray or the hit object. The nearest caller that
//! *owns* the scope has the register as a variable, and passes it down by value. So a ray that is
//! traced from a closest-hit program has state of its own, and nothing is kept in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{Graph, Id};
use super::scope_of;
use super::unit::Call;

#[derive(Clone, Default, PartialEq)]
pub struct Registers<'a> {
    pub used: BTreeSet<&'a str>,
    /// Some of those that are used.
    pub written: BTreeSet<&'a str>,
}

impl<'a> Registers<'a> {
    fn add(&mut self, other: &Self) {
        self.used.extend(&other.used);
        self.written.extend(&other.written);
    }
}

#[derive(Default)]
pub struct Flow<'a> {
    /// What each function takes from its callers.
    pub passed: BTreeMap<Id, Registers<'a>>,
    pub owned: BTreeMap<Id, BTreeSet<&'a str>>,
    /// What every indirect call passes.
    indirect: Registers<'a>,
}

impl<'a> Flow<'a> {
    pub fn new(graph: &Graph<'a>, owns: impl Fn(Id, &str) -> bool) -> Self {
        let passed = graph.reached.iter().map(|&id| (id, Registers::default())).collect();
        let mut flow = Self { passed, ..Self::default() };
        loop {
            let before = flow.passed.clone();
            for &id in &graph.reached {
                let summary = graph.summary(id);
                let names = |set: &'a BTreeSet<String>| set.iter().map(String::as_str).collect();
                let mut all =
                    Registers { used: names(&summary.uses), written: names(&summary.writes) };
                for call in &summary.calls {
                    all.add(flow.of_call(graph, id, call));
                    if call.callee.is_none() {
                        all.used.remove(super::RECORD);
                        all.used.insert(super::CALLABLE);
                    }
                }
                let (owned, used) = all.used.iter().partition(|it| owns(id, scope_of(it)));
                let mut passed = Registers { written: &all.written & &used, used };
                if graph.address_taken.contains(&id) {
                    flow.indirect.add(&passed);
                    passed = flow.indirect.clone();
                }
                flow.owned.insert(id, owned);
                flow.passed.entry(id).or_default().add(&passed);
            }
            if flow.passed == before {
                return flow;
            }
        }
    }

    pub fn of_call(&self, graph: &Graph, caller: Id, call: &Call) -> &Registers<'a> {
        static NONE: Registers = Registers { used: BTreeSet::new(), written: BTreeSet::new() };
        match &call.callee {
            Some(name) => graph.find(caller.0, name).map_or(&NONE, |callee| &self.passed[&callee]),
            None => &self.indirect,
        }
    }
}
