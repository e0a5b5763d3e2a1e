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
}

/// The position in one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartitionPosition {
    /// The first offset not yet read.
    pub(super) next: i64,
    /// The last record read. Finding it unchanged shows that the topic was not replaced.
    pub(super) last: Option<RecordHash>,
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
    /// The last record read, if the partition that holds `range` should still have it.
    pub(super) fn last_record_in(&self, range: &Range<i64>) -> Option<RecordHash> {
        self.last.filter(|last| range.contains(&last.offset))
    }

    /// Whether another record stands where the last one read stood. Compaction may remove it, but never changes it.
    pub(super) fn contradicts(&self, record: RecordHash) -> bool {
        self.last.is_some_and(|last| last.offset == record.offset && last != record)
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

    /// What shows, without reading a record, that this is no longer the same topic.
    pub(super) fn replacement(&self, metadata: &TopicMetadata) -> Option<String> {
        if metadata.ranges.len() < self.partitions.len() {
            return Some(format!("it had {} partitions and has {}", self.partitions.len(), metadata.ranges.len()));
        }
        self.partitions.iter().zip(&metadata.ranges).enumerate().find_map(|(partition, (position, range))| {
            match (&position.cluster, &metadata.cluster) {
                (Some(was), Some(is)) if was != is => Some(format!("it was in cluster {was} and is in {is}")),
                _ => (range.end < position.next).then(|| {
                    format!("partition {partition} was read up to offset {} and ends at {}", position.next, range.end)
                }),
            }
        })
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
        self.partitions.extend(fresh.map(|next| PartitionPosition {
            next,
            last: None,
            cluster: metadata.cluster.clone(),
        }));
    }

    /// Moves each partition on to its target, unless it is further already, and lists what is passed over.
    pub(super) fn move_on(&mut self, metadata: &TopicMetadata, targets: &[i64]) -> Vec<String> {
        self.extend(metadata, metadata.ranges.iter().map(|range| range.start));
        let mut gaps = Vec::new();
        for (partition, &target) in targets.iter().enumerate() {
            let next = self.partitions[partition].next;
            if next < target {
                gaps.push(format!("{} are passed over", self.describe_offsets(partition, next..target)));
                self.partitions[partition] =
                    PartitionPosition { next: target, last: None, cluster: metadata.cluster.clone() };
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
        TopicMetadata { asked: Time(0), cluster: Some(cluster.into()), ranges: ranges.to_vec() }
    }

    fn read_up_to(offsets: [i64; 2]) -> TopicPosition {
        let mut topic_position = TopicPosition::restore("orders", &Positions::new()).expect("nothing to restore");
        topic_position.extend(&metadata("one", &[]), offsets.into_iter());
        topic_position
    }

    #[test]
    fn another_cluster_fewer_partitions_or_an_earlier_end_mean_another_topic() {
        let topic_position = read_up_to([5, 9]);
        assert_eq!(topic_position.replacement(&metadata("one", &[0..5, 9..9, 0..0])), None);
        assert!(topic_position.replacement(&metadata("two", &[0..5, 0..9])).unwrap().contains("cluster one"));
        assert!(topic_position.replacement(&metadata("one", &[])).unwrap().contains("had 2 partitions"));
        assert!(topic_position.replacement(&metadata("one", &[0..5, 0..8])).unwrap().contains("ends at 8"));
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
