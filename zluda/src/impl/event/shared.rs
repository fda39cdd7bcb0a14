//! The records of an event that several processes share.
//!
//! Quirk: HIP has such events, but a stream does not wait for a record that another process made. So
//! the records are numbered in a page that all the processes map, and a gate does the waiting.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::service::{Gate, wait_until};
use crate::os::SharedPage;
use crate::prelude::*;

/// The words of the page. The token tells it from a later page with the same number.
const TOKEN: usize = 0;
const LAST_RECORD: usize = 1;
/// Records in different streams pass in any order, so each writes its number to a word of its own.
const FIRST_SLOT: usize = 2;
const SLOTS: u64 = (SharedPage::WORDS - FIRST_SLOT) as u64;

#[derive(Clone)]
pub struct Records(Arc<SharedPage>);

/// One of the records. The number of an event that was never recorded is 0, which has passed.
pub struct Record(Records, u64);

impl Records {
    pub fn new() -> Result<Self> {
        let page = SharedPage::new()?;
        let token = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        page.words()[TOKEN].store(token, SeqCst);
        Ok(Self(Arc::new(page)))
    }

    pub fn export(&self) -> CUipcEventHandle {
        let words = [self.0.number(), self.0.words()[TOKEN].load(SeqCst)].map(u64::to_le_bytes);
        let byte = |index| words.as_flattened().get(index).map_or(0, |&it: &u8| it as c_char);
        CUipcEventHandle { reserved: std::array::from_fn(byte) }
    }

    pub fn import(handle: CUipcEventHandle) -> Result<Self> {
        let word = |at: usize| std::array::from_fn(|index| handle.reserved[at + index] as u8);
        let [number, token] = [0, 8].map(word).map(u64::from_le_bytes);
        let page = SharedPage::open(number).filter(|it| it.words()[TOKEN].load(SeqCst) == token);
        page.map(Arc::new).map(Self).ok_or(Error::MapFailed)
    }

    pub fn last(&self) -> Record {
        Record(self.clone(), self.0.words()[LAST_RECORD].load(SeqCst))
    }

    pub fn add(&self, queue: &hip::Stream) -> Result {
        let number = self.0.words()[LAST_RECORD].fetch_add(1, SeqCst) + 1;
        let record = || Record(self.clone(), number);
        let (queued, earlier_in_slot) =
            (record(), Record(self.clone(), number.saturating_sub(SLOTS)));
        let result = earlier_in_slot.wait().and_then(|()| queue.call(move || queued.pass()));
        // Nobody must wait for a record that will never come.
        result.inspect_err(|_| record().pass())
    }
}

impl Record {
    fn slot(&self) -> &AtomicU64 {
        &self.0.0.words()[FIRST_SLOT + (self.1 % SLOTS) as usize]
    }

    fn pass(&self) {
        self.slot().fetch_max(self.1, SeqCst);
    }

    pub fn has_passed(&self) -> bool {
        self.slot().load(SeqCst) >= self.1
    }

    pub fn wait(&self) -> Result {
        wait_until(|| Ok(self.has_passed()))
    }

    pub fn hold(self, stream: &CommandQueue) -> Result {
        if self.has_passed() {
            return Ok(());
        }
        let job = move |gate: &Gate| wait_until(|| Ok(gate.is_reached()? && self.has_passed()));
        stream.queue.add_gate(&stream.context, || Ok(()), job)
    }
}
