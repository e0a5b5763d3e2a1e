//! A case's marks in about six bytes each, where a [`Mark`] takes 40.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_schemas::Time;

use super::automaton::{Outcome, State};
use super::history::{Edge, Mark, Order};

const EDGES: [Edge; 4] = [Edge::Open, Edge::Start, Edge::Whole, Edge::End];
/// Where the parts of a mark begin in its number. The lowest bit says whether it ended badly.
const EDGE: u32 = 1;
const ACTIVITY: u32 = 3;
const CANCELLED: u32 = 35;
/// Set if the difference from the last order follows.
const NEW_ORDER: u32 = 36;

/// The time since the mark before, the time since its start, and the rest. Small numbers take few bytes in postcard.
type Packed = (i64, i64, u64);

pub(super) fn pack<'a>(marks: impl Iterator<Item = &'a Mark>) -> Box<[u8]> {
    let mut bytes = SmallVec::<[u8; 512]>::new();
    let mut last = 0;
    let mut last_order = Order::INPUT;
    for &Mark { time: Time(time), start, activity, edge, outcome, order, .. } in marks {
        let rest = u64::from(order != last_order) << NEW_ORDER
            | u64::from(outcome == Outcome::Cancelled) << CANCELLED
            | u64::from(activity) << ACTIVITY
            | (edge as u64) << EDGE
            | u64::from(outcome != Outcome::Done);
        let packed: Packed = (time.wrapping_sub(last), time.wrapping_sub(start.0), rest);
        bytes.extend_from_slice(postcard::to_slice(&packed, &mut [0; 30]).expect("a number takes at most ten bytes"));
        if order != last_order {
            let change = order.0.wrapping_sub(last_order.0);
            bytes.extend_from_slice(postcard::to_slice(&change, &mut [0; 10]).expect("as above"));
        }
        last = time;
        last_order = order;
    }
    bytes.as_slice().into()
}

pub(super) fn unpack(mut bytes: &[u8]) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut time = 0i64;
    let mut order = Order::INPUT;
    while let Ok(((gap, running, rest), unread)) = postcard::take_from_bytes::<Packed>(bytes) {
        bytes = unread;
        time = time.wrapping_add(gap);
        if rest >> NEW_ORDER & 1 == 1 {
            let Ok((change, unread)) = postcard::take_from_bytes::<i64>(bytes) else { break };
            bytes = unread;
            order = Order(order.0.wrapping_add(change));
        }
        marks.push(Mark {
            time: Time(time),
            start: Time(time.wrapping_sub(running)),
            activity: (rest >> ACTIVITY) as u32,
            edge: EDGES[(rest >> EDGE) as usize % 4],
            outcome: match (rest & 1, rest >> CANCELLED & 1) {
                (0, _) => Outcome::Done,
                (_, 0) => Outcome::Failed,
                _ => Outcome::Cancelled,
            },
            order,
            state: State::default(),
        });
    }
    marks
}

/// A mark that is saved by itself, only to compare times with: its time, start, activity and edge, and whether it failed.
#[derive(Serialize, Deserialize)]
pub(super) struct Loose(Time, Time, u32, Edge, bool);

impl From<Mark> for Loose {
    fn from(mark: Mark) -> Self {
        Self(mark.time, mark.start, mark.activity, mark.edge, mark.outcome != Outcome::Done)
    }
}

impl From<Loose> for Mark {
    fn from(Loose(time, start, activity, edge, failed): Loose) -> Self {
        let outcome = if failed { Outcome::Failed } else { Outcome::Done };
        Self { time, start, activity, edge, outcome, order: Order::INPUT, state: State::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_come_back_as_they_were() {
        let extremes = [
            (Time::MIN, 0, Outcome::Failed, Order::INPUT),
            (Time(-5), 17, Outcome::Done, Order::ANY),
            (Time(7), u32::MAX, Outcome::Cancelled, Order::counted(i64::MAX)),
            (Time::MAX, 1, Outcome::Done, Order::counted(3)),
        ];
        let mark = |(edge, (time, activity, outcome, order))| Mark {
            time,
            start: Time(-9),
            activity,
            edge,
            outcome,
            order,
            state: State::default(),
        };
        let marks = Vec::from_iter(EDGES.into_iter().zip(extremes).map(mark));
        assert_eq!(unpack(&pack(marks.iter())), marks);
    }
}
