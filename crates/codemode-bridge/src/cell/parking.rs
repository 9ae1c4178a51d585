//! The table of suspended cells.

use std::collections::HashMap;
use std::sync::Arc;

use codemode_advice::arguments as advice;
use codemode_namespaces::Cancellation;
use codemode_vm::Failure;
use futures_channel::oneshot;
use futures_lite::FutureExt;
use parking_lot::Mutex;

use super::arguments::invalid;
use crate::group::Home;
use crate::history::History;
use crate::invocation::Invocation;
use crate::owner::Charge;
use crate::result::CellResult;

/// An `exec` or `wait` that waits for a cell's next result.
pub(super) struct Waiter {
    reply: oneshot::Sender<CellResult>,
    cancellation: Cancellation,
    /// That of its run.
    pub history: History,
    /// It wants the cell ended.
    pub terminates: bool,
    /// Raised when its answer has left this host, if that takes a while.
    pub delivered: Option<Cancellation>,
}

impl Waiter {
    /// A waiter, and where its answer arrives.
    pub(super) fn new(
        invocation: &Invocation,
        history: &History,
        terminates: bool,
    ) -> (Self, oneshot::Receiver<CellResult>) {
        let (reply, answer) = oneshot::channel();
        (
            Self {
                reply,
                cancellation: invocation.cancellation.clone(),
                history: history.clone(),
                terminates,
                delivered: invocation.delivered.clone(),
            },
            answer,
        )
    }

    /// Says whether the caller was still there.
    pub(super) fn answer(self, result: CellResult) -> bool {
        self.reply.send(result).is_ok()
    }

    /// Ends when the caller has cancelled the call or dropped its future.
    pub(super) async fn abandoned(&mut self) {
        self.reply
            .cancellation()
            .or(self.cancellation.cancelled())
            .await;
    }
}

/// The suspended cells of all runs, by the id that a model knows as `runId`.
#[derive(Default)]
pub(crate) struct Parking {
    cells: Mutex<HashMap<String, Arc<Parked>>>,
}

struct Parked {
    home_id: Arc<str>,
    /// That of the run which has started it.
    history: History,
    /// A `wait` takes this, which is what keeps a second one out.
    next_waiter: Mutex<Option<oneshot::Sender<Waiter>>>,
}

/// A cell's entry in the table. Dropping it takes the cell out.
pub(super) struct Place {
    pub cell_id: String,
    parking: Arc<Parking>,
    parked: Arc<Parked>,
    _charges: Vec<Charge>,
}

/// Why a `wait` has not reached its cell.
#[derive(PartialEq)]
pub(super) enum Unreached {
    Gone,
    Anothers,
    Awaited,
}

impl Parking {
    /// A durable cell that another run has taken over loses its former place.
    pub(super) fn place(
        self: &Arc<Self>,
        cell_id: &str,
        home: &Home,
        history: &History,
        charges: Vec<Charge>,
    ) -> Place {
        let parked = Arc::new(Parked {
            home_id: home.id.clone(),
            history: history.clone(),
            next_waiter: Mutex::default(),
        });
        if let Some(former) = self.cells.lock().insert(cell_id.into(), parked.clone()) {
            former.next_waiter.lock().take();
        }
        Place {
            cell_id: cell_id.into(),
            parking: self.clone(),
            parked,
            _charges: charges,
        }
    }

    /// Hands a `wait` to its cell, and gives the history that goes with that's answer.
    pub(super) fn wake(
        &self,
        cell_id: &str,
        home: &Home,
        waiter: Waiter,
    ) -> Result<History, Unreached> {
        let parked = self.cells.lock().get(cell_id).cloned();
        let parked = parked.ok_or(Unreached::Gone)?;
        if parked.home_id != home.id {
            return Err(Unreached::Anothers);
        }
        let sender = parked.next_waiter.lock().take().ok_or(Unreached::Awaited)?;
        sender.send(waiter).map_err(|_| Unreached::Gone)?;
        Ok(parked.history.clone())
    }
}

impl Place {
    /// Makes the cell ready for its next `wait`, which then arrives at the receiver.
    pub(super) fn open(&self) -> oneshot::Receiver<Waiter> {
        let (sender, receiver) = oneshot::channel();
        *self.parked.next_waiter.lock() = Some(sender);
        receiver
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut cells = self.parking.cells.lock();
        if (cells.get(&self.cell_id)).is_some_and(|parked| Arc::ptr_eq(parked, &self.parked)) {
            cells.remove(&self.cell_id);
        }
    }
}

impl From<Unreached> for Failure {
    fn from(why: Unreached) -> Self {
        invalid(match why {
            Unreached::Gone => advice::RUN_IS_GONE,
            Unreached::Anothers => advice::RUN_IS_ANOTHERS,
            Unreached::Awaited => advice::RUN_IS_AWAITED,
        })
    }
}
