//! A journal while a cell runs against it.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use codemode_namespaces::{Json, ToolResult};
use codemode_vm::Readings;
use serde::{Deserialize, Serialize};

use super::earlier::{Earlier, Met};
use super::record::{Ask, Fate, Key, Record, Turn};

/// What a reading counts for. A worker holds them all outside its heap.
pub(crate) const READING_BYTES: usize = 128;

/// What all the attempts at a cell have done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    records: Vec<Record>,
    pub readings: Readings,
}

impl Journal {
    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        let records = self.records.iter();
        let calls: usize = records.map(|it| it.ask.bytes() + it.fate.bytes()).sum();
        calls + self.readings.count() * READING_BYTES
    }
}

#[derive(Default)]
pub(crate) struct Attempt {
    earlier: Earlier,
    /// By the call's number. One that is under way counts as failed until it is sent.
    reached: BTreeMap<u32, Record>,
    readings: Readings,
    /// No call has followed these, so a later attempt is better off with fresh ones.
    latest_readings: Readings,
    turns: u32,
    pub reused: usize,
    pub bytes: usize,
    /// It takes nothing more, and so cannot be resumed.
    pub is_too_large: bool,
}

/// What is to become of a call.
pub(crate) enum Verdict {
    Make,
    Reuse(Arc<ToolResult>),
    InDoubt,
    /// It differs from the write that was made at this point, which had this input.
    Changed(Json),
}

impl Attempt {
    /// This parses each input, and so may take long.
    pub(crate) fn after(journal: Journal) -> Self {
        Self {
            bytes: journal.bytes(),
            earlier: Earlier::new(journal.records),
            readings: journal.readings,
            ..Self::default()
        }
    }

    /// How many records there were at its start.
    pub(crate) fn earlier(&self) -> usize {
        self.earlier.count()
    }

    pub(crate) fn needs_keys(&self) -> bool {
        self.earlier.has_keys()
    }

    pub(crate) fn read(&mut self, readings: Readings) {
        if !self.is_too_large {
            let readings = readings.without_timers();
            self.bytes += readings.count() * READING_BYTES;
            self.latest_readings.extend(readings);
        }
    }

    /// To be called in starting order. A replayed call may begin a second time.
    pub(crate) fn begin(&mut self, call: u32, ask: &Ask, key: Option<&Key>) -> Verdict {
        self.readings.extend(take(&mut self.latest_readings));
        if let Some(record) = self.reached.get(&call) {
            if let Fate::InDoubt = record.fate {
                // The cell's retry must not go out either.
                self.earlier.doubt(ask.key());
            }
            return verdict_on(record);
        }
        let record = match key.map_or(Met::Nothing, |key| self.earlier.meet(ask, key)) {
            Met::Doubt => return Verdict::InDoubt,
            Met::OtherWrite(input) => return Verdict::Changed(input),
            Met::Record(record) => {
                self.reused += usize::from(matches!(record.fate, Fate::Succeeded(_)));
                record
            }
            Met::Nothing if self.is_too_large => return Verdict::Make,
            Met::Nothing => {
                self.bytes += ask.bytes();
                Record {
                    ask: ask.clone(),
                    fate: Fate::Failed,
                    turn: None,
                }
            }
        };
        verdict_on(self.reached.entry(call).or_insert(record))
    }

    /// When a call that has just begun settled in an earlier attempt.
    pub(crate) fn turn_of(&self, call: u32) -> Option<Turn> {
        self.reached.get(&call)?.turn
    }

    /// `took_ms` is `None` if the guest gets no reply.
    pub(crate) fn settle(&mut self, call: u32, fate: Fate, took_ms: Option<u32>) {
        let Some(record) = self.reached.get_mut(&call).filter(|_| !self.is_too_large) else {
            return;
        };
        self.turns += 1;
        let reused = record
            .turn
            .filter(|_| matches!(record.fate, Fate::Succeeded(_)));
        record.turn = took_ms.map(|took_ms| Turn {
            number: self.turns,
            took_ms: reused.map_or(took_ms, |turn| turn.took_ms),
        });
        match (&record.fate, fate) {
            // It was reused.
            (Fate::Succeeded(_), _) => {}
            // A read does no harm the second time.
            (_, Fate::InDoubt) if !record.ask.is_write => record.fate = Fate::Failed,
            (_, fate) => {
                self.bytes += fate.bytes();
                record.fate = fate;
            }
        }
    }

    /// The records that it did not reach come last, in both orders.
    pub(super) fn into_journal(self) -> Journal {
        let later = |mut record: Record| {
            if let Some(turn) = &mut record.turn {
                turn.number = turn.number.saturating_add(self.turns);
            }
            record
        };
        let unreached = self.earlier.unreached().map(later);
        Journal {
            records: self.reached.into_values().chain(unreached).collect(),
            readings: self.readings,
        }
    }
}

fn verdict_on(record: &Record) -> Verdict {
    match &record.fate {
        Fate::Succeeded(result) => Verdict::Reuse(result.clone()),
        Fate::Failed => Verdict::Make,
        Fate::InDoubt => Verdict::InDoubt,
    }
}
