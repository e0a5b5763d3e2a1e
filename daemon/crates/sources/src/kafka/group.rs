//! Copies committed offsets to the consumer group, so that lag monitors work. Nothing else depends on them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::client::Client;
use super::settings::ConnectionConfig;

const INTERVAL: Duration = Duration::from_millis(500);
/// How long the last offsets may hold up an exit.
const CLOSING_TIME: Duration = Duration::from_secs(2);

/// The next offset of each topic and partition that has not been committed to the group yet.
type Unsent = Mutex<BTreeMap<(Arc<str>, usize), i64>>;

/// A handle on the thread that commits. Dropping it waits a moment for the last offsets to go out.
pub(super) struct Group {
    unsent: Arc<Unsent>,
    open: Option<Sender<Infallible>>,
    closed: Receiver<Infallible>,
}

impl Group {
    pub(super) fn open(connection: Arc<ConnectionConfig>) -> Arc<Self> {
        let unsent = Arc::<Unsent>::default();
        let (open, closing) = crossbeam_channel::bounded(0);
        let (running, closed) = crossbeam_channel::bounded(0);
        let group = Self { unsent: unsent.clone(), open: Some(open), closed };
        std::thread::spawn(move || {
            let Ok(client) = Client::for_group(&connection) else { return };
            keep_up(&client, &connection, &unsent, &closing);
            drop(running);
        });
        Arc::new(group)
    }

    /// Notes that everything before `next` is durable.
    pub(super) fn record(&self, topic: Arc<str>, partition: usize, next: i64) {
        self.unsent.lock().unwrap_or_else(PoisonError::into_inner).insert((topic, partition), next);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.open = None;
        let Err(_closed_or_late) = self.closed.recv_timeout(CLOSING_TIME);
    }
}

fn keep_up(client: &Client, connection: &ConnectionConfig, unsent: &Unsent, closing: &Receiver<Infallible>) {
    let mut failing = false;
    loop {
        let last = closing.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected);
        // The readers say why there is no token.
        let outcome = client.renew_token().map_or(Ok(()), |()| commit(client, unsent));
        if let (Err(error), false) = (&outcome, failing) {
            tracing::warn!(
                "cannot commit offsets to the group, so lag monitors are behind: {}",
                connection.explain(error)
            );
        }
        failing = outcome.is_err();
        if last {
            return;
        }
        // Nothing is assigned; this only keeps the queue of events from growing.
        while client.consumer.poll(Duration::from_millis(1)).is_some() {}
    }
}

fn commit(client: &Client, unsent: &Unsent) -> KafkaResult<()> {
    let sending = unsent.lock().unwrap_or_else(PoisonError::into_inner).clone();
    if sending.is_empty() {
        return Ok(());
    }
    let mut list = TopicPartitionList::new();
    for ((topic, partition), &next) in &sending {
        list.add_partition_offset(topic, *partition as i32, Offset::Offset(next))?;
    }
    client.consumer.commit(&list, CommitMode::Sync)?;
    unsent.lock().unwrap_or_else(PoisonError::into_inner).retain(|key, next| sending.get(key) != Some(next));
    Ok(())
}
