//! Where durable cells are kept.
//!
//! To a [`CellStore`], a cell is a journal of bytes that only grows, and a note of who may add to
//! it. The store does all the coordinating between hosts. The features `sqlite` and `postgres` add
//! one each, and `Builder::cell_store` takes any.
//!
//! ```
//! use codemode_store::{CellStore, StoreError};
//!
//! async fn cancel_all(store: &dyn CellStore) -> Result<(), StoreError> {
//!     for cell in store.list().await? {
//!         store.remove(cell.id, None).await?;
//!     }
//!     Ok(())
//! }
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod rules;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;

#[cfg(feature = "postgres")]
pub use postgres::Postgres;
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use store::{CellStore, Claim, Listed, StoreError, StoreFuture};
