//! Runs a test on an engine, through its driver.

mod player;
mod process;
pub mod protocol;
pub mod sources;
pub mod stage;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use weir_schemas::Time;
use weir_sdk::Console;

use self::player::Player;
use self::process::Driver;
use self::protocol::{Order, Report};
use self::stage::Stage;
use crate::judge::{Crowd, Objection, Verdict, judge};
use crate::roadmap::Trial;
use crate::suite::{Observation, Suite, Test};

/// How long a driver has to answer a ping, or to exit once its input is closed.
const GRACE: Duration = Duration::from_secs(2);
/// How often a silent driver is checked for having died.
const GLANCE: Duration = Duration::from_millis(200);

/// Runs `test` in a driver process of its own. Its instances are named `prefix` and a number.
pub fn run(suite: &Suite, test: &Test, prefix: &str, console: &dyn Console) -> Trial {
    let Some((program, arguments)) = suite.driver.split_first() else {
        return Trial::inconclusive("there is no driver");
    };
    let mut driver = match Driver::start(program, arguments, suite.folder()) {
        Ok(driver) => driver,
        Err(error) => return Trial::inconclusive(&format!("the driver {program} cannot be started: {error}")),
    };
    let (mut clock, timeout) = (Clock::start(), test.timeout.unwrap_or(suite.timeout).duration());
    let mut stage = None;
    let played = load(&mut driver, test, timeout)
        .and_then(|()| play(&mut driver, stage.insert(Stage::new(test, prefix, clock.now())), &mut clock, timeout));
    let stderr = driver.stop(if played.is_ok() { GRACE } else { Duration::ZERO });

    let (mut players, mut objections) = stage.map(Stage::close).unwrap_or_default();
    let observed = played.and_then(|()| observe_elsewhere(suite, &mut players, timeout, console));
    let crowd = Crowd::new(players.into_iter().map(|player| player.instance).collect());
    match observed {
        Ok(()) => objections.extend(judge(test, &crowd)),
        // Nothing that a broken driver said counts against the engine.
        Err(trouble) => objections = vec![Objection::new(Verdict::Inconclusive, None, trouble)],
    }
    Trial { objections, crowd, stderr }
}

fn load(driver: &mut Driver, test: &Test, timeout: Duration) -> Result<(), String> {
    driver.send([Order::Load { protocol: protocol::VERSION, models: test.models.clone() }]);
    let began = Instant::now();
    while began.elapsed() < timeout {
        match driver.listen(GLANCE)? {
            Some(Report::Ready) => return Ok(()),
            Some(Report::Error { message }) => return Err(format!("the driver cannot load the models: {message}")),
            Some(_) => return Err("the driver reported something before `ready`".into()),
            None => {}
        }
    }
    Err(format!("the driver was not ready after {timeout:?}"))
}

/// At the time-out a ping tells an instance that is stuck, which fails, from a driver that hangs, which proves nothing.
fn play(driver: &mut Driver, stage: &mut Stage<'_>, clock: &mut Clock, timeout: Duration) -> Result<(), String> {
    let began = Instant::now();
    while began.elapsed() < timeout {
        let now = clock.now();
        stage.advance(now);
        driver.send(stage.orders.drain(..));
        if stage.is_over() {
            return Ok(());
        }
        let until_cue = stage.next_cue().map_or(GLANCE, |cue| Duration::from_micros(cue.0.abs_diff(now.0)));
        if let Some(report) = driver.listen(until_cue.min(GLANCE))? {
            stage.hear(report, clock.now())?;
        }
    }
    driver.send([Order::Ping]);
    while began.elapsed() < timeout.saturating_add(GRACE) {
        match driver.listen(GLANCE)? {
            Some(Report::Pong) => return Ok(()),
            Some(report) => stage.hear(report, clock.now())?,
            None => {}
        }
    }
    Err(format!("the driver hangs: after {timeout:?} the test is not over, and a ping gets no answer"))
}

/// Replaces the runs that the driver reported with the engine's own events, if the suite asks for that.
fn observe_elsewhere(
    suite: &Suite,
    players: &mut [Player<'_>],
    timeout: Duration,
    console: &dyn Console,
) -> Result<(), String> {
    let places: HashMap<String, usize> = players.iter().map(|player| player.case.clone()).zip(0..).collect();
    let observed = match &suite.observe {
        None => return Ok(()),
        Some(Observation::Log(log)) => {
            sources::from_logs(console, &[suite.folder().join(log)], |case| places.contains_key(case))
        }
        Some(Observation::Daemon(url)) => {
            let cases: Vec<_> =
                players.iter().map(|player| (player.schema.process.as_deref(), player.case.as_str())).collect();
            sources::from_daemon(url, &cases, timeout)
        }
    };
    players.iter_mut().for_each(|player| player.instance.runs.clear());
    for instance in observed.map_err(|error| format!("the engine's events cannot be read: {error}"))? {
        players[places[&instance.name]].instance.runs.extend(instance.runs);
    }
    match players.iter().find(|player| player.instance.runs.is_empty()) {
        Some(unseen) => Err(format!("the engine's events have nothing of the case {:?}", unseen.case)),
        None => Ok(()),
    }
}

/// Never gives the same time twice, so that the order of reports is the order of their times.
struct Clock {
    origin: (Instant, Time),
    last: Time,
}

impl Clock {
    fn start() -> Self {
        Self { origin: (Instant::now(), jiff::Timestamp::now().into()), last: Time::MIN }
    }

    fn now(&mut self) -> Time {
        self.last = self.origin.1.plus(self.origin.0.elapsed().as_micros() as i64).max(self.last.plus(1));
        self.last
    }
}
