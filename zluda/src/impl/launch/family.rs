//! A family: one launch from the host, and all that kernels launch because of it.
//!
//! AMD's GPUs give us no way to launch from a kernel, and the child may not even be compiled yet. So
//! kernels post their launches in a [`Mailbox`]. A service thread reads it and queues the children
//! in a few queues of its own, while a gate holds the stream until the last of them has ended.
//!
//! Each launch is a *task*. It has ended when its own work and all its children have, and after them
//! its tail launches. A tail launch runs as the next stage of the same task, so a kernel that launches
//! itself for ever needs no more memory than one that does so once.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::mailbox::{self, Letter, Mailbox, Sender};
use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::queue::Side;
use crate::r#impl::context::service::{Gate, wait_until};
use crate::prelude::*;

/// How many children can run at once.
const QUEUES: usize = 8;

/// The most tasks that are queued together. It is too few for HIP to make us wait.
const BATCH: usize = 32;

/// Above this many bytes of letters, nothing starts until the mailbox has been cleared.
const BACKLOG: u64 = 16 << 20;

/// A kernel or a graph that a family runs.
pub trait Member: Send + Sized + 'static {
    /// What its requests need to remember while it runs.
    type State: Default + Send;

    /// It is one dispatch, and posts nothing. So work queued behind it comes after all of its task.
    fn is_leaf(&self) -> bool;

    /// Queues it. `sender` is the address of its [`Sender`], unless it is a leaf.
    fn start(&self, stream: &CommandQueue, sender: u64) -> Result;

    /// Acts on a letter from `author`, and answers it if it is a question, even on failure.
    fn receive(
        author: &mut Author<Self>,
        letter: &Letter,
        tasks: &mut Tasks<Self>,
        mailbox: &Mailbox,
    ) -> Result;
}

/// A member that is running and may post letters.
pub struct Author<M: Member> {
    pub member: M,
    pub state: M::State,
    pub sender: Sender,
    pub task: TaskId,
    /// Its tail launches so far.
    pub tails: Vec<M>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

struct Task<M> {
    /// What it has yet to start, in order.
    stages: VecDeque<M>,
    /// How many tasks must end before it starts.
    blockers: usize,
    dependents: Vec<TaskId>,
    parent: Option<TaskId>,
    /// Its unfinished children, and one more until its current stage has run.
    unfinished: usize,
}

/// The tasks that have not ended.
pub struct Tasks<M> {
    all: FxHashMap<TaskId, Task<M>>,
    ready: VecDeque<TaskId>,
    made: u64,
}

impl<M> Tasks<M> {
    fn get(&mut self, id: TaskId) -> &mut Task<M> {
        self.all.get_mut(&id).expect("a task outlives its children and what it waits for")
    }

    pub fn has_ended(&self, id: TaskId) -> bool {
        !self.all.contains_key(&id)
    }

    pub fn parent(&self, id: TaskId) -> Option<TaskId> {
        self.all.get(&id)?.parent
    }

    pub fn add(&mut self, member: M, parent: Option<TaskId>, after: &[TaskId]) -> TaskId {
        let (id, mut blockers) = (TaskId(self.made), 0);
        self.made += 1;
        for earlier in after {
            if let Some(earlier) = self.all.get_mut(earlier) {
                earlier.dependents.push(id);
                blockers += 1;
            }
        }
        if let Some(parent) = parent {
            self.get(parent).unfinished += 1;
        }
        let (stages, dependents) = ([member].into(), Vec::new());
        self.all.insert(id, Task { stages, blockers, dependents, parent, unfinished: 1 });
        self.ready.extend((blockers == 0).then_some(id));
        id
    }

    /// Notes that a task's stage, or one of its children, has ended.
    fn count_down(&mut self, id: TaskId) {
        let mut next = Some(id);
        while let Some(id) = next {
            let task = self.get(id);
            task.unfinished -= 1;
            if task.unfinished > 0 {
                return;
            }
            if !task.stages.is_empty() {
                task.unfinished = 1;
                return self.ready.push_back(id);
            }
            next = task.parent;
            for dependent in self.all.remove(&id).into_iter().flat_map(|task| task.dependents) {
                let task = self.get(dependent);
                task.blockers -= 1;
                if task.blockers == 0 {
                    self.ready.push_back(dependent);
                }
            }
        }
    }

