//! The records of a trace that may still be growing.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use anyhow::{Result, bail};

use crate::trace::{Line, VERSION};

pub(super) struct Reader {
    file: BufReader<File>,
    /// A line whose end has not been written yet.
    unfinished: Vec<u8>,
    records: usize,
    skipped: usize,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            file: BufReader::new(File::open(path)?),
            unfinished: Vec::new(),
            records: 0,
            skipped: 0,
        })
    }

    /// `None` at the present end.
    pub(super) fn next_line(&mut self) -> Result<Option<Line>> {
        loop {
            self.file.read_until(b'\n', &mut self.unfinished)?;
            if !self.unfinished.ends_with(b"\n") {
                return Ok(None);
            }
            if let Some(line) = self.take_line()? {
                return Ok(Some(line));
            }
        }
    }

    /// A log rotation empties the file.
    pub(super) fn rewind_if_cut(&mut self) -> Result<()> {
        let metadata = self.file.get_ref().metadata()?;
        if metadata.is_file() && metadata.len() < self.file.stream_position()? {
            self.unfinished.clear();
            self.file.rewind()?;
        }
        Ok(())
    }

    /// Gives the last record, if no line break follows it.
    pub(super) fn finish(mut self) -> Result<Option<Line>> {
        let last = self.take_line()?;
        if self.skipped > 0 {
            if self.records == 0 {
                bail!("it holds no record; make one with --trace FILE");
            }
            tracing::warn!(
                "{} lines are no whole records, and are left out",
                self.skipped
            );
        }
        Ok(last)
    }

    fn take_line(&mut self) -> Result<Option<Line>> {
        let text = std::mem::take(&mut self.unfinished);
        let json = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&text);
        match serde_json::from_slice::<Line>(json) {
            Ok(line) if line.v > VERSION => bail!("it was written by a newer codemode; upgrade"),
            Ok(line) => {
                self.records += 1;
                return Ok(Some(line));
            }
            Err(_) if text.trim_ascii().is_empty() => {}
            Err(_) => self.skipped += 1,
        }
        Ok(None)
    }
}
