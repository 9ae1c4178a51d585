//! What both databases hold to.

use std::time::Duration;

use crate::store::{Listed, StoreError};

/// Of the tables. A journal has a version of its own.
const VERSION: i64 = 1;
const MAX_OWNER_CELLS: i64 = 10_000;
const MAX_OWNER_BYTES: i64 = 1 << 30;

pub(crate) fn check_version(found: i64) -> Result<(), StoreError> {
    if found == VERSION {
        return Ok(());
    }
    Err(StoreError::Unusable(format!(
        "it has version {found}, and this codemode reads {VERSION}; upgrade codemode"
    )))
}

/// Whether a cell may have a journal so long, beside its owner's other cells.
pub(crate) fn check_room(length: i64, cells: i64, bytes: i64) -> Result<(), StoreError> {
    if cells < MAX_OWNER_CELLS && bytes + length <= MAX_OWNER_BYTES {
        return Ok(());
    }
    let why = "one owner may have 10,000 cells and 1 GiB; finish some, or use `codemode cells`";
    Err(StoreError::Full(why.into()))
}

pub(crate) fn milliseconds(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX / 2)
}

pub(crate) fn listed(id: String, is_leased: bool, milliseconds_left: i64) -> Listed {
    let left = Duration::from_millis(milliseconds_left.try_into().unwrap_or(0));
    Listed::new(id, is_leased, left)
}
