//! Spares each worker most of the faults that would map the program's code and constants anew.
//!
//! A fork copies the page table of a mapped file only if some page of the mapping has been written
//! to. Copying an entry costs less than faulting it in does. So the template has one page of
//! each such mapping written, and keeps mapped only what a worker is about to use.
//!
//! All of this only saves time, so whatever the system refuses is left undone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr::without_provenance_mut;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap};
use rustix::process::{Resource, getrlimit};

/// Little of a smaller mapping is used, and a written one costs each fork some bookkeeping.
const MIN_BYTES: usize = 512 << 10;

/// A private mapping of a file that cannot be written to.
struct Constant {
    addresses: Range<usize>,
    is_code: bool,
    /// Some of it was written before, as the loader writes tables of addresses.
    differs_from_file: bool,
}

/// What the template runs after this is what its forks find mapped.
///
/// # Safety
/// The process must have one thread.
pub(super) unsafe fn prepare_for_forks() -> io::Result<()> {
    let memory = File::options()
        .read(true)
        .write(true)
        .open("/proc/self/mem")?;
    for constant in constants(&fs::read_to_string("/proc/self/smaps")?) {
        let Range { start, end } = constant.addresses;
        let (pointer, bytes) = (without_provenance_mut(start), end - start);
        if !constant.differs_from_file {
            // SAFETY: the pages are all the file's, so they come back the same when they are used.
            unsafe { madvise(pointer, bytes, Advice::LinuxDontNeed) }?;
            let mut first_byte = [0];
            memory.read_exact_at(&mut first_byte, start as u64)?;
            memory.write_all_at(&first_byte, start as u64)?;
        } else if !constant.is_code && may_write_file_of(bytes) {
            // Each fork would copy all of its entries, and uses few. In a file of its own, it is
            // mapped as it is used.
            let mut contents = vec![0; bytes];
            memory.read_exact_at(&mut contents, start as u64)?;
            let mut copy = File::from(memfd_create("constants", MemfdFlags::CLOEXEC)?);
            copy.write_all(&contents)?;
            let flags = MapFlags::PRIVATE | MapFlags::FIXED;
            // SAFETY: this puts the same bytes, as read-only as they were, in the same place. With
            // one thread, nothing has changed them since they were read.
            unsafe { mmap(pointer, bytes, ProtFlags::READ, flags, copy, 0) }?;
        }
    }
    Ok(())
}

/// Past the limit on a file's size, the system does not refuse a write but kills the writer.
fn may_write_file_of(bytes: usize) -> bool {
    let limit = getrlimit(Resource::Fsize).current;
    limit.is_none_or(|limit| bytes as u64 <= limit)
}

/// In `smaps`, each mapping has a line with its addresses and rights, and then lines of figures.
fn constants(smaps: &str) -> impl Iterator<Item = Constant> {
    smaps.split_inclusive("VmFlags:").filter_map(|mapping| {
        let heading = mapping.lines().find(|line| line.contains('-'))?;
        let fields: Vec<_> = heading.split(' ').collect();
        let [
            addresses,
            rights @ ("r--p" | "r-xp"),
            _offset,
            _device,
            inode,
            ..,
        ] = fields[..]
        else {
            return None;
        };
        let addresses = range(addresses).filter(|it| it.len() >= MIN_BYTES && inode != "0")?;
        let has_any = |figure: &str| {
            let value = mapping.lines().find_map(|line| line.strip_prefix(figure))?;
            Some(value.trim() != "0 kB")
        };
        Some(Constant {
            addresses,
            is_code: rights == "r-xp",
            differs_from_file: has_any("Anonymous:")? || has_any("Swap:")?,
        })
    })
}

fn range(text: &str) -> Option<Range<usize>> {
    let address = |digits| usize::from_str_radix(digits, 16).ok();
    let (start, end) = text.split_once('-')?;
    Some(address(start)?..address(end)?)
}
