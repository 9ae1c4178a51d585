//! The records of earlier attempts, and which of them a new call meets.

use std::collections::{HashMap, HashSet, VecDeque};

use codemode_namespaces::Json;

use super::record::{Ask, Fate, Key, Record};

#[derive(Default)]
pub(super) struct Earlier {
    /// In starting order. Each is taken out when it serves.
    records: Vec<Option<Record>>,
    by_key: HashMap<Key, Equals>,
    /// The writes in doubt whose retry has succeeded. No new write is compared with them.
    overtaken: HashSet<usize>,
    /// No record before this one can be compared with a new write.
    next: usize,
}

/// The places of the records with one key.
#[derive(Default)]
struct Equals {
    failed: VecDeque<usize>,
    succeeded: VecDeque<usize>,
    /// These serve last, so that a cell whose retry succeeded need not retry again.
    in_doubt: VecDeque<usize>,
    /// Failures that a later success has made up for.
    retried: usize,
    /// A write in doubt has served, so a retry must not go out either.
    is_in_doubt: bool,
}

impl Equals {
    fn overtaken(&self) -> impl Iterator<Item = usize> {
        let is_before_a_success = |place: &&usize| Some(*place) < self.succeeded.back();
        self.in_doubt.iter().filter(is_before_a_success).copied()
    }
}

pub(super) enum Met {
    /// The same call.
    Record(Record),
    Doubt,
    /// A write to the same tool, which had this input.
    OtherWrite(Json),
    Nothing,
}

impl Earlier {
    /// This parses each input, and so may take long.
    pub(super) fn new(records: Vec<Record>) -> Self {
        let mut by_key: HashMap<Key, Equals> = HashMap::new();
        for (place, record) in records.iter().enumerate() {
            let equals = by_key.entry(record.ask.key()).or_default();
            match record.fate {
                Fate::Failed => equals.failed.push_back(place),
                Fate::Succeeded(_) => equals.succeeded.push_back(place),
                Fate::InDoubt => equals.in_doubt.push_back(place),
            }
        }
        let overtaken = by_key.values().flat_map(Equals::overtaken).collect();
        Self {
            records: records.into_iter().map(Some).collect(),
            by_key,
            overtaken,
            next: 0,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.records.len()
    }

    /// From now on, no call with this key goes out.
    pub(super) fn doubt(&mut self, key: Key) {
        self.by_key.entry(key).or_default().is_in_doubt = true;
    }

    /// Whether a new call can meet anything.
    pub(super) fn has_keys(&self) -> bool {
        !self.by_key.is_empty()
    }

    pub(super) fn meet(&mut self, ask: &Ask, key: &Key) -> Met {
        self.meet_equal(key).unwrap_or_else(|| self.meet_next(ask))
    }

    fn meet_equal(&mut self, key: &Key) -> Option<Met> {
        let equals = self.by_key.get_mut(key)?;
        let succeeded = equals.succeeded.pop_front();
        if let Some(place) = succeeded.or_else(|| equals.in_doubt.pop_front()) {
            while let Some(failed) = equals.failed.pop_front_if(|failed| *failed < place) {
                equals.retried += usize::from(self.records[failed].take().is_some());
            }
            let record = self.records[place].take()?;
            equals.is_in_doubt |= matches!(record.fate, Fate::InDoubt);
            return Some(Met::Record(record));
        }
        if equals.is_in_doubt {
            return Some(Met::Doubt);
        }
        while let Some(place) = equals.failed.pop_front() {
            if let Some(failed) = self.records[place].take() {
                return Some(Met::Record(failed));
            }
        }
        equals.retried = equals.retried.checked_sub(1)?;
        Some(Met::Nothing)
    }

    fn meet_next(&mut self, new: &Ask) -> Met {
        while let Some(place) = self.records.get_mut(self.next) {
            match place {
                _ if self.overtaken.contains(&self.next) => self.next += 1,
                Some(Record {
                    ask,
                    fate: Fate::Failed,
                    ..
                }) => {
                    // A mended read takes its failure's place, or a changed write would get that.
                    if new.is_write || new.tool == ask.tool {
                        *place = None;
                    }
                    break;
                }
                Some(Record { ask, .. })
                    if new.is_write && ask.is_write && ask.tool == new.tool =>
                {
                    return Met::OtherWrite(ask.input.clone());
                }
                Some(Record { ask, .. }) if ask.is_write => break,
                _ => self.next += 1,
            }
        }
        Met::Nothing
    }

    pub(super) fn unreached(self) -> impl Iterator<Item = Record> {
        self.records.into_iter().flatten()
    }
}
