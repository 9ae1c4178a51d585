//! A durable cell as it is stored: a line with the version, and then one for each entry.
//!
//! Any start of it is enough to replay the cell to some point before its next write.

use std::collections::BTreeMap;

use codemode_namespaces::Json;
use codemode_store::StoreError;
use codemode_vm::{Readings, Reply, Request, Syntax};
use serde::{Deserialize, Serialize};

use crate::id::fingerprint;
use crate::journal::{Ask, Fate, Journal, READING_BYTES};
use crate::transcript::Status;

const VERSION: u32 = 1;
/// About what an entry costs beside the values in it.
const ENTRY_BYTES: usize = 128;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Entry {
    Begin(Box<Beginning>),
    Read(Readings),
    /// The guest got this answer to the question with this fingerprint.
    Answered {
        request: String,
        reply: Reply,
    },
    Called(Called),
    /// The write with this number is about to go out.
    Sent(u32),
    Settled(Settlement),
    /// The guest was woken, with the replies to these calls.
    Woken(Vec<u32>),
    /// The cell has answered `waiting`, with all of its output so far.
    Suspended,
    /// That last answer has not reached its caller.
    Undelivered,
    /// The host has lived on after the failures so far, so they were not those of its end.
    Rested,
    /// Its run has called these tools, in this cell or another.
    History(Vec<String>),
}

/// The cell, and what it has from earlier ones.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Beginning {
    pub code: String,
    pub syntax: Syntax,
    pub setup: Option<String>,
    pub restart_safe: bool,
    pub pending_calls: usize,
    pub resume: Option<String>,
    pub journal: Journal,
    pub results: BTreeMap<String, Json>,
    pub scripts: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Called {
    pub call: u32,
    /// Its fingerprint.
    pub request: String,
    /// `None` if it reaches nothing that could have an effect.
    pub ask: Option<Ask>,
    /// The name of its tool's source, and a fingerprint of that's identity.
    pub source: Option<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settlement {
    pub call: u32,
    pub took_ms: u32,
    pub status: Status,
    pub fate: Fate,
    /// `None` after a success, where it follows from the result.
    pub reply: Option<Reply>,
}

impl Entry {
    pub(super) fn bytes(&self) -> usize {
        let of_reply = |reply: &Reply| match reply {
            Ok(json) => json.len(),
            Err(rejection) => rejection.message.len(),
        };
        let values = match self {
            Self::Begin(beginning) => beginning.bytes(),
            Self::Read(readings) => readings.count() * READING_BYTES,
            Self::History(tools) => tools.iter().map(String::len).sum(),
            Self::Answered { reply, .. } => of_reply(reply),
            Self::Called(called) => called.ask.as_ref().map_or(0, Ask::bytes),
            Self::Settled(settled) => {
                settled.fate.bytes() + settled.reply.as_ref().map_or(0, of_reply)
            }
            Self::Sent(_) | Self::Woken(_) | Self::Suspended | Self::Undelivered | Self::Rested => {
                0
            }
        };
        ENTRY_BYTES + values
    }
}

impl Beginning {
    fn bytes(&self) -> usize {
        let results = self.results.values().map(Json::as_str);
        let texts = results.chain(
            self.scripts
                .values()
                .chain([&self.code])
                .map(String::as_str),
        );
        self.journal.bytes() + texts.map(str::len).sum::<usize>()
    }
}

pub(crate) fn fingerprint_of(request: &Request) -> String {
    let target = request.target.iter().map(String::as_str);
    fingerprint(
        [&*request.method, request.input.get()]
            .into_iter()
            .chain(target),
    )
}

pub(super) fn encode(entries: &[Entry], bytes: &mut Vec<u8>) -> serde_json::Result<()> {
    for entry in entries {
        if let Entry::Begin(_) = entry {
            serde_json::to_writer(&mut *bytes, &Header { version: VERSION })?;
            bytes.push(b'\n');
        }
        serde_json::to_writer(&mut *bytes, entry)?;
        bytes.push(b'\n');
    }
    Ok(())
}

/// Gives the beginning, and the entries after it.
pub(super) fn decode(mut bytes: &[u8]) -> Result<(Beginning, Vec<Entry>), StoreError> {
    let damaged = |cause| StoreError::Unusable(format!("a cell's journal is damaged: {cause}"));
    let end = bytes.iter().position(|&byte| byte == b'\n');
    let header = end.and_then(|end| bytes.split_off(..end));
    let Header { version } = serde_json::from_slice(header.unwrap_or_default()).map_err(damaged)?;
    if version != VERSION {
        return Err(StoreError::Unusable(format!(
            "a cell's journal has version {version}, and this codemode reads {VERSION}; upgrade it"
        )));
    }
    let mut entries = serde_json::Deserializer::from_slice(bytes).into_iter();
    let Some(Entry::Begin(beginning)) = entries.next().transpose().map_err(damaged)? else {
        return Err(damaged(serde::de::Error::custom("it has no beginning")));
    };
    let entries = entries.collect::<Result<_, _>>().map_err(damaged)?;
    Ok((*beginning, entries))
}
