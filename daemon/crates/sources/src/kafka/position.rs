//! How far a topic has been read, and whether the broker still holds the same topic.

use std::ops::Range;

use rdkafka::Message;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_schemas::Time;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::link::{restore, store};
use crate::{Positions, SourceError};

/// What the broker says of a topic.
pub(super) struct TopicMetadata {
    pub(super) asked: Time,
    pub(super) cluster: Option<String>,
    /// The offsets that each partition holds, up to its first open transaction.
    pub(super) ranges: Vec<Range<i64>>,
    /// Where each ends, open transactions included.
    pub(super) high_watermarks: Vec<i64>,
}

/// What became of a partition's first and last record that were read.
#[derive(Clone, Copy, Default)]
pub(super) struct Reread {
    /// One of them is still there.
    pub(super) is_confirmed: bool,
    /// The offset of one, if another record stands there.
    pub(super) replaced_at: Option<i64>,
}

/// The position in one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartitionPosition {
    /// The first offset not yet read.
    pub(super) next: i64,
    /// The last record read. Finding it unchanged shows that the topic was not replaced.
    pub(super) last: Option<RecordHash>,
    /// The oldest record read that the broker was still known to have. It shows the same once the last one is lost.
    #[serde(default)]
    pub(super) first: Option<RecordHash>,
    /// The newest timestamp of a record read, in milliseconds. What replaces lost records is newer.
    #[serde(default)]
    pub(super) written: Option<i64>,
    cluster: Option<String>,
}

/// The offset and hash of a record that has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RecordHash {
    pub(super) offset: i64,
    hash: u64,
}

impl RecordHash {
    pub(super) fn of(message: &impl Message) -> Self {
        let written = message.timestamp().to_millis().unwrap_or(0).cast_unsigned();
        Self { offset: message.offset(), hash: xxh3_64_with_seed(message.payload().unwrap_or_default(), written) }
    }
}

impl PartitionPosition {
    fn new(next: i64, metadata: &TopicMetadata) -> Self {
        Self { next, last: None, first: None, written: None, cluster: metadata.cluster.clone() }
    }

    /// Moves past a record.
    #[inline]
    pub(super) fn pass(&mut self, message: &impl Message) {
        let record = RecordHash::of(message);
        self.next = record.offset + 1;
        self.last = Some(record);
        self.first.get_or_insert(record);
        self.written = self.written.max(message.timestamp().to_millis());
    }
}

/// The positions in a topic, by partition.
pub(super) struct TopicPosition {
    pub(super) topic: String,
    pub(super) partitions: Vec<PartitionPosition>,
}

impl TopicPosition {
    pub(super) fn restore(topic: &str, saved: &Positions) -> Result<Self, SourceError> {
        let mut topic_position = Self { topic: topic.into(), partitions: Vec::new() };
        while let Some((key, position)) = saved.get_key_value(&topic_position.input(topic_position.partitions.len())) {
            topic_position.partitions.push(restore(key, position)?);
        }
        Ok(topic_position)
    }

    /// The name of a partition, as an input and among the positions.
    pub(super) fn input(&self, partition: usize) -> String {
        format!("{}[{partition}]", self.topic)
    }

