//! Cells in one file, for the hosts of one machine.

use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use codemode_executor::Executor;
use codemode_system::private;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};

use crate::rules::{self, milliseconds};
use crate::store::{CellStore, Claim, Listed, StoreError, StoreFuture};

const BUSY_PATIENCE: Duration = Duration::from_secs(2);

/// Inputs and results may be secret, so a cell that is deleted is overwritten too.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;";

/// Times are milliseconds since 1970.
const TABLES: &str = "
    CREATE TABLE cells (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        holder TEXT NOT NULL,
        leased_until INTEGER NOT NULL,
        expires_at INTEGER NOT NULL,
        length INTEGER NOT NULL
    );
    CREATE INDEX cells_by_owner ON cells (owner, length, id);
    CREATE TABLE pages (
        cell TEXT NOT NULL REFERENCES cells ON DELETE CASCADE,
        position INTEGER NOT NULL,
        bytes BLOB NOT NULL,
        PRIMARY KEY (cell, position)
    );
    PRAGMA user_version = 1;";

/// A store in a SQLite file. Several processes may share one, though not over a network.
///
/// The file and its folder are made on first use, for their owner only.
#[derive(Debug, Clone)]
pub struct Sqlite(Arc<File>);

#[derive(Debug)]
struct File {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
}

/// So that `?` works on both kinds of error, and rusqlite's stay out of our API.
struct Failure(StoreError);

impl Sqlite {
    /// A store in the file at this path.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(File {
            path: path.into(),
            connection: Mutex::default(),
        }))
    }

    /// Does the work on a thread that may block, and gives it the time.
    fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection, i64) -> Result<T, Failure> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        let file = self.0.clone();
        let work = move || {
            let mut place = file.connection.lock();
            let connection = place.take().map_or_else(|| open(&file.path), Ok)?;
            let now = milliseconds(UNIX_EPOCH.elapsed().unwrap_or_default());
            work(place.insert(connection), now)
        };
        Box::pin(async {
            Executor::unblock(work)
                .await
                .map_err(|Failure(error)| error)
        })
    }
}

