//! The thread that talks to the daemon.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use weir_decode::agent_protocol::{AgentRequest, AgentState};
use weir_runtime::clock;
use weir_runtime::sync::Locked;
use weir_sources::Server;

use super::State;

const HEARTBEAT: Duration = Duration::from_millis(500);

/// Carries chunks and heartbeats to the daemon.
pub struct Forwarder {
    pub(super) state: Arc<Mutex<State>>,
    pub daemon: Server,
    pub name: String,
    pub max_buffer: u64,
    pub once: bool,
}

/// What came of one request.
struct Attempt {
    sent: Result<(), String>,
    /// How the sources stood.
    agent_state: AgentState,
    /// The bytes that were not part of it.
    backlog: u64,
}

impl Forwarder {
    /// Ends when `woken` has disconnected and the buffer is empty.
    pub fn run(&self, woken: &Receiver<()>) -> Result<()> {
        let mut logged = None;
        let mut sources_ended = false;
        loop {
            let Attempt { sent, agent_state, backlog } = self.send_oldest()?;
            let trouble = match (&sent, agent_state) {
                (Err(why), _) => Some(format!("events wait in the buffer: {why}")),
                (Ok(()), AgentState::Unreachable(why)) => Some(format!("source {why}")),
                (Ok(()), _) => None,
            };
            if (sources_ended && backlog == 0 && sent.is_ok())
                || (sent.is_err() && self.once && (sources_ended || self.is_full()))
            {
                return trouble.map_or(Ok(()), |trouble| Err(anyhow!(trouble)));
            }
            match (&trouble, logged.replace(trouble.clone())) {
                (_, Some(before)) if before == trouble => {}
                (Some(trouble), _) => tracing::error!("{trouble}"),
                (None, _) => tracing::info!("forwarding to the daemon as {}", self.name),
            }
            if sent.is_err() {
                thread::sleep(HEARTBEAT);
                sources_ended =
                    woken.try_recv().and_then(|()| woken.try_recv()).is_err_and(|error| error.is_disconnected());
            } else if backlog == 0 {
                sources_ended = woken.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Disconnected);
            }
        }
    }

    fn is_full(&self) -> bool {
        self.state.locked().buffer.bytes() >= self.max_buffer
    }

    /// Sends the oldest chunks.
    fn send_oldest(&self) -> Result<Attempt> {
        let state = self.state.locked();
        let now = clock::now();
        let batch = state.buffer.oldest()?;
        let (sources, as_of) = state.sources.agent_state(now);
        let backlog = state.buffer.bytes() - batch.bytes;
        drop(state);
        let agent_state =
            if backlog > 0 && sources == AgentState::Current { AgentState::Behind } else { sources.clone() };
        let age_micros = u32::try_from(now.0 - as_of.0).unwrap_or(0);
        let body = serde_json::to_vec(&AgentRequest {
            agent_state,
            age_micros,
            backlog,
            chunks: batch.chunks.iter().collect(),
        })?;
        let sent =
            self.daemon.post("/api/v1/events", &[("agent", &self.name)], &body).and_then(|reply| reply.into_json());
        if sent.is_ok() && batch.bytes > 0 {
            self.state.locked().buffer.remove(&batch)?;
        }
        Ok(Attempt { sent: sent.map(drop), agent_state: sources, backlog })
    }
}
