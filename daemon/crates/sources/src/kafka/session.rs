//! Reading a topic over one connection: records in, batches out.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use weir_decode::Messages;
use weir_schemas::Time;

use super::bookmark::{Bookmark, Seen, Survey};
use super::client::{Client, PATIENCE, Polled, Trouble};
use super::reader::{Standing, TopicReader};
use crate::link::store;
use crate::{BATCH_BYTES, Delivery, InputState, Link, Report, now};

/// How long records wait for company.
const LINGER: Duration = Duration::from_millis(50);
/// A broker that has frozen looks like a quiet one, so it is asked for its end offsets this often.
const PROBE_EVERY: Duration = Duration::from_secs(1);
/// A broker that takes longer to answer is reported.
const PROBE_PATIENCE: Duration = Duration::from_millis(1500);

pub(super) struct Session<'a> {
    reader: &'a TopicReader,
    client: &'a Client,
    standing: &'a mut Standing,
    link: &'a Link,
    partitions: Vec<Partition>,
    probe_at: Instant,
}

struct Partition {
    input: String,
    /// Includes the records in `batch`, which the standing's bookmark does not.
    bookmark: Bookmark,
    batch: Messages,
    /// The end offset at the last probe.
    end: i64,
    at_end: bool,
    /// When the broker was last asked and had nothing beyond what has been read.
    confirmed: Time,
    /// What the daemon was last told, unless a delivery has followed.
    reported: Option<(InputState, u64)>,
}

impl<'a> Session<'a> {
    pub(super) fn open(
        reader: &'a TopicReader,
        client: &'a Client,
        survey: &Survey,
        standing: &'a mut Standing,
        link: &'a Link,
    ) -> Result<Self, Trouble> {
        let bookmarks = &standing.bookmarks;
        if let Some(evidence) = client.reread(bookmarks, survey)? {
            return Err(Trouble::Replaced(evidence));
        }
        client.assign(&reader.topic, bookmarks.partitions.iter().map(|bookmark| bookmark.next).enumerate())?;
        let mut partitions = Vec::new();
        for (index, (bookmark, range)) in bookmarks.partitions.iter().zip(&survey.ranges).enumerate() {
            partitions.push(Partition {
                input: bookmarks.input(index),
                bookmark: bookmark.clone(),
                batch: reader.decoder.messages(),
                end: range.end,
                at_end: bookmark.next >= range.end,
                confirmed: survey.asked,
                reported: None,
            });
        }
        Ok(Self { reader, client, standing, link, partitions, probe_at: Instant::now() + PROBE_EVERY })
    }

    /// Returns only once caught up, and only if the link asks for that. Records not yet delivered are dropped on trouble.
    pub(super) fn read(mut self) -> Result<(), Trouble> {
        loop {
            self.link.check()?;
            let reached_an_end = self.gather()?;
            if self.client.saw_new_topic_id() {
                return Err(Trouble::Changed);
            }
            if reached_an_end {
                self.step_over_holes();
            }
            for index in 0..self.partitions.len() {
                self.deliver(index)?;
            }
            if Instant::now() >= self.probe_at {
                self.probe()?;
            }
            self.report()?;
            if self.link.once && self.standing.caught_up {
                return Ok(());
            }
        }
    }

