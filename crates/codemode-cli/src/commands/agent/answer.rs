//! The model's text, as it streams to standard output.

use codemode_harness::SILENT_REPLY;

use crate::exit::Exit;
use crate::terminal::{self, plain};

#[derive(Default)]
pub(super) struct StreamedAnswer {
    /// The present message, as far as its latest try has brought it.
    message: String,
    /// What standard output has of it, which may be from an earlier try.
    written: String,
    /// The first error in writing.
    pub failure: Option<Exit>,
}

impl StreamedAnswer {
    pub(super) fn add(&mut self, more: &str) {
        let earlier = self.written.bytes().skip(self.message.len());
        if earlier.zip(more.bytes()).any(|(old, new)| old != new) {
            self.end_line();
        }
        self.message += more;
        if !self.written.is_empty() || !SILENT_REPLY.starts_with(self.message.trim()) {
            self.write_what_is_new();
        }
    }

    /// The message comes again. For as long as it says the same, nothing is written.
    pub(super) fn retry(&mut self) {
        self.message.clear();
    }

    pub(super) fn end_message(&mut self) {
        if !["", SILENT_REPLY].contains(&self.message.trim()) {
            // An earlier try has said more than this one.
            if self.written.len() > self.message.len() {
                self.end_line();
            }
            self.write_what_is_new();
        }
        self.end_line();
        self.message.clear();
    }

    pub(super) fn is_within_a_line(&self) -> bool {
        !self.written.is_empty() && !self.written.ends_with('\n')
    }

    fn write_what_is_new(&mut self) {
        if let Some(new) = self.message.get(self.written.len()..) {
            self.written += new;
            self.note(terminal::write(plain(new)));
        }
    }

    fn end_line(&mut self) {
        if self.is_within_a_line() {
            self.note(terminal::write(plain("\n")));
        }
        self.written.clear();
    }

    fn note(&mut self, written: Result<(), Exit>) {
        if let Err(failure) = written {
            self.failure.get_or_insert(failure);
        }
    }
}
