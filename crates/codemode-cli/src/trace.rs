//! The trace file: one JSON line for each finished call.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Once;
use std::time::{Duration, UNIX_EPOCH};

use codemode::config::Secrets;
use codemode::{Json, Record, Transcript};
use codemode_system::private;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Line {
    pub v: u32,
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    pub tool: String,
    pub status: codemode::Status,
    /// Milliseconds since 1970.
    pub started_at: f64,
    pub duration_ms: f64,
    pub input_bytes: usize,
    pub output_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    input: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    output: Option<Json>,
}

impl Line {
    pub(crate) fn status_name(&self) -> String {
        format!("{:?}", self.status).to_lowercase()
    }
}

pub(crate) struct TraceFile {
    file: Mutex<File>,
    /// The same file, if it is one that can be read back.
    reader: Option<File>,
    with_content: bool,
    secrets: Secrets,
    warned: Once,
}

impl TraceFile {
    pub(crate) fn open(path: &Path, with_content: bool, secrets: Secrets) -> io::Result<Self> {
        let file = private::open(OpenOptions::new().append(true).create(true), path)?;
        let reader = if file.metadata()?.is_file() {
            File::open(path).ok()
        } else {
            None
        };
        Ok(Self {
            file: Mutex::new(file),
            reader,
            with_content,
            secrets,
            warned: Once::new(),
        })
    }

    fn append(&self, line: &Line) -> io::Result<()> {
        let mut text = serde_json::to_string(line)? + "\n";
        let mut file = self.file.lock();
        if self.ends_in_mid_line() {
            text.insert(0, '\n');
        }
        // One write for each line, so that processes which share the file do not mix theirs.
        file.write_all(text.as_bytes())
    }

    /// A full disk or a kill may have cut a line short, in this process or another.
    fn ends_in_mid_line(&self) -> bool {
        let Some(mut reader) = self.reader.as_ref() else {
            return false;
        };
        let mut byte = [0];
        let last = reader.seek(SeekFrom::End(-1));
        last.and_then(|_| reader.read_exact(&mut byte)).is_ok() && byte != *b"\n"
    }

    fn content(&self, json: &Json) -> Option<Json> {
        if !self.with_content {
            return None;
        }
        // In JSON a line break is only ever white space.
        let text = self
            .secrets
            .redact(json.as_str())
            .replace(['\n', '\r'], " ");
        // Redacting a credential that was a bare number breaks the JSON, which is then kept as a
        // string.
        serde_json::from_str(&text)
            .or_else(|_| Json::new(&text))
            .ok()
    }
}

impl Transcript for TraceFile {
    fn record(&self, record: &Record<'_>) {
        let call = record.call;
        let output = record.output();
        let since_1970 = record
            .started_at
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let line = Line {
            v: VERSION,
            id: call.id.clone(),
            parent: call.parent_id.clone(),
            caller: call.run.caller.clone(),
            tool: call.tool_id.clone(),
            status: record.status,
            started_at: milliseconds(since_1970),
            duration_ms: milliseconds(record.duration),
            input_bytes: call.input.as_str().len(),
            output_bytes: output.as_str().len(),
            input: self.content(&call.input),
            output: self.content(&output),
        };
        if let Err(error) = self.append(&line) {
            self.warned
                .call_once(|| tracing::warn!("the trace is incomplete: {error}"));
        }
    }
}

fn milliseconds(span: Duration) -> f64 {
    span.as_micros() as f64 / 1000.0
}
