use weir_order::{Activity, Allowance, Arrival, Clock, HoldCause, Tracker, TrackerState};
use weir_schemas::Time;

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The wall clock when a test begins. All other times are seconds from it.
const ORIGIN: i64 = 1_800_000_000 * SECOND;

/// One source, `s`, with a lateness of five seconds.
struct Rig {
    tracker: Tracker,
    now: Time,
}

impl Rig {
    fn new(clock: Clock, inputs: &[&str]) -> Self {
        Self::restored(clock, inputs, TrackerState::default())
    }

    fn restored(clock: Clock, inputs: &[&str], state: TrackerState) -> Self {
        Self::with(clock, inputs, state, None)
    }

    fn with(clock: Clock, inputs: &[&str], state: TrackerState, max_hold: Option<i64>) -> Self {
        let mut tracker = Tracker::new(clock, [("s".into(), Allowance { lateness: 5 * SECOND, max_hold })], state);
        tracker.set_inputs("s", &inputs.iter().map(|&name| name.into()).collect::<Vec<_>>());
        Self { tracker, now: Time(ORIGIN) }
    }

    fn deliver(&mut self, input: &str, seconds: &[i64], backfill: bool) -> Arrival {
        let times: Vec<i64> = seconds.iter().map(|seconds| ORIGIN + seconds * SECOND).collect();
        self.tracker.observe("s", input, &times, backfill, self.now)
    }

    fn set(&mut self, input: &str, activity: Activity) {
        self.tracker.set_activity("s", input, activity, self.now);
    }

    /// Has `input` keep delivering events that are `behind` the wall clock, and gives the last watermark.
    fn trickle(&mut self, input: &str, behind: i64, seconds: i64) -> Option<i64> {
        for _ in 0..seconds * 2 {
            self.now = self.now.plus(SECOND / 2);
            self.tracker.observe("s", input, &[self.now.0 - behind * SECOND], false, self.now);
            self.set(input, Activity::AtEnd);
            self.tracker.step(self.now);
        }
        self.wait(0)
    }

    fn hold(&self) -> Option<(&str, HoldCause)> {
        self.tracker.holds().get("s").map(|hold| (hold.input.as_str(), hold.cause))
    }

    /// Lets wall time pass, and gives the earliest second at which an event would then be on time.
    fn wait(&mut self, seconds: i64) -> Option<i64> {
        self.tracker.step(self.now);
        for _ in 0..seconds * 2 {
            self.now = self.now.plus(SECOND / 2);
            self.tracker.step(self.now);
        }
        self.tracker.watermark().map(|watermark| (watermark.0 + 1 - ORIGIN).div_euclid(SECOND))
    }
}

#[test]
fn the_slowest_input_sets_the_watermark_until_it_is_idle() {
    let mut rig = Rig::new(Clock::Auto, &["fast", "slow"]);
    rig.deliver("fast", &[-101, -100], false);
    assert_eq!(rig.wait(3), None, "an input that has not been read holds it");
    rig.deliver("slow", &[-901, -900], false);
    assert_eq!(rig.wait(3), Some(-905));
    rig.set("slow", Activity::AtEnd);
    assert_eq!(rig.wait(0), Some(-905));
    assert_eq!(rig.wait(1), Some(-105));
    rig.deliver("slow", &[-800, -799], false);
    assert_eq!(rig.wait(1), Some(-105), "it never retreats");
}

#[test]
fn an_event_exactly_lateness_behind_is_on_time() {
    let mut rig = Rig::new(Clock::Event, &["a"]);
    rig.deliver("a", &[-1, 0], false);
    rig.wait(0);
    assert_eq!(rig.deliver("a", &[-5], false), Arrival { late: 0, lateness: Some(5 * SECOND) });
    assert_eq!(rig.tracker.step(rig.now), None);
    assert_eq!(rig.deliver("a", &[-6], false), Arrival { late: 1, lateness: Some(6 * SECOND) });
    assert_eq!(rig.tracker.step(rig.now), rig.tracker.watermark(), "the step repeats to have it replayed");
    assert_eq!(rig.tracker.step(rig.now), None);
}

#[test]
fn the_wall_clock_moves_it_in_silence_but_not_in_an_outage() {
    let mut rig = Rig::new(Clock::Auto, &["a"]);
    rig.deliver("a", &[-1, 0], false);
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(10), Some(5));
    rig.set("a", Activity::Unreachable);
    assert_eq!(rig.wait(60), Some(5));
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(0), Some(5));
    assert_eq!(rig.wait(1), Some(66));
    rig.tracker.set_failed("s");
    assert_eq!(rig.wait(60), Some(66));
}