    /// Takes the task that waits only for a leaf which has just been queued, to queue it behind.
    fn take_successor(&mut self, leaf: TaskId) -> Option<TaskId> {
        let task = self.get(leaf);
        let next = task.dependents.last().copied().filter(|_| task.stages.is_empty())?;
        (self.get(next).blockers == 1).then(|| self.get(leaf).dependents.pop())?
    }
}

/// A stage that has been queued: its task, and the address of its sender unless it is a leaf.
type Running = (TaskId, Option<u64>);

pub struct Family<M: Member> {
    mailbox: Mailbox,
    tasks: Tasks<M>,
    /// By the address of their senders.
    authors: FxHashMap<u64, Author<M>>,
    /// The host's launch, until its gate is reached.
    root: Option<Running>,
    queues: Vec<(CommandQueue, Vec<Running>)>,
    /// After a failure nothing more starts, but what is running still gets its answers.
    status: Result,
}

impl<M: Member> Family<M> {
    /// Serves the family of `root`, which `start` queues in the stream given its sender's address.
    pub fn launch(
        root: M,
        mailbox: Mailbox,
        stream: &CommandQueue,
        start: impl FnOnce(u64) -> Result,
    ) -> Result {
        let service = stream.side(Side::Service)?;
        let queue = |index| Ok((service.side(Side::Child(index))?, Vec::new()));
        let mut family = Self {
            mailbox,
            tasks: Tasks { all: FxHashMap::default(), ready: VecDeque::new(), made: 0 },
            authors: FxHashMap::default(),
            root: None,
            queues: (0..QUEUES).map(queue).collect::<Result<_>>()?,
            status: Ok(()),
        };
        let task = family.tasks.add(root, None, &[]);
        family.tasks.ready.clear();
        let root = family.tasks.get(task).stages.pop_front().expect("it has one stage");
        let sender = family.admit(task, root)?.sender.address();
        family.root = Some((task, Some(sender)));
        stream.queue.add_gate(&stream.context, || start(sender), |gate| family.serve(gate))
    }

    fn admit(&mut self, task: TaskId, member: M) -> Result<&Author<M>> {
        let sender = self.mailbox.new_sender()?;
        let address = sender.address();
        let author = Author { member, state: M::State::default(), sender, task, tails: Vec::new() };
        Ok(self.authors.entry(address).or_insert(author))
    }

    fn is_running(&self) -> bool {
        self.root.is_some() || self.queues.iter().any(|(_, batch)| !batch.is_empty())
    }

    fn serve(mut self, gate: &Gate) -> Result {
        while self.is_running() {
            wait_until(|| Ok(self.read_letters() | self.note_ends(gate)?))?;
            if !self.is_running() {
                self.status = self.status.and(self.mailbox.clear(&self.queues[0].0.context));
            }
            if self.status.is_ok() && self.mailbox.received() < BACKLOG {
                self.status = self.start_ready();
            }
        }
        self.status
    }

    /// Returns whether there were any.
    fn read_letters(&mut self) -> bool {
        let before = self.mailbox.received();
        while let Some(letter) = self.mailbox.receive() {
            let author = self.authors.get_mut(&letter.sender).ok_or(Error::LaunchFailed);
            let (tasks, mailbox) = (&mut self.tasks, &self.mailbox);
            let received = author.and_then(|author| match letter.kind {
                mailbox::ADD => mailbox.add(&author.sender, &letter),
                _ => M::receive(author, &letter, tasks, mailbox),
            });
            self.status = self.status.and(received);
        }
        self.mailbox.received() > before
    }

    /// Returns whether anything has ended.
    fn note_ends(&mut self, gate: &Gate) -> Result<bool> {
        let mut ended = Vec::new();
        if self.root.is_some() && gate.is_reached()? {
            ended.extend(self.root.take());
        }
        for (stream, batch) in &mut self.queues {
            if !batch.is_empty() && stream.queue.is_idle()? {
                ended.append(batch);
            }
        }
        if ended.is_empty() {
            return Ok(false);
        }
        // Their last letters may be behind one that another kernel is still writing.
        let posted = self.mailbox.posted();
        wait_until(|| {
            self.read_letters();
            Ok(self.mailbox.has_received(posted))
        })?;
        self.status = self.status.and(self.queues[0].0.context.collect());
        for (task, sender) in ended {
            if let Some(author) = sender.and_then(|sender| self.authors.remove(&sender)) {
                let stages = &mut self.tasks.get(task).stages;
                author.tails.into_iter().rev().for_each(|tail| stages.push_front(tail));
            }
            self.tasks.count_down(task);
        }
        Ok(true)
    }

    fn start_ready(&mut self) -> Result {
        let share = self.tasks.ready.len().div_ceil(QUEUES);
        for index in 0..QUEUES {
            if self.queues[index].1.is_empty() {
                self.start_batch(index, share)?;
            }
        }
        Ok(())
    }

    /// Queues up to `share` of the ready tasks, and behind each leaf whatever waits only for it.
    fn start_batch(&mut self, index: usize, mut share: usize) -> Result {
        let (stream, mut successor) = (self.queues[index].0.clone(), None);
        while successor.is_some() || share > 0 && self.queues[index].1.len() < BATCH {
            share -= usize::from(successor.is_none());
            let Some(task) = successor.take().or_else(|| self.tasks.ready.pop_front()) else {
                break;
            };
            let member = self.tasks.get(task).stages.pop_front().expect("it is ready to start one");
            if member.is_leaf() {
                self.queues[index].1.push((task, None));
                member.start(&stream, 0)?;
                let has_room = self.queues[index].1.len() < BATCH;
                successor = has_room.then(|| self.tasks.take_successor(task)).flatten();
            } else {
                let author = self.admit(task, member)?;
                let sender = author.sender.address();
                let started = author.member.start(&stream, sender);
                self.queues[index].1.push((task, Some(sender)));
                // More work behind it could make HIP wait for it, while it waits for an answer.
                return started;
            }
        }
        Ok(())
    }
}
