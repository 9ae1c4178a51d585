//! Cells in a database that replicas share.
//!
//! Each change is one statement, so a host that freezes holds no lock. All times are the database's.

use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use deadpool_postgres::{Client, Manager, Pool, PoolError};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::rules::{self, milliseconds};
use crate::store::{CellStore, Claim, Listed, StoreError, StoreFuture};

const CONNECTIONS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(5);

/// One batch is one transaction, and the lock keeps out a replica that starts at the same time.
const TABLES: &str = "
    SELECT pg_advisory_xact_lock(hashtext('codemode_store'));
    CREATE TABLE IF NOT EXISTS codemode_store AS SELECT 1::int8 AS version;
    CREATE TABLE IF NOT EXISTS codemode_cells (
        id text PRIMARY KEY,
        owner text NOT NULL,
        holder text NOT NULL,
        leased_until timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        length int8 NOT NULL
    );
    CREATE INDEX IF NOT EXISTS codemode_cells_by_owner ON codemode_cells (owner);
    CREATE TABLE IF NOT EXISTS codemode_pages (
        cell text REFERENCES codemode_cells ON DELETE CASCADE,
        position int8,
        bytes bytea NOT NULL,
        PRIMARY KEY (cell, position)
    );";

const APPEND: &str = "
    WITH ours AS (
        UPDATE codemode_cells
        SET leased_until = now() + $3 * interval '1 ms', expires_at = now() + $4 * interval '1 ms',
            length = greatest(length, $5 + length($6))
        WHERE id = $1 AND holder = $2 RETURNING id
    ), page AS (
        INSERT INTO codemode_pages AS old SELECT id, $5, $6 FROM ours WHERE length($6) > 0
        ON CONFLICT (cell, position) DO UPDATE SET bytes = excluded.bytes
        WHERE length(excluded.bytes) > length(old.bytes)
    )
    SELECT FROM ours";

/// It has a row if the owner has the cell, which says whether it was taken.
const TAKE: &str = "
    WITH found AS (
        SELECT id FROM codemode_cells
        WHERE id = $1 AND owner = $2 AND greatest(expires_at, leased_until) > now()
    ), taken AS (
        UPDATE codemode_cells SET holder = $3, leased_until = now() + $4 * interval '1 ms'
        WHERE id IN (SELECT id FROM found) AND (leased_until <= now() OR holder = $3 OR $5)
        RETURNING id
    )
    SELECT EXISTS (SELECT FROM taken) FROM found";

/// A store in PostgreSQL. It connects on first use, and makes its three tables if they are missing.
#[derive(Clone)]
pub struct Postgres {
    pool: Pool,
    runtime: Handle,
    has_tables: Arc<AtomicBool>,
}

impl Postgres {
    /// A store at a `postgres://` URL, whose connections run on this runtime.
    ///
    /// TLS is used if the server offers it, but on loopback only if `sslmode` asks for it. The
    /// certificate is always checked, against those that the system trusts.
    ///
    /// # Errors
    /// The URL cannot be read, or TLS cannot be set up.
    pub fn new(url: &str, runtime: Handle) -> Result<Self, StoreError> {
        let url = url
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse().map_err(unusable)?;
        if !url.contains("sslmode=") && config.get_hosts().iter().all(is_local) {
            config.ssl_mode(SslMode::Disable);
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds much faster than aws-lc"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?;
        // A machine that needs no TLS may have no certificates.
        let tls = match config.get_ssl_mode() {
            SslMode::Disable => tls.with_root_certificates(rustls::RootCertStore::empty()),
            _ => tls.with_platform_verifier().map_err(unusable)?,
        };
        let manager = Manager::new(config, MakeRustlsConnect::new(tls.with_no_client_auth()));
        let pool = Pool::builder(manager).max_size(CONNECTIONS).build();
        Ok(Self {
            pool: pool.map_err(unusable)?,
            runtime,
            has_tables: Arc::default(),
        })
    }

    /// Does the work on the runtime. A connection that gives no answer in time is closed.
    fn with<T: Send + 'static>(
        &self,
        work: impl for<'a> FnOnce(&'a Client) -> StoreFuture<'a, T> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        let store = self.clone();
        let task = self.runtime.spawn(async move {
            let deadline = Instant::now() + PATIENCE;
            let silent = || StoreError::Unreachable("PostgreSQL gave no answer in 5 s".into());
            let client = timeout_at(deadline, store.pool.get()).await;
            let client = client.map_err(|_| silent())?.map_err(no_connection)?;
            let prepared = async {
                if !store.has_tables.load(Relaxed) {
                    prepare(&client).await?;
                    store.has_tables.store(true, Relaxed);
                }
                work(&client).await
            };
            let done = timeout_at(deadline, prepared).await;
            done.unwrap_or_else(|_| {
                drop(Client::take(client));
                Err(silent())
            })
        });
        Box::pin(async { task.await.map_err(unusable)? })
    }
}