    /// Polls for one round of batches, and says whether a partition's end was met.
    fn gather(&mut self) -> Result<bool, Trouble> {
        let deadline = Instant::now() + LINGER;
        let mut bytes = 0;
        let mut reached_an_end = false;
        let mut wait = Duration::ZERO;
        while bytes < BATCH_BYTES {
            match self.client.poll(wait)? {
                Polled::Record(message) => {
                    bytes += message.payload_len() + 1;
                    self.partitions[message.partition() as usize].add(&message);
                }
                Polled::End(partition) => {
                    self.partitions[partition].at_end = true;
                    reached_an_end = true;
                }
                Polled::Disconnected => self.probe_at = Instant::now(),
                Polled::Nothing => {}
            }
            wait = deadline.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                break;
            }
        }
        Ok(reached_an_end)
    }

    /// Transaction markers and aborted records take up offsets but are never handed out. Left unread at the end of a
    /// partition they would show as lag, and as a gap once retention removes them.
    fn step_over_holes(&mut self) {
        for entry in self.client.consumer.position().unwrap_or_default().elements() {
            if let Offset::Offset(position) = entry.offset() {
                let bookmark = &mut self.partitions[entry.partition() as usize].bookmark;
                bookmark.next = bookmark.next.max(position);
            }
        }
    }

    fn deliver(&mut self, index: usize) -> Result<(), Trouble> {
        let partition = &mut self.partitions[index];
        let delivered = &mut self.standing.bookmarks.partitions[index];
        if partition.bookmark.next == delivered.next {
            return Ok(());
        }
        let group = self.reader.group.clone();
        let topic = self.reader.topic.clone();
        let next = partition.bookmark.next;
        self.link.deliver(Delivery {
            input: partition.input.clone(),
            decoded: partition.batch.finish(),
            positions: vec![(partition.input.clone(), Some(store(&partition.bookmark)))],
            backfill: self.standing.backlog.get(index).is_some_and(|&end| delivered.next < end),
            on_commit: Some(Box::new(move || group.record(topic, index, next))),
        })?;
        delivered.clone_from(&partition.bookmark);
        partition.reported = None;
        Ok(())
    }

    fn probe(&mut self) -> Result<(), Trouble> {
        let asked = now();
        let ends = match self.ask_for_ends(PROBE_PATIENCE) {
            Err(Trouble::Passing(reason)) => {
                for partition in &mut self.partitions {
                    self.link.progress(&partition.input, InputState::Unreachable(reason.clone()), partition.lag())?;
                    partition.reported = None;
                }
                // A broker that is merely slow should not cost the connection and all that it has fetched.
                self.ask_for_ends(PATIENCE)?
            }
            answer => answer?,
        };
        for (partition, end) in self.partitions.iter_mut().zip(ends) {
            if end < partition.bookmark.next {
                return Err(Trouble::Changed);
            }
            partition.at_end = end == partition.bookmark.next || (partition.at_end && end == partition.end);
            partition.end = end;
            if partition.at_end {
                partition.confirmed = asked;
            }
        }
        self.standing.healthy_at = Instant::now();
        self.probe_at = Instant::now() + PROBE_EVERY;
        Ok(())
    }

    fn ask_for_ends(&self, patience: Duration) -> Result<Vec<i64>, Trouble> {
        if self.client.partitions(&self.reader.topic, patience)? != self.partitions.len() {
            return Err(Trouble::Changed);
        }
        self.client.look_up(&self.reader.topic, self.partitions.len(), Offset::End, patience)
    }

    fn report(&mut self) -> Result<(), Trouble> {
        for partition in &mut self.partitions {
            let state = if partition.at_end { InputState::WasAtEnd(partition.confirmed) } else { InputState::Reading };
            let progress = (state.clone(), partition.lag());
            if partition.reported.replace(progress.clone()) != Some(progress) {
                self.link.progress(&partition.input, state, partition.lag())?;
            }
        }
        let is_through = |(partition, &end): (&Partition, &i64)| partition.at_end || partition.bookmark.next >= end;
        if !self.standing.caught_up && self.partitions.iter().zip(&self.standing.backlog).all(is_through) {
            self.standing.caught_up = true;
            self.link.send(Report::CaughtUp)?;
        }
        Ok(())
    }
}

impl Partition {
    #[inline]
    fn add(&mut self, message: &BorrowedMessage<'_>) {
        let seen = Seen::of(message);
        self.batch.push(message.payload(), || format!("{}@{}", self.input, seen.offset));
        self.bookmark.next = seen.offset + 1;
        self.bookmark.last = Some(seen);
        self.at_end = false;
    }

    fn lag(&self) -> u64 {
        if self.at_end { 0 } else { u64::try_from(self.end - self.bookmark.next).unwrap_or(0) }
    }
}