#[test]
fn an_input_that_is_asked_is_idle_only_as_of_its_last_answer() {
    let mut rig = Rig::new(Clock::Wall, &["asked", "other"]);
    rig.set("asked", Activity::WasAtEnd(rig.now));
    rig.set("other", Activity::AtEnd);
    assert_eq!(rig.wait(10), Some(-5));
    rig.deliver("other", &[8, 9], false);
    assert_eq!(rig.wait(1), Some(-5));
    rig.set("asked", Activity::WasAtEnd(rig.now));
    assert_eq!(rig.wait(1), Some(4));
}

#[test]
fn a_fast_clock_neither_takes_it_into_the_future_nor_holds_it() {
    let mut rig = Rig::new(Clock::Auto, &["a"]);
    rig.deliver("a", &[-101, -100, 2 * HOUR, 2 * HOUR + 1], false);
    assert_eq!(rig.wait(2), Some(-105), "the rest of the backlog is still to come");
    assert_eq!(rig.trickle("a", -2 * HOUR, 10), Some(7));
    assert_eq!(rig.trickle("a", -3, 10), Some(17));
    assert_eq!(rig.hold(), None);
}

#[test]
fn a_watermark_in_the_future_is_taken_back() {
    let ahead = ORIGIN + 2 * HOUR * SECOND;
    let stored = serde_json::json!({
        "watermark": ahead, "newest": ahead, "reached": ahead, "replay_owed": false, "caught_up": [], "inputs": {},
    });
    let mut state: TrackerState = serde_json::from_value(stored).unwrap();
    assert!(!state.clone().rewind(Time(ahead)));
    assert!(state.rewind(Time(ORIGIN)));
    let mut rig = Rig::restored(Clock::Auto, &["a"], state.clone());
    assert_eq!(rig.tracker.finish(rig.now), Some(rig.now));
    let mut rig = Rig::restored(Clock::Auto, &["a"], state);
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(2), Some(-3));
}

#[test]
fn a_transaction_that_is_open_before_the_first_event_is_named() {
    let mut rig = Rig::new(Clock::Auto, &["a"]);
    rig.set("a", Activity::Withheld);
    rig.wait(70);
    assert_eq!(rig.hold(), Some(("a", HoldCause::Withheld)));
}

#[test]
fn an_input_that_holds_it_for_over_a_minute_is_named_with_the_cause() {
    let mut rig = Rig::new(Clock::Auto, &["a"]);
    rig.trickle("a", 30, 100);
    assert_eq!(rig.hold(), None);

    let mut rig = Rig::new(Clock::Auto, &["a"]);
    rig.trickle("a", HOUR, 10);
    assert_eq!(rig.hold(), Some(("a", HoldCause::SlowClock)));
    rig.wait(2);
    assert_eq!(rig.hold(), None, "it has fallen idle");

    for (activity, cause) in [
        (Activity::Withheld, HoldCause::Withheld),
        (Activity::Unreachable, HoldCause::Unreachable),
        (Activity::Reading, HoldCause::Backlog),
    ] {
        rig.set("a", activity);
        let before = rig.wait(50);
        assert_eq!(rig.hold(), None);
        assert_eq!((rig.wait(20), rig.hold()), (before, Some(("a", cause))));
        rig.set("a", Activity::AtEnd);
        rig.wait(2);
    }
    rig.set("a", Activity::WasAtEnd(rig.now));
    rig.wait(70);
    assert_eq!(rig.hold(), Some(("a", HoldCause::OldAnswer)));

    let mut replay = Rig::new(Clock::Auto, &["a"]);
    replay.trickle("a", 30 * DAY, 100);
    assert_eq!(replay.hold(), None);
}

#[test]
fn after_max_hold_time_goes_on_without_an_input_until_it_is_back() {
    let mut rig = Rig::with(Clock::Auto, &["a"], TrackerState::default(), Some(20 * SECOND));
    assert_eq!(rig.trickle("a", HOUR, 15), Some(10 - HOUR));
    assert_eq!((rig.trickle("a", HOUR, 15), rig.hold()), (Some(25), None));
    rig.trickle("a", 0, 10);
    rig.set("a", Activity::Unreachable);
    assert_eq!(rig.wait(15), Some(35));
    assert_eq!(rig.wait(10), Some(60));
    rig.trickle("a", 0, 5);
    rig.tracker.set_failed("s");
    assert_eq!(rig.wait(15), Some(65));
    assert_eq!(rig.wait(10), Some(90));
}