impl CellStore for Postgres {
    fn append(&self, claim: Claim, offset: u64, bytes: Arc<[u8]>) -> StoreFuture<'_, ()> {
        self.with(move |client| {
            Box::pin(async move {
                let offset = offset.cast_signed();
                let Claim {
                    cell,
                    owner,
                    holder,
                    ..
                } = &claim;
                let (lease, keep_for) = (milliseconds(claim.lease), milliseconds(claim.keep_for));
                if !bytes.is_empty() {
                    let others = "SELECT count(*), coalesce(sum(length), 0)::int8
                                  FROM codemode_cells WHERE owner = $1 AND id <> $2";
                    for row in query(client, others, &[text(owner), text(cell)]).await? {
                        rules::check_room(offset + bytes.len() as i64, row.get(0), row.get(1))?;
                    }
                }
                if offset == 0 {
                    let create = "INSERT INTO codemode_cells
                                  VALUES ($1, $2, $3, now(), now() + interval '1 min', 0)
                                  ON CONFLICT DO NOTHING";
                    query(client, create, &[cell, owner, holder].map(text)).await?;
                }
                let bytes: &[u8] = &bytes;
                let given = [
                    text(cell),
                    text(holder),
                    number(&lease),
                    number(&keep_for),
                    number(&offset),
                    (&bytes, Type::BYTEA),
                ];
                let ours = query(client, APPEND, &given).await?;
                ours.first().map(drop).ok_or(StoreError::Gone)
            })
        })
    }

    fn take(&self, claim: Claim) -> StoreFuture<'_, Vec<u8>> {
        self.with(move |client| {
            Box::pin(async move {
                let lease = milliseconds(claim.lease);
                let given = [
                    text(&claim.cell),
                    text(&claim.owner),
                    text(&claim.holder),
                    number(&lease),
                    (&claim.is_forced, Type::BOOL),
                ];
                let found = query(client, TAKE, &given).await?;
                match found.first().map(|row| row.get(0)) {
                    None => Err(StoreError::Gone),
                    Some(false) => Err(StoreError::Leased),
                    // Only a later statement sees all that the former holder has added.
                    Some(true) => journal(client, claim.cell).await,
                }
            })
        })
    }

    fn remove(&self, cell: String, holder: Option<String>) -> StoreFuture<'_, bool> {
        self.with(move |client| {
            Box::pin(async move {
                let delete = "DELETE FROM codemode_cells
                              WHERE id = $1 AND holder = coalesce($2, holder) RETURNING id";
                let removed = query(client, delete, &[text(&cell), text(&holder)]).await?;
                Ok(!removed.is_empty())
            })
        })
    }

    fn purge(&self) -> StoreFuture<'_, ()> {
        let delete = "DELETE FROM codemode_cells WHERE greatest(expires_at, leased_until) <= now()";
        self.with(|client| Box::pin(async { query(client, delete, &[]).await.map(drop) }))
    }

    fn list(&self) -> StoreFuture<'_, Vec<Listed>> {
        let select = "
            SELECT id, leased_until > now(), (extract(epoch FROM expires_at - now()) * 1000)::int8
            FROM codemode_cells WHERE greatest(expires_at, leased_until) > now()
            ORDER BY expires_at";
        let listed = |row: &Row| rules::listed(row.get(0), row.get(1), row.get(2));
        self.with(move |client| {
            Box::pin(async move {
                Ok(query(client, select, &[])
                    .await?
                    .iter()
                    .map(listed)
                    .collect())
            })
        })
    }

    fn read(&self, cell: String) -> StoreFuture<'_, Vec<u8>> {
        self.with(|client| Box::pin(journal(client, cell)))
    }
}

async fn prepare(client: &Client) -> Result<(), StoreError> {
    // A role that may not make tables can still use those that are there.
    let missing = "SELECT WHERE to_regclass('codemode_store') IS NULL";
    if !query(client, missing, &[]).await?.is_empty() {
        client.batch_execute(TABLES).await.map_err(failed)?;
    }
    let rows = query(client, "SELECT version FROM codemode_store", &[]).await?;
    let version = rows.first().and_then(|row| row.try_get(0).ok());
    rules::check_version(version.unwrap_or(0))
}

async fn journal(client: &Client, cell: String) -> Result<Vec<u8>, StoreError> {
    let select = "SELECT bytes FROM codemode_pages WHERE cell = $1 ORDER BY position";
    let rows = query(client, select, &[text(&cell)]).await?;
    let pages: Vec<&[u8]> = rows.iter().map(|row| row.get(0)).collect();
    Ok(pages.concat())
}

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

/// It prepares no statement, so it takes one round trip and works through a pooler.
async fn query(
    client: &Client,
    statement: &str,
    parameters: &[Parameter<'_>],
) -> Result<Vec<Row>, StoreError> {
    client
        .query_typed(statement, parameters)
        .await
        .map_err(failed)
}

fn text(value: &(impl ToSql + Sync)) -> Parameter<'_> {
    (value, Type::TEXT)
}

fn number(value: &i64) -> Parameter<'_> {
    (value, Type::INT8)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

fn failed(error: tokio_postgres::Error) -> StoreError {
    let kind = match error.code() {
        None => StoreError::Unreachable,
        Some(&SqlState::DISK_FULL) => StoreError::Full,
        // The connection, a rollback, a lack of resources, and a server that starts or stops.
        Some(code)
            if ["08", "40", "53", "57"]
                .iter()
                .any(|it| code.code().starts_with(it)) =>
        {
            StoreError::Unreachable
        }
        Some(_) => StoreError::Unusable,
    };
    kind(described(&error))
}

fn no_connection(error: PoolError) -> StoreError {
    match error {
        PoolError::Backend(error) => failed(error),
        error => StoreError::Unreachable(described(&error)),
    }
}

fn unusable(error: impl Error) -> StoreError {
    StoreError::Unusable(described(&error))
}

fn described(error: &dyn Error) -> String {
    format!("PostgreSQL: {}", codemode_system::with_causes(error))
}

impl fmt::Debug for Postgres {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Postgres").finish_non_exhaustive()
    }
}
