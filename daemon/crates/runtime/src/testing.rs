//! What the tests of several parts share.

use std::ops::Range;
use std::time::{Duration, Instant};

use weir_schemas::{Events, NewEvent, Time};

/// Whole executions, one for each id, which is also its end.
pub fn executions(ids: Range<i64>) -> Events {
    let ids = Vec::from_iter(ids.map(|id| (id, id.to_string())));
    Events::from_iter(ids.iter().map(|(end, id)| NewEvent {
        id: Some(id),
        case: Some(id),
        activity: "pay",
        start: Some(Time(end - 2)),
        time: Time(*end),
        ..NewEvent::default()
    }))
}

/// Waits for another thread to make `condition` hold.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(1));
    }
}
