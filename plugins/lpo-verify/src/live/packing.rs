//! A case's marks in about six bytes each, where a [`Mark`] takes 32.

use smallvec::SmallVec;
use weir_schemas::Time;

use super::automaton::State;
use super::history::{Edge, Mark};

const EDGES: [Edge; 4] = [Edge::Open, Edge::Start, Edge::Whole, Edge::End];

/// The time since the mark before, the time since its start, and the rest. Small numbers take few bytes in postcard.
type Packed = (i64, i64, u64);

pub(super) fn pack(marks: &[Mark]) -> Box<[u8]> {
    let (mut bytes, mut last) = (SmallVec::<[u8; 512]>::new(), 0);
    for &Mark { time: Time(time), start, activity, edge, failed, .. } in marks {
        let rest = u64::from(activity) << 3 | (edge as u64) << 1 | u64::from(failed);
        let packed: Packed = (time.wrapping_sub(last), time.wrapping_sub(start.0), rest);
        bytes.extend_from_slice(postcard::to_slice(&packed, &mut [0; 30]).expect("a number takes at most ten bytes"));
        last = time;
    }
    bytes.as_slice().into()
}

pub(super) fn unpack(mut bytes: &[u8]) -> Vec<Mark> {
    let (mut marks, mut time) = (Vec::new(), 0i64);
    while let Ok(((gap, running, rest), unread)) = postcard::take_from_bytes::<Packed>(bytes) {
        (bytes, time) = (unread, time.wrapping_add(gap));
        let (activity, edge, failed) = ((rest >> 3) as u32, EDGES[(rest >> 1) as usize % 4], rest & 1 == 1);
        let (time, start) = (Time(time), Time(time.wrapping_sub(running)));
        marks.push(Mark { time, start, activity, edge, failed, state: State::default() });
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_come_back_as_they_were() {
        let extremes = [(Time::MIN, 0, true), (Time(-5), 17, false), (Time(7), u32::MAX, true), (Time::MAX, 1, false)];
        let mark = |(edge, (time, activity, failed))| Mark {
            time,
            start: Time(-9),
            activity,
            edge,
            failed,
            state: State::default(),
        };
        let marks = Vec::from_iter(EDGES.into_iter().zip(extremes).map(mark));
        assert_eq!(unpack(&pack(&marks)), marks);
    }
}
