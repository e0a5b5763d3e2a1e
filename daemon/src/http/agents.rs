//! The daemon's side of a `weir agent`: takes each chunk once, and reports an agent whose heartbeats stop.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::Value;
use weir_decode::agent_protocol::{AgentRequest, AgentState, Chunk, Item};
use weir_decode::{Decoded, Reject};
use weir_runtime::clock;
use weir_runtime::intake::Inbox;
use weir_runtime::sync::Locked;
use weir_schemas::EventsBuilder;
use weir_sources::{Delivery, InputState, Positions, SourceReport, Stopped};

use super::ApiError;

const INPUT: &str = "agent";
/// After this long without a word the agent is reported as unreachable.
const MISSED_AFTER: Duration = Duration::from_secs(10);
/// How many runs of the agent are remembered.
const RUNS: usize = 100;

pub struct AgentReceiver {
    name: String,
    /// Held until a delivery is durable, so that a request which repeats it is acknowledged no sooner.
    contact: Mutex<Contact>,
}

struct Contact {
    /// The last chunk taken from each run.
    taken: Positions,
    heard_at: Instant,
    /// What the intake was last told, if anything.
    reported: Option<(InputState, u64)>,
}

impl AgentReceiver {
    pub fn new(name: &str, taken: Positions) -> Self {
        Self { name: name.into(), contact: Mutex::new(Contact { taken, heard_at: Instant::now(), reported: None }) }
    }

    pub fn receive(&self, inbox: &Inbox, body: &[u8]) -> Result<(), ApiError> {
        let request = serde_json::from_slice(body).context("this is not from a `weir agent` of the daemon's version");
        let AgentRequest { agent_state, age_micros, backlog, chunks } = request.map_err(ApiError::bad_request)?;
        let arrived = Instant::now();
        let as_of = clock::now().plus(-i64::from(age_micros));
        let mut contact = self.contact.locked();
        let mut chunks: Vec<Chunk<Item<'_>>> = chunks;
        chunks.retain(|chunk| contact.taken.get(&chunk.run).and_then(Value::as_u64) < Some(chunk.number));
        let deliveries = chunks.chunk_by_mut(|a, b| a.rereading == b.rereading).map(unpack);
        for (mut delivery, gaps) in deliveries.collect::<anyhow::Result<Vec<_>>>().map_err(ApiError::bad_request)? {
            self.report(inbox, &mut contact, InputState::Reading, backlog).map_err(ApiError::stopping)?;
            let mut taken = contact.taken.clone();
            taken.extend(delivery.positions.iter().filter_map(|(run, number)| Some((run.clone(), number.clone()?))));
            while taken.len() > RUNS {
                delivery.positions.extend(taken.pop_first().map(|(run, _)| (run, None)));
            }
            // The agent merges its sources, so its events are in no order until all of them are current.
            delivery.backfill = agent_state != AgentState::Current;
            gaps.into_iter()
                .try_for_each(|gap| inbox.report(&self.name, SourceReport::Gap(gap)))
                .map_err(ApiError::stopping)?;
            inbox.deliver(&self.name, delivery).map_err(ApiError::stopping)?;
            contact.taken = taken;
        }
        contact.heard_at = contact.heard_at.max(arrived);
        let state = match agent_state {
            AgentState::Current => InputState::WasAtEnd(as_of),
            AgentState::Behind => InputState::Reading,
            AgentState::Unreachable(why) => InputState::Unreachable(why),
        };
        self.report(inbox, &mut contact, state, backlog).map_err(ApiError::stopping)
    }

    /// Call this several times a second.
    pub fn check_heartbeat(&self, inbox: &Inbox) -> Result<(), Stopped> {
        let mut contact = self.contact.locked();
        let (state, backlog) = contact.reported.clone().unwrap_or((InputState::Reading, 0));
        let state = match contact.heard_at.elapsed() {
            silence if silence >= MISSED_AFTER => {
                InputState::Unreachable("no heartbeat comes from `weir agent`".into())
            }
            _ => state,
        };
        self.report(inbox, &mut contact, state, backlog)
    }

    fn report(&self, inbox: &Inbox, contact: &mut Contact, state: InputState, lag: u64) -> Result<(), Stopped> {
        let before = contact.reported.replace((state.clone(), lag));
        if before.is_none() {
            inbox.report(&self.name, SourceReport::Inputs(vec![INPUT.into()]))?;
        }
        if before != contact.reported {
            let is_current = matches!(state, InputState::WasAtEnd(_));
            inbox.report(&self.name, SourceReport::Progress { input: INPUT.into(), state, lag })?;
            if is_current {
                inbox.report(&self.name, SourceReport::CaughtUp)?;
            }
        }
        Ok(())
    }
}

/// Chunks of one reading as one delivery, and the gaps that they tell of.
fn unpack(chunks: &mut [Chunk<Item<'_>>]) -> anyhow::Result<(Delivery, Vec<String>)> {
    let rereading = chunks.first().and_then(|chunk| chunk.rereading.clone());
    let mut events = EventsBuilder::default();
    let mut decoded = Decoded::default();
    let mut positions = Vec::new();
    let mut gaps = Vec::new();
    for Chunk { run, number, items, .. } in chunks {
        positions.push((run.clone(), Some((*number).into())));
        for item in items.drain(..) {
            match item {
                Item::Event(event) => event.add_to(&mut events).map_err(anyhow::Error::msg)?,
                Item::Reject { position, reason, message, record } => {
                    decoded.rejects.push(Reject { position, reason, message, record: record.into() });
                }
                Item::Skipped(count) => decoded.skipped += count.min(u32::MAX.into()),
                Item::Gap(gap) => gaps.push(gap),
            }
        }
    }
    decoded.events = events.finish();
    Ok((Delivery { input: INPUT.into(), decoded, positions, rereading, ..Delivery::default() }, gaps))
}
