//! Takes a sample from Kafka, and leaves no trace there.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use weir_decode::{Decoder, Mapping, Sample};
use weir_sources::{InputState, KafkaSettings, KafkaSource, Link, Source, SourceReport};

const TIMEOUT: Duration = Duration::from_secs(15);

/// The oldest records of the topics. No delivery is acknowledged, so no offset is committed.
pub fn first_messages(settings: &KafkaSettings) -> Result<Vec<Vec<u8>>> {
    // No record has this field, so each comes back in a reject: as JSON, and not taken out of its wrapper.
    let decoder =
        Decoder::new(&Mapping { activity: Some("\0".into()), records: Some(String::new()), ..Mapping::default() })?;
    let fields = ["kafka.key", "kafka.timestamp", "kafka.headers"].map(String::from).into();
    let mut source = KafkaSource::new(KafkaSettings { fields, ..settings.clone() }, decoder)?;
    let (reports, heard) = crossbeam_channel::bounded(1);
    let (_running, stop) = crossbeam_channel::bounded(0);
    let link = Link { name: "sample".into(), once: true, saved: Default::default(), reports, stop };
    let reader = std::thread::spawn(move || source.run(&link));

    let mut records = Vec::new();
    let mut trouble = None;
    let deadline = std::time::Instant::now() + TIMEOUT;
    while records.len() < Sample::RECORDS {
        match heard.recv_deadline(deadline) {
            Ok((_, SourceReport::Delivery(delivery))) => {
                records.extend(delivery.decoded.rejects.into_iter().map(|r| r.record))
            }
            Ok((_, SourceReport::Progress { state: InputState::Unreachable(why), .. })) => trouble = Some(why),
            Ok(_) => {}
            Err(error) if error.is_disconnected() => {
                reader.join().ok().context("the reader of the sample failed")??;
                break;
            }
            Err(_) if records.is_empty() => {
                bail!("{}", trouble.unwrap_or(format!("{} sent nothing", settings.brokers)))
            }
            Err(_) => break,
        }
    }
    ensure!(!records.is_empty(), "there is no message in {} to take as a sample", settings.topics.join(", "));
    records.truncate(Sample::RECORDS);
    Ok(records)
}
