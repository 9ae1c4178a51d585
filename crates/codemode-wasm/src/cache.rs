//! The compiled guest in the user's cache folder. It is native code, so it is loaded only from a
//! file that is whole and that nobody else could have written.
//!
//! The file is Wasmtime's own, and then a CRC-32 of the key and of those bytes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use codemode_system::{cache_dir, private};
use wasmtime::{Engine, Module};

const PREFIX: &str = "guest-";
const SUFFIX: &str = ".cwasm";
/// Another version of the program may still use its file, so that is kept for this long.
const KEEP_OTHERS: Duration = Duration::from_secs(30 * 86_400);
const CHECKSUM_BYTES: usize = 4;

pub(crate) struct Cache {
    /// Stands for the guest, for Wasmtime's version and settings, and for the processor.
    key: u64,
}

impl Cache {
    pub(crate) fn new(key: u64) -> Self {
        Self { key }
    }

    pub(crate) fn load(&self, engine: &Engine) -> Option<Module> {
        let loaded = self.open().map_err(Into::into).and_then(|file| {
            // SAFETY: Wasmtime must get what `Module::serialize` gave, and it must not change while
            // it is mapped. The checksum shows the first, and a sealed file is never written again.
            unsafe { deserialize(engine, file) }
        });
        loaded
            .inspect_err(|error| tracing::debug!("no compiled sandbox in the cache: {error}"))
            .ok()
    }

    pub(crate) fn store(&self, module: &Module) -> wasmtime::Result<()> {
        let folder = cache_dir()?;
        private::create_folder(&folder)?;
        remove_old_files(&folder);
        let code = module.serialize()?;
        let mut checksum = self.checksum();
        checksum.update(&code);
        let mut file = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .tempfile_in(&folder)?;
        file.write_all(&code)?;
        file.write_all(&checksum.finalize().to_le_bytes())?;
        private::seal(file.path())?;
        file.persist(self.path()?)?;
        Ok(())
    }

    fn path(&self) -> io::Result<PathBuf> {
        Ok(cache_dir()?.join(format!("{PREFIX}{:016x}{SUFFIX}", self.key)))
    }

    fn checksum(&self) -> crc32fast::Hasher {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&self.key.to_le_bytes());
        checksum
    }

    fn open(&self) -> io::Result<File> {
        let file = private::open_sealed(&self.path()?)?;
        let code_bytes = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES as u64);
        let mut code = BufReader::with_capacity(64 << 10, (&file).take(code_bytes));
        let mut checksum = self.checksum();
        while let piece @ [_, ..] = code.fill_buf()? {
            checksum.update(piece);
            let length = piece.len();
            code.consume(length);
        }
        let mut stated = [0; CHECKSUM_BYTES];
        (&file).read_exact(&mut stated)?;
        if stated != checksum.finalize().to_le_bytes() {
            return Err(io::Error::other("its file is damaged"));
        }
        Ok(file)
    }
}

/// # Safety
/// As for [`Module::deserialize_open_file`].
#[cfg(not(windows))]
unsafe fn deserialize(engine: &Engine, file: File) -> wasmtime::Result<Module> {
    // SAFETY: this is the caller's promise.
    unsafe { Module::deserialize_open_file(engine, file) }
}

/// Windows would not let a mapped file be replaced or removed.
///
/// # Safety
/// As for [`Module::deserialize`].
#[cfg(windows)]
unsafe fn deserialize(engine: &Engine, mut file: File) -> wasmtime::Result<Module> {
    let mut code = Vec::new();
    io::Seek::rewind(&mut file)?;
    file.read_to_end(&mut code)?;
    // SAFETY: this is the caller's promise.
    unsafe { Module::deserialize(engine, code) }
}

fn remove_old_files(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        let is_old = modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEEP_OTHERS));
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_old && name.starts_with(PREFIX) && name.ends_with(SUFFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
