//! A stored cell's entries, sorted for its replay.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem::take;

use codemode_store::StoreError;
use codemode_vm::{Readings, Reply};

use super::entry::{self, Beginning, Called, Entry, Settlement};
use crate::journal::{Attempt, Fate};
use crate::transcript::Status;

pub(crate) struct Revived {
    /// Its journal has gone into the attempt.
    pub beginning: Beginning,
    pub attempt: Attempt,
    pub readings: Readings,
    /// The identity of each source that it has called.
    pub sources: BTreeMap<String, String>,
    /// The tools that it or its run may have called.
    pub history: Vec<String>,
    pub past: Past,
}

#[derive(Default)]
pub(crate) struct Past {
    pub turns: VecDeque<Turn>,
    /// The fingerprint of each call.
    pub calls: HashMap<u32, String>,
    pub tools: BTreeMap<u32, String>,
    /// By the question's fingerprint. Their order is free, since another version of the prelude
    /// may ask other things.
    pub answers: HashMap<String, VecDeque<Reply>>,
    /// By call, each with its place in the journal.
    settled: HashMap<u32, (usize, Settlement)>,
    sent: HashSet<u32>,
    /// The place of the last [`Entry::Rested`].
    rested_at: usize,
    /// The scripts that the run had before, which the replay must not save over.
    pub newer_scripts: Vec<String>,
}

/// What happened to an idle guest.
pub(crate) enum Turn {
    Woken(Vec<u32>),
    Suspended,
}

impl Revived {
    /// This parses all of it, and so may take long.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, StoreError> {
        let (mut beginning, entries) = entry::decode(bytes)?;
        let journal = take(&mut beginning.journal);
        let mut revived = Self {
            beginning,
            readings: journal.readings.clone(),
            attempt: Attempt::after(journal),
            sources: BTreeMap::new(),
            history: Vec::new(),
            past: Past::default(),
        };
        for (place, entry) in entries.into_iter().enumerate() {
            revived.add(place, entry);
        }
        Ok(revived)
    }

    fn add(&mut self, place: usize, entry: Entry) {
        let past = &mut self.past;
        match entry {
            Entry::Begin(_) => {}
            Entry::Read(readings) => {
                self.readings.extend(readings.clone());
                self.attempt.read(readings);
            }
            Entry::Answered { request, reply } => {
                past.answers.entry(request).or_default().push_back(reply);
            }
            Entry::Called(Called {
                call,
                request,
                ask,
                source,
            }) => {
                if let Some(ask) = ask {
                    let key = self.attempt.needs_keys().then(|| ask.key());
                    self.attempt.begin(call, &ask, key.as_ref());
                    past.tools.insert(call, ask.tool);
                }
                past.calls.insert(call, request);
                past.settled.remove(&call);
                self.sources.extend(source);
            }
            Entry::Sent(call) => {
                past.sent.insert(call);
                self.attempt.settle(call, Fate::InDoubt, None);
            }
            Entry::History(tools) => self.history.extend(tools),
            Entry::Settled(settled) => {
                if settled.status != Status::Blocked {
                    self.history.extend(past.tools.get(&settled.call).cloned());
                }
                self.attempt
                    .settle(settled.call, settled.fate.clone(), Some(settled.took_ms));
                past.settled.insert(settled.call, (place, settled));
            }
            Entry::Woken(calls) => past.turns.push_back(Turn::Woken(calls)),
            Entry::Suspended => past.turns.push_back(Turn::Suspended),
            Entry::Undelivered => {
                past.turns
                    .pop_back_if(|turn| matches!(turn, Turn::Suspended));
            }
            Entry::Rested => past.rested_at = place,
        }
    }
}

impl Past {
    /// Each call's tool, and what became of the call, in starting order.
    pub(crate) fn statuses(&self) -> impl Iterator<Item = (&str, Status)> {
        self.tools.iter().map(|(call, tool)| {
            let status = match self.settled.get(call) {
                Some((_, settled)) => settled.status,
                None if self.sent.contains(call) => Status::Cancelled,
                None => Status::Blocked,
            };
            (tool.as_str(), status)
        })
    }

    pub(crate) fn take_settled(&mut self, call: u32) -> Option<Settlement> {
        self.settled.remove(&call).map(|(_, settled)| settled)
    }

    /// The replies that the guest never saw, in their order.
    ///
    /// A late failure with no effect is left out. It may be that of a gateway on its way down, such as
    /// an approval whose client had left, so the call gets another try.
    pub(crate) fn take_unseen(&mut self) -> impl Iterator<Item = Settlement> + use<> {
        let counts = |(place, settled): &(usize, Settlement)| {
            *place < self.rested_at
                || matches!(settled.fate, Fate::Succeeded(_))
                || self.sent.contains(&settled.call)
        };
        let unseen = take(&mut self.settled).into_values();
        let in_order: BTreeMap<_, _> = unseen.filter(counts).collect();
        in_order.into_values()
    }
}
