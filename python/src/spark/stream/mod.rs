//! A daemon's work on Structured Streaming.
//!
//! ```text
//! Kafka -> fetch -> pair (state by case) -+-> executions -> counts -----------------+-> publisher -> snapshots
//!                                         +-> events -> verify (state by instance) -+
//! ```
//!
//! Each stage that keeps state is a query that ends in a file sink, so Spark writes its output exactly once. The
//! publisher folds that into its ledger, which notes how far it has come.

mod fetch;
mod ledger;
mod pair;
mod publisher;
mod verify;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

pub use self::publisher::Publisher;
use super::parcel::{Outbox, Parcel};
use super::plan::Plan;
use super::step::Task;

/// Of the layout of a shard's state.
const STATE_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub enum StreamStep {
    /// The messages of the source of this name, to the shards of their cases.
    Fetch(String),
    Pair,
    Verify,
    /// The saved states of [`Self::Verify`], to reports of their tables.
    Tables,
}

/// One shard's part in a micro-batch.
pub struct Turn<'a> {
    pub plan: &'a Plan,
    pub shard: usize,
    pub parcels: Vec<Parcel>,
    pub out: Outbox<'a>,
    /// The driver's clock. It is the same in every shard, and when the batch is run again.
    pub now: Time,
}

impl StreamStep {
    /// Runs one that keeps no state.
    pub fn run(self, task: Task<'_>) -> Result<()> {
        match self {
            Self::Fetch(source) => fetch::run(task, &source),
            _ => verify::tables(task),
        }
    }

    /// Runs one that does, and gives its new state.
    pub fn advance(self, turn: Turn<'_>, state: Option<&[u8]>, watermark: Option<Time>) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Pair => postcard::to_stdvec(&(STATE_VERSION, pair::advance(turn, restore(state)?)?)),
            _ => postcard::to_stdvec(&(STATE_VERSION, verify::advance(turn, restore(state)?, watermark)?)),
        }?)
    }
}

fn restore<T: DeserializeOwned + Default>(state: Option<&[u8]>) -> Result<T> {
    let Some(state) = state else { return Ok(T::default()) };
    let (version, rest): (u32, _) = postcard::take_from_bytes(state)?;
    ensure!(version == STATE_VERSION, "the checkpoint has version {version}, and this weir reads {STATE_VERSION}");
    Ok(postcard::from_bytes(rest)?)
}
