//! Where the program keeps durable cells.

use std::fs;
use std::io::{ErrorKind, Write};
use std::sync::Arc;

use anyhow::Context;
use codemode::Config;
use codemode::config::state_dir;
use codemode::store::CellStore;

use crate::exit::Exit;

pub(crate) fn is_needed(config: &Config) -> bool {
    let mut agents = config.agent_ids().map(Some).chain([None]);
    agents.any(|agent| config.tools(agent).code_mode.durable)
}

/// Nothing is opened before its first use.
pub(crate) fn of(config: &Config) -> Result<Arc<dyn CellStore>, Exit> {
    match config.store_url()? {
        #[cfg(feature = "postgres")]
        Some(url) => {
            let store = codemode::store::Postgres::new(&url, tokio::runtime::Handle::current());
            Ok(Arc::new(store.context("gateway.store")?))
        }
        #[cfg(feature = "sqlite")]
        None => {
            let file = state_dir()?.join("cells").join("cells.sqlite");
            Ok(Arc::new(codemode::store::Sqlite::new(file)))
        }
        #[cfg(not(all(feature = "postgres", feature = "sqlite")))]
        url => {
            let feature = url.map_or("sqlite", |_| "postgres");
            Err(anyhow::anyhow!("durable cells need a build with the feature `{feature}`").into())
        }
    }
}

/// What tells this state folder's cells from others' in a database that they share.
pub(crate) fn scope_of_state_folder(config: &Config) -> Result<String, Exit> {
    if !is_needed(config) || config.store_url()?.is_none() {
        return Ok(String::new());
    }
    let folder = state_dir()?;
    let file = folder.join("store-id");
    let read_or_make = || {
        codemode_system::private::create_folder(&folder)?;
        let mut fresh = tempfile::NamedTempFile::new_in(&folder)?;
        write!(fresh, "{}", uuid::Uuid::new_v4())?;
        match fresh.persist_noclobber(&file) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => fs::read_to_string(&file),
        }
    };
    let id = read_or_make().with_context(|| format!("cannot keep {}", file.display()))?;
    Ok(id.trim().into())
}
