//! Keeps one topic being read, across outages and changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_decode::Decoder;

use super::client::{Client, TopicError};
use super::group::Group;
use super::position::{TopicMetadata, TopicPosition};
use super::session::Session;
use super::settings::ConnectionConfig;
use super::unpack::Unpacker;
use crate::{Delivery, InputState, Link, Source, SourceError, SourceReport, StartAt};

pub(super) const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long a run that should stop once caught up waits for a broker or topic.
pub(super) const ONCE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct TopicReader {
    pub(super) topic: Arc<str>,
    pub(super) origin: Origin,
    pub(super) from: StartAt,
    pub(super) connection: Arc<ConnectionConfig>,
    pub(super) decoder: Decoder,
    pub(super) unpacker: Unpacker,
    pub(super) group: Arc<Group>,
}

/// Why a topic is read.
#[derive(Clone)]
pub(super) enum Origin {
    /// It is waited for while it does not exist.
    Named,
    /// It is read for as long as it exists.
    Matched {
        /// Whether it was deleted in this run, so that the positions that the run began with are of another topic.
        is_recreated: bool,
        _running: Arc<()>,
    },
}

/// The state of a topic that is kept across connections.
pub(super) struct TopicState {
    pub(super) topic_position: TopicPosition,
    pub(super) unpacker: Unpacker,
    /// Where each partition ended when this run first reached the topic.
    pub(super) backlog: Vec<i64>,
    pub(super) caught_up: bool,
    /// Whether its first events with a key have been looked at.
    pub(super) is_checked: bool,
    /// `None` if the broker does not say.
    pub(super) is_compacted: Option<bool>,
    /// When reading last went well.
    pub(super) healthy_at: Instant,
}

impl Source for TopicReader {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let mut topic_position = TopicPosition::restore(&self.topic, &link.saved)?;
        if let Origin::Matched { is_recreated: true, .. } = self.origin {
            topic_position.partitions.clear();
        }
        link.send(SourceReport::Inputs(topic_position.inputs()))?;
        // The group may have missed the last run's last commit.
        for (partition, position) in topic_position.partitions.iter().enumerate() {
            self.group.record(self.topic.clone(), partition, position.next);
        }
        let mut topic_state = TopicState {
            topic_position,
            unpacker: self.unpacker.clone(),
            backlog: Vec::new(),
            caught_up: false,
            is_checked: false,
            is_compacted: None,
            healthy_at: Instant::now(),
        };
        loop {
            match self.connect_and_read(&mut topic_state, link) {
                Ok(()) => return Ok(()),
                Err(TopicError::Changed) => report_all(&topic_state, link, &InputState::Reading)?,
                Err(TopicError::Missing(_)) if matches!(self.origin, Origin::Matched { .. }) => {
                    return self.let_go(&topic_state, link);
                }
                Err(TopicError::Transient(reason) | TopicError::Missing(reason))
                    if !link.once || topic_state.healthy_at.elapsed() < ONCE_TIMEOUT =>
                {
                    report_all(&topic_state, link, &InputState::Unreachable(reason))?;
                }
                Err(TopicError::Replaced(evidence)) => {
                    return Err(stop_for(link, &format!("topic {} was re-created: {evidence}", self.topic)));
                }
                Err(error) => return Err(error.into_source_error(&self.topic)),
            }
            link.sleep(RETRY_AFTER)?;
        }
    }
}

impl TopicReader {
    fn connect_and_read(&self, topic_state: &mut TopicState, link: &Link) -> Result<(), TopicError> {
        let client = Client::for_reading(&self.connection)?;
        let outcome = client.metadata(&self.topic).and_then(|metadata| {
            self.check_position(&client, &metadata, topic_state, link)?;
            Session::open(self, &client, &metadata, topic_state, link)?.read()
        });
        client.close();
        outcome
    }

    fn let_go(&self, topic_state: &TopicState, link: &Link) -> Result<(), SourceError> {
        link.send(SourceReport::Gap(format!("topic {} was deleted; whatever it held unread is lost", self.topic)))?;
        let positions = topic_state.topic_position.positions().map(|(key, _)| (key, None)).collect();
        link.deliver(Delivery { positions, ..Delivery::default() })?;
        link.send(SourceReport::Inputs(Vec::new()))?;
        Ok(link.send(SourceReport::CaughtUp)?)
    }

    /// Checks the positions against what the broker has, and starts the partitions that have none.
    fn check_position(
        &self,
        client: &Client,
        metadata: &TopicMetadata,
        topic_state: &mut TopicState,
        link: &Link,
    ) -> Result<(), TopicError> {
        let topic_position = &mut topic_state.topic_position;
        let losses = client.reconcile(topic_position, metadata)?;
        let is_rewound = !losses.is_empty();
        losses.into_iter().try_for_each(|loss| link.send(SourceReport::Gap(loss)))?;
        if let Some(gap) = topic_position.gap(metadata) {
            return Err(stop_for(link, &format!("{gap} were deleted before they were read")).into());
        }
        if topic_state.backlog.is_empty() {
            topic_state.backlog = metadata.ranges.iter().map(|range| range.end).collect();
            topic_state.is_compacted = client.is_compacted(&self.topic);
            if topic_state.is_compacted == Some(true) {
                let advice = "Kafka may remove events before they are read; prefer cleanup.policy=delete";
                tracing::warn!(source = &*link.name, "topic {} is compacted, so {advice}", self.topic);
            }
        }
        topic_state
            .backlog
            .iter_mut()
            .zip(&metadata.high_watermarks)
            .for_each(|(backlog, &end)| *backlog = end.min(*backlog));
        if topic_position.partitions.len() == metadata.ranges.len() && !is_rewound {
            return Ok(());
        }
        // All that a partition added later holds is new, whatever `from` says.
        let from = if topic_position.partitions.is_empty() { self.from } else { StartAt::Earliest };
        topic_position.extend(metadata, client.offsets(&self.topic, metadata.ranges.len(), from)?.into_iter());
        link.send(SourceReport::Inputs(topic_position.inputs()))?;
        // Saved before any record comes, or a restart would work out `latest` anew and miss what came in between.
        let positions = topic_position.positions().map(|(key, position)| (key, Some(position))).collect();
        Ok(link.deliver(Delivery { positions, ..Delivery::default() })?)
    }
}

fn report_all(topic_state: &TopicState, link: &Link, state: &InputState) -> Result<(), SourceError> {
    Ok(topic_state.topic_position.inputs().iter().try_for_each(|input| link.progress(input, state.clone(), 0))?)
}

fn stop_for(link: &Link, cause: &str) -> SourceError {
    SourceError::Failed(format!(
        "{cause}. To accept the gap, stop weir and run `weir source reset {} --to earliest`",
        link.name
    ))
}