impl CellStore for Sqlite {
    fn append(&self, claim: Claim, offset: u64, bytes: Arc<[u8]>) -> StoreFuture<'_, ()> {
        self.with(move |connection, now| {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let offset = offset.cast_signed();
            let length = offset + bytes.len() as i64;
            if offset == 0 {
                change.execute(
                    "INSERT OR IGNORE INTO cells VALUES (?, ?, ?, 0, 0, 0)",
                    params![claim.cell, claim.owner, claim.holder],
                )?;
            }
            let changed = change.execute(
                "UPDATE cells SET leased_until = ?, expires_at = ?, length = max(length, ?)
                 WHERE id = ? AND holder = ?",
                params![
                    now + milliseconds(claim.lease),
                    now + milliseconds(claim.keep_for),
                    length,
                    claim.cell,
                    claim.holder
                ],
            )?;
            if changed == 0 {
                return Err(StoreError::Gone.into());
            }
            if !bytes.is_empty() {
                let (other_cells, other_bytes) = change.query_row(
                    "SELECT count(*), coalesce(sum(length), 0) FROM cells
                     WHERE owner = ? AND id <> ?",
                    params![claim.owner, claim.cell],
                    |row| row.try_into(),
                )?;
                rules::check_room(length, other_cells, other_bytes)?;
                change.execute(
                    "INSERT INTO pages VALUES (?, ?, ?) ON CONFLICT DO UPDATE
                     SET bytes = excluded.bytes WHERE length(excluded.bytes) > length(bytes)",
                    params![claim.cell, offset, &*bytes],
                )?;
            }
            Ok(change.commit()?)
        })
    }

    fn take(&self, claim: Claim) -> StoreFuture<'_, Vec<u8>> {
        self.with(move |connection, now| {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let is_leased = change.query_row(
                "SELECT leased_until > ?1 AND holder <> ?2 FROM cells
                 WHERE id = ?3 AND owner = ?4 AND max(expires_at, leased_until) > ?1",
                params![now, claim.holder, claim.cell, claim.owner],
                |row| row.get(0),
            );
            match is_leased.optional()? {
                None => return Err(StoreError::Gone.into()),
                Some(true) if !claim.is_forced => return Err(StoreError::Leased.into()),
                Some(_) => {}
            }
            change.execute(
                "UPDATE cells SET holder = ?, leased_until = ? WHERE id = ?",
                params![claim.holder, now + milliseconds(claim.lease), claim.cell],
            )?;
            let journal = journal(&change, &claim.cell)?;
            change.commit()?;
            Ok(journal)
        })
    }

    fn remove(&self, cell: String, holder: Option<String>) -> StoreFuture<'_, bool> {
        self.with(move |connection, _| {
            let removed = connection.execute(
                "DELETE FROM cells WHERE id = ? AND holder = coalesce(?, holder)",
                params![cell, holder],
            )?;
            let any = "SELECT EXISTS (SELECT 1 FROM cells)";
            if !connection.query_row(any, [], |row| row.get(0))? {
                clear_log(connection)?;
            }
            Ok(removed > 0)
        })
    }

    fn purge(&self) -> StoreFuture<'_, ()> {
        self.with(|connection, now| {
            let expired = "DELETE FROM cells WHERE max(expires_at, leased_until) <= ?";
            connection.execute(expired, [now])?;
            clear_log(connection)
        })
    }

    fn list(&self) -> StoreFuture<'_, Vec<Listed>> {
        self.with(|connection, now| {
            let mut query = connection.prepare(
                "SELECT id, leased_until > ?1, expires_at - ?1 FROM cells
                 WHERE max(expires_at, leased_until) > ?1 ORDER BY expires_at",
            )?;
            let cells = query.query_map([now], |row| {
                Ok(rules::listed(row.get(0)?, row.get(1)?, row.get(2)?))
            })?;
            Ok(cells.collect::<Result<_, _>>()?)
        })
    }

    fn read(&self, cell: String) -> StoreFuture<'_, Vec<u8>> {
        self.with(move |connection, _| journal(connection, &cell))
    }
}

fn open(path: &Path) -> Result<Connection, Failure> {
    create_private(path).map_err(|cause| {
        StoreError::Unusable(format!("cannot make {}: {cause}", path.display()))
    })?;
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_PATIENCE)?;
    let version = |connection: &Connection| {
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))
    };
    if version(&connection)? == 0 {
        // So the file shrinks again.
        connection.pragma_update(None, "auto_vacuum", "FULL")?;
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if version(&change)? == 0 {
            change.execute_batch(TABLES)?;
        }
        change.commit()?;
    }
    rules::check_version(version(&connection)?)?;
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

/// SQLite gives its other files the same mode. An existing file is not opened, since closing it
/// would drop the locks of this process's other connections.
fn create_private(path: &Path) -> io::Result<()> {
    private::create_folder(path.parent().unwrap_or(path))?;
    match private::open(OpenOptions::new().write(true).create_new(true), path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn journal(connection: &Connection, cell: &str) -> Result<Vec<u8>, Failure> {
    let mut query =
        connection.prepare("SELECT bytes FROM pages WHERE cell = ? ORDER BY position")?;
    let pages = query.query_map([cell], |row| row.get::<_, Vec<u8>>(0))?;
    Ok(pages.collect::<Result<Vec<_>, _>>()?.concat())
}

/// The write-ahead log still has the pages of cells that were deleted.
fn clear_log(connection: &Connection) -> Result<(), Failure> {
    Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => StoreError::Full,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => StoreError::Unreachable,
            _ => StoreError::Unusable,
        };
        Self(kind(format!("SQLite says: {error}")))
    }
}
