use weir_order::{Activity, Arrival, Clock, Tracker, TrackerState};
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
        let mut tracker = Tracker::new(clock, [("s".into(), 5 * SECOND)], state);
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

    rig.deliver("other", &[HOUR - 1, HOUR], false);
    rig.set("asked", Activity::WasAtEnd(rig.now));
    assert_eq!(rig.wait(1), Some(HOUR - 5), "it keeps pace with a clock that is ahead");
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
    assert_eq!(rig.tracker.finish(), Some(Time(ORIGIN + HOUR * SECOND)));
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
    let sources = [("s".into(), 5 * SECOND), ("slow".into(), 60 * SECOND)];
    let mut rig = Rig { tracker: Tracker::new(Clock::Auto, sources, TrackerState::default()), now: Time(ORIGIN) };
    rig.tracker.set_inputs("s", &["a".into()]);
    rig.deliver("a", &[-1, 0], false);
    assert_eq!(rig.wait(2), None, "a source that has not named its inputs holds it");
    rig.tracker.set_inputs("slow", &[]);
    assert_eq!(rig.wait(0), Some(-60));
}
