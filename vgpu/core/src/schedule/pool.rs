//! Threads that help with whichever dispatch asks. They start on first need and sleep in between.

use super::dispatch::Dispatch;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::{Condvar, Mutex};

/// One for each core but the caller's.
pub static HELPERS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1));

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    invited: Condvar,
}

#[derive(Default)]
struct State {
    invitations: VecDeque<Weak<Dispatch>>,
    threads: usize,
    idle: usize,
    closed: bool,
}

impl Pool {
    /// Asks for one more helper.
    pub fn invite(self: &Arc<Self>, dispatch: &Arc<Dispatch>) {
        let mut state = self.state.lock();
        state.invitations.retain(|invitation| invitation.strong_count() > 0);
        state.invitations.push_back(Arc::downgrade(dispatch));
        if state.idle < state.invitations.len() && state.threads < *HELPERS {
            let pool = self.clone();
            // If no thread can be had, the dispatch's own still finishes it.
            let spawned =
                std::thread::Builder::new().name("zluda vgpu".into()).spawn(move || pool.serve());
            state.threads += usize::from(spawned.is_ok());
        }
        self.invited.notify_one();
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.invited.notify_all();
    }

    fn serve(&self) {
        while let Some(invitation) = self.next_invitation() {
            if let Some(dispatch) = invitation.upgrade() {
                dispatch.help();
            }
        }
    }

    fn next_invitation(&self) -> Option<Weak<Dispatch>> {
        let mut state = self.state.lock();
        state.idle += 1;
        self.invited.wait_while(&mut state, |state| state.invitations.is_empty() && !state.closed);
        state.idle -= 1;
        state.invitations.pop_front()
    }
}