    /// The inputs. A topic that has never been reached stands in for its partitions, so that it is not taken for idle.
    pub(super) fn inputs(&self) -> Vec<String> {
        match self.partitions.len() {
            0 => vec![self.topic.clone()],
            count => (0..count).map(|partition| self.input(partition)).collect(),
        }
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = (String, Value)> {
        self.partitions.iter().enumerate().map(|(partition, position)| (self.input(partition), store(position)))
    }

    /// What shows that this is no longer the same topic. A topic that has only lost its newest records still is.
    pub(super) fn replacement(&self, metadata: &TopicMetadata, reread: &[Reread]) -> Option<String> {
        if metadata.ranges.len() < self.partitions.len() {
            return Some(format!("it had {} partitions and has {}", self.partitions.len(), metadata.ranges.len()));
        }
        let was = self.partitions.iter().find_map(|position| position.cluster.as_ref());
        if let Some((was, is)) = was.zip(metadata.cluster.as_ref()).filter(|(was, is)| was != is) {
            return Some(format!("it was in cluster {was} and is in {is}"));
        }
        // A new topic has no record that was read, and none that retention has removed.
        let is_old =
            reread.iter().any(|found| found.is_confirmed) || metadata.ranges.iter().any(|range| range.start > 0);
        (0..self.partitions.len()).find_map(|partition| self.loss(partition, metadata, reread)).filter(|_| !is_old)
    }

    /// Moves each partition that has lost records which were read back to where it goes on, and says so.
    ///
    /// `first_after` gives a partition's first offset that was written after a time in milliseconds.
    pub(super) fn rewind<E>(
        &mut self,
        metadata: &TopicMetadata,
        reread: &[Reread],
        first_after: impl Fn(usize, i64) -> Result<i64, E>,
    ) -> Result<Vec<String>, E> {
        let mut losses = Vec::new();
        for (partition, range) in metadata.ranges.iter().enumerate().take(self.partitions.len()) {
            let loss = self.loss(partition, metadata, reread);
            let input = self.input(partition);
            let position = &mut self.partitions[partition];
            if let Some(loss) = loss {
                let replacements = position.written.map(|written| first_after(partition, written)).transpose()?;
                let ends = [replacements, reread[partition].replaced_at, Some(metadata.high_watermarks[partition])];
                position.next = ends.into_iter().flatten().fold(position.next, i64::min);
                position.last = None;
                losses.push(format!(
                    "{input} has lost its newest records ({loss}), and goes on from offset {}",
                    position.next
                ));
            }
            position.first.take_if(|first| !(range.start..position.next).contains(&first.offset));
        }
        Ok(losses)
    }

    /// What shows that a partition no longer has records that were read.
    fn loss(&self, partition: usize, metadata: &TopicMetadata, reread: &[Reread]) -> Option<String> {
        let next = self.partitions[partition].next;
        let end = metadata.high_watermarks[partition];
        if end < next {
            return Some(format!("partition {partition} was read up to offset {next} and ends at {end}"));
        }
        let offset = reread[partition].replaced_at?;
        Some(format!("offset {offset} of partition {partition} holds another record than before"))
    }

    /// The first range of offsets that retention removed before it was read.
    pub(super) fn gap(&self, metadata: &TopicMetadata) -> Option<String> {
        self.partitions.iter().zip(&metadata.ranges).enumerate().find_map(|(partition, (position, range))| {
            (position.next < range.start).then(|| self.describe_offsets(partition, position.next..range.start))
        })
    }

    /// Starts the partitions that have no position yet at their `offsets`.
    pub(super) fn extend(&mut self, metadata: &TopicMetadata, offsets: impl Iterator<Item = i64>) {
        let fresh = offsets.skip(self.partitions.len());
        self.partitions.extend(fresh.map(|next| PartitionPosition::new(next, metadata)));
    }

    /// Moves each partition on to its target, unless it is further already, and lists what is passed over.
    pub(super) fn move_on(&mut self, metadata: &TopicMetadata, targets: &[i64]) -> Vec<String> {
        self.extend(metadata, metadata.ranges.iter().map(|range| range.start));
        let mut gaps = Vec::new();
        for (partition, &target) in targets.iter().enumerate() {
            let next = self.partitions[partition].next;
            if next < target {
                gaps.push(format!("{} are passed over", self.describe_offsets(partition, next..target)));
                self.partitions[partition] = PartitionPosition::new(target, metadata);
            }
        }
        gaps
    }

    pub(super) fn forget(&mut self, positions: &mut Positions) {
        for input in self.inputs() {
            positions.remove(&input);
        }
        self.partitions.clear();
    }

    fn describe_offsets(&self, partition: usize, offsets: Range<i64>) -> String {
        format!("offsets {} to {} of {}", offsets.start, offsets.end - 1, self.input(partition))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metadata(cluster: &str, ranges: &[Range<i64>]) -> TopicMetadata {
        let high_watermarks = ranges.iter().map(|range| range.end).collect();
        TopicMetadata { asked: Time(0), cluster: Some(cluster.into()), ranges: ranges.to_vec(), high_watermarks }
    }

    fn read_up_to(offsets: [i64; 2]) -> TopicPosition {
        let mut topic_position = TopicPosition::restore("orders", &Positions::new()).expect("nothing to restore");
        topic_position.extend(&metadata("one", &[]), offsets.into_iter());
        topic_position
    }

    #[test]
    fn another_cluster_fewer_partitions_or_an_earlier_end_mean_another_topic() {
        let topic_position = read_up_to([5, 9]);
        let replacement = |cluster, ranges: &[Range<i64>]| {
            topic_position.replacement(&metadata(cluster, ranges), &[Reread::default(); 2])
        };
        assert_eq!(replacement("one", &[0..5, 0..9, 0..0]), None);
        assert!(replacement("two", &[0..5, 0..9]).unwrap().contains("cluster one"));
        assert!(replacement("one", &[]).unwrap().contains("had 2 partitions"));
        assert!(replacement("one", &[0..5, 0..8]).unwrap().contains("ends at 8"));
        assert_eq!(replacement("one", &[2..5, 0..8]), None, "retention has been at work on it");
    }

    #[test]
    fn moving_past_a_gap_leaves_the_other_partitions_where_they_are() {
        let mut topic_position = read_up_to([5, 9]);
        let metadata = metadata("one", &[0..20, 12..20]);
        assert_eq!(topic_position.gap(&metadata).unwrap(), "offsets 9 to 11 of orders[1]");
        assert_eq!(topic_position.move_on(&metadata, &[0, 12]), ["offsets 9 to 11 of orders[1] are passed over"]);

        let restored = TopicPosition::restore("orders", &topic_position.positions().collect()).unwrap();
        assert_eq!(restored.partitions.iter().map(|position| position.next).collect::<Vec<_>>(), [5, 12]);
        assert_eq!(restored.gap(&metadata), None);
    }
}
