//! Sends requests to one service, and nowhere else.

use std::io::Read;
use std::str::FromStr;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::{self, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, Transport};
use ureq::{Agent, Error};

use crate::message::{Reply, Request};

/// More of a reply is not read.
const MAX_REPLY_BYTES: u64 = 4 << 20;
/// The time that both threads get to wake before the first sends.
const LEAD: Duration = Duration::from_millis(2);

/// The address of a service: a scheme, a host, and perhaps a path that all its paths begin with.
#[derive(Clone, Debug)]
pub struct Address {
    pub origin: String,
    prefix: String,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = text.parse::<Uri>().ok().filter(|url| weir_fetch::is_url(text) && url.query().is_none());
        let url = url.ok_or("expected a URL such as http://127.0.0.1:8000")?;
        Ok(Self { origin: weir_fetch::origin(&url), prefix: url.path().trim_end_matches('/').into() })
    }
}

impl Address {
    /// The URL for a target that begins with a slash.
    pub fn url(&self, target: &str) -> String {
        let rest = target.strip_prefix(&self.prefix).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
        [&self.origin, &self.prefix, rest.unwrap_or(target)].concat()
    }
}

/// The settings for talking to the service under test: directly, and on a new connection each time.
///
/// A connection that stayed open would hold a worker of a small server.
pub fn config(timeout: Duration) -> Config {
    let client = weir_fetch::client().proxy(None).timeout_global(Some(timeout));
    client.max_idle_connections(0).allow_non_standard_methods(true).build()
}

/// Sends a request. An empty body is no body, unless the method takes one.
pub fn run(agent: &Agent, request: &http::Request<Vec<u8>>) -> Result<http::Response<ureq::Body>, Error> {
    let mut head = http::Request::builder().method(request.method()).uri(request.uri()).body(())?;
    head.headers_mut().clone_from(request.headers());
    if request.body().is_empty() && !["POST", "PUT", "PATCH"].contains(&request.method().as_str()) {
        agent.run(head)
    } else {
        agent.run(head.map(|()| request.body()))
    }
}

pub struct Client {
    pub address: Address,
    timeout: Duration,
    agent: Agent,
}

impl Client {
    pub fn new(address: Address, timeout: Duration) -> Self {
        Self { address, timeout, agent: config(timeout).new_agent() }
    }

    pub fn send(&self, request: &Request) -> Result<Reply, Error> {
        self.send_by(&self.agent, request)
    }

    /// Opens a connection for each request, and then sends each after its delay.
    pub fn send_together(&self, requests: &[Request; 2], delays: [Duration; 2]) -> [Result<Reply, Error>; 2] {
        thread::scope(|scope| {
            let senders = [0, 1].map(|index| {
                let (connected, has_connected) = mpsc::channel();
                let (start, starts_at) = mpsc::channel();
                let connector = DefaultConnector::new().chain(Gate { connected, starts_at: Mutex::new(starts_at) });
                let config = config(self.timeout.saturating_add(delays[index]));
                let agent = Agent::with_parts(config, connector, DefaultResolver::default());
                (has_connected, start, scope.spawn(move || self.send_by(&agent, &requests[index])))
            });
            // A thread that cannot connect drops its channels, and its reply says why.
            senders.iter().for_each(|(has_connected, ..)| _ = has_connected.recv());
            let now = Instant::now() + LEAD;
            senders.iter().zip(delays).for_each(|((_, start, _), delay)| _ = start.send(now + delay));
            senders.map(|(_, _, thread)| thread.join().unwrap_or(Err(Error::ConnectionFailed)))
        })
    }

    fn send_by(&self, agent: &Agent, request: &Request) -> Result<Reply, Error> {
        let head = http::Request::builder().method(request.method.as_str()).uri(self.address.url(&request.target));
        let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        // A check against forged requests asks for the service's own origin.
        let head =
            if request.headers.contains_key("cookie") { head.header("origin", &self.address.origin) } else { head };
        let (head, body) = run(agent, &head.body(request.body.clone().into_bytes())?)?.into_parts();

        let mut bytes = Vec::new();
        body.into_reader().take(MAX_REPLY_BYTES).read_to_end(&mut bytes)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes())));
        Ok(Reply { status: head.status.as_u16(), headers: headers.collect(), body: text(&bytes) })
    }
}

/// Holds a request back once its connection is open, so that no handshake blurs its start.
#[derive(Debug)]
struct Gate {
    connected: mpsc::Sender<()>,
    starts_at: Mutex<mpsc::Receiver<Instant>>,
}

impl<In: Transport> Connector<In> for Gate {
    type Out = In;

    fn connect(&self, _: &ConnectionDetails<'_>, open: Option<In>) -> Result<Option<In>, Error> {
        _ = self.connected.send(());
        if let Some(start) = self.starts_at.lock().ok().and_then(|starts_at| starts_at.recv().ok()) {
            thread::sleep(start.saturating_duration_since(Instant::now()));
        }
        Ok(open)
    }
}
