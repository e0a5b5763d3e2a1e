//! Keeps one topic being read, across outages and changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_decode::Decoder;

use super::bookmark::{Bookmarks, Survey};
use super::client::{Client, Trouble};
use super::group::Group;
use super::session::Session;
use super::settings::Access;
use crate::{Delivery, InputState, Link, Report, Source, SourceError, StartAt};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long a run that should stop once caught up waits for a broker or topic.
const ONCE_PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct TopicReader {
    pub(super) topic: Arc<str>,
    pub(super) from: StartAt,
    pub(super) access: Arc<Access>,
    pub(super) decoder: Decoder,
    pub(super) group: Arc<Group>,
}

/// What outlives a connection.
pub(super) struct Standing {
    pub(super) bookmarks: Bookmarks,
    /// Where each partition ended when this run first reached the topic.
    pub(super) backlog: Vec<i64>,
    pub(super) caught_up: bool,
    /// When reading last went well.
    pub(super) healthy_at: Instant,
}

impl Source for TopicReader {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let bookmarks = Bookmarks::restore(&self.topic, &link.saved)?;
        link.send(Report::Inputs(bookmarks.inputs()))?;
        // The group may have missed the last run's last commit.
        for (partition, bookmark) in bookmarks.partitions.iter().enumerate() {
            self.group.record(self.topic.clone(), partition, bookmark.next);
        }
        let mut standing = Standing { bookmarks, backlog: Vec::new(), caught_up: false, healthy_at: Instant::now() };
        loop {
            match self.connect_and_read(&mut standing, link) {
                Ok(()) => return Ok(()),
                Err(Trouble::Changed) => report_all(&standing, link, &InputState::Reading)?,
                Err(Trouble::Passing(reason)) if !link.once || standing.healthy_at.elapsed() < ONCE_PATIENCE => {
                    report_all(&standing, link, &InputState::Unreachable(reason))?;
                }
                Err(Trouble::Replaced(evidence)) => {
                    return Err(stop_for(link, &format!("topic {} was re-created: {evidence}", self.topic)));
                }
                Err(trouble) => return Err(trouble.give_up(&self.topic)),
            }
            link.sleep(RETRY_AFTER)?;
        }
    }
}

impl TopicReader {
    fn connect_and_read(&self, standing: &mut Standing, link: &Link) -> Result<(), Trouble> {
        let client = Client::connect(&self.access)?;
        let outcome = client.survey(&self.topic).and_then(|survey| {
            self.take_stock(&client, &survey, standing, link)?;
            Session::open(self, &client, &survey, standing, link)?.read()
        });
        client.close();
        outcome
    }

    /// Holds the bookmarks against what the broker has, and starts the partitions that have none.
    fn take_stock(
        &self,
        client: &Client,
        survey: &Survey,
        standing: &mut Standing,
        link: &Link,
    ) -> Result<(), Trouble> {
        let bookmarks = &mut standing.bookmarks;
        if let Some(evidence) = bookmarks.replacement(survey) {
            return Err(Trouble::Replaced(evidence));
        }
        if let Some(gap) = bookmarks.gap(survey) {
            return Err(stop_for(link, &format!("{gap} were deleted before they were read")).into());
        }
        if standing.backlog.is_empty() {
            standing.backlog = survey.ranges.iter().map(|range| range.end).collect();
        }
        if bookmarks.partitions.len() == survey.ranges.len() {
            return Ok(());
        }
        // All that a partition added later holds is new, whatever `from` says.
        let from = if bookmarks.partitions.is_empty() { self.from } else { StartAt::Earliest };
        bookmarks.extend(survey, client.offsets(&self.topic, survey.ranges.len(), from)?.into_iter());
        link.send(Report::Inputs(bookmarks.inputs()))?;
        // Saved before any record comes, or a restart would work out `latest` anew and miss what came in between.
        let positions = bookmarks.positions().map(|(key, position)| (key, Some(position))).collect();
        Ok(link.deliver(Delivery { positions, ..Delivery::default() })?)
    }
}

fn report_all(standing: &Standing, link: &Link, state: &InputState) -> Result<(), SourceError> {
    Ok(standing.bookmarks.inputs().iter().try_for_each(|input| link.progress(input, state.clone(), 0))?)
}

fn stop_for(link: &Link, cause: &str) -> SourceError {
    SourceError::Failed(format!(
        "{cause}. To accept the gap, stop weir and run `weir source reset {} --to earliest`",
        link.name
    ))
}