#[test]
fn silence_while_the_caller_was_stalled_proves_nothing() {
    let mut rig = Rig::new(Clock::Wall, &["a"]);
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(1), Some(-4));
    rig.now = rig.now.plus(600 * SECOND);
    assert_eq!(rig.wait(0), Some(-4));
    assert_eq!(rig.wait(1), Some(597));
}

#[test]
fn a_replay_moves_by_event_time_unless_the_clock_is_forced() {
    let watermark = |clock, age: i64| {
        let mut rig = Rig::new(clock, &["a"]);
        rig.deliver("a", &[-age - 1, -age], false);
        rig.set("a", Activity::AtEnd);
        rig.wait(2)
    };
    assert_eq!(watermark(Clock::Auto, 8 * DAY), Some(-8 * DAY - 5));
    assert_eq!(watermark(Clock::Auto, 6 * DAY), Some(-3));
    assert_eq!(watermark(Clock::Wall, 8 * DAY), Some(-3));
    assert_eq!(watermark(Clock::Event, 60), Some(-65));
}

#[test]
fn time_stands_before_the_first_event_unless_something_is_scheduled() {
    let mut rig = Rig::new(Clock::Auto, &[]);
    assert_eq!(rig.wait(2), None);
    rig.tracker.set_scheduled(true);
    assert_eq!(rig.wait(0), Some(-3));
}

#[test]
fn a_lone_jump_moves_nothing_and_a_confirmed_one_does() {
    let mut rig = Rig::new(Clock::Event, &["a"]);
    rig.deliver("a", &[HOUR, -DAY - 2, -DAY - 1, -600, -DAY, -600], false);
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(2), Some(-DAY - 5));
    rig.deliver("a", &[-599], false);
    assert_eq!(rig.wait(0), Some(-604));
}

#[test]
fn a_modest_last_jump_counts_once_the_input_is_idle_unless_it_is_in_the_future() {
    for (last, expected) in [(-60, -65), (60, -605)] {
        let mut rig = Rig::new(Clock::Event, &["a"]);
        rig.deliver("a", &[-601, -600, last], false);
        rig.set("a", Activity::AtEnd);
        assert_eq!(rig.wait(0), Some(-605));
        assert_eq!(rig.wait(2), Some(expected));
    }
}

#[test]
fn a_backfill_holds_the_watermark_to_its_end_across_a_restart() {
    let mut rig = Rig::new(Clock::Event, &["a"]);
    rig.deliver("a", &[-200, -100, HOUR, -900], true);
    assert_eq!(rig.wait(5), None);
    let saved = serde_json::to_string(&rig.tracker.state()).unwrap();
    let mut rig = Rig::restored(Clock::Event, &["a"], serde_json::from_str(&saved).unwrap());
    assert_eq!(rig.wait(5), None);
    rig.deliver("a", &[-800, -700], true);
    rig.set("a", Activity::AtEnd);
    assert_eq!(rig.wait(2), Some(-105));
    assert_eq!(rig.tracker.finish(rig.now), Some(Time(ORIGIN - 100 * SECOND)));
    assert_eq!(rig.tracker.finish(rig.now.plus(HOUR * SECOND)), Some(Time(ORIGIN + HOUR * SECOND)));
}

#[test]
fn saved_state_leaves_out_finished_inputs_and_still_knows_a_lone_jump() {
    let mut rig = Rig::new(Clock::Event, &["finished"]);
    rig.deliver("finished", &[-DAY - 1, -DAY], true);
    rig.set("finished", Activity::AtEnd);
    assert!(!serde_json::to_string(&rig.tracker.state()).unwrap().contains("finished"));
    let mut rig = Rig::restored(Clock::Event, &["finished"], rig.tracker.state());
    rig.deliver("finished", &[-60], false);
    rig.set("finished", Activity::AtEnd);
    assert_eq!(rig.wait(2), Some(-DAY - 5));
}

#[test]
fn an_idle_source_keeps_its_own_lateness() {
    let source = |name: &str, seconds: i64| (name.into(), Allowance { lateness: seconds * SECOND, max_hold: None });
    let sources = [source("s", 5), source("slow", 60)];
    let mut rig = Rig { tracker: Tracker::new(Clock::Auto, sources, TrackerState::default()), now: Time(ORIGIN) };
    rig.tracker.set_inputs("s", &["a".into()]);
    rig.deliver("a", &[-1, 0], false);
    assert_eq!(rig.wait(2), None, "a source that has not named its inputs holds it");
    rig.tracker.set_inputs("slow", &[]);
    assert_eq!(rig.wait(0), Some(-60));
}
