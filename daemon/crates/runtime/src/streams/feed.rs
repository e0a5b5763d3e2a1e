//! One reading of the log in event-time order, shared by the streams that are at the same place in it.
//!
//! A feed has no thread. Whichever subscriber runs out of items makes the next one, so the quickest stream does the
//! sorting. Each stream opens a feed of its own from its checkpoint, and moves to an older one when the two meet. One
//! that hangs or is much slower than the others is left behind, and opens its checkpoint again.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use weir_order::{Progress, Runner, Sequencer, Setup, Snapshot, Step};
use weir_pipeline::Filter;
use weir_schemas::{Events, Time};
use weir_store::{Entry, LogReader, LogView, Position, Stored};

use super::filtered_log::FilteredLog;
use crate::intake::Rewind;
use crate::sync::Locked;

/// How far one subscriber may be ahead of another.
#[derive(Clone, Copy)]
pub struct Slack {
    /// Past this many bytes of items, the one in front waits.
    pub bytes: usize,
    /// It waits only until the oldest of them is this old, and then leaves the other behind.
    pub time: Duration,
}

/// Something that a stream has to deal with.
pub struct Item {
    /// The entry that it belongs to.
    pub at: Position,
    /// Where the stream stands after it.
    pub next: Position,
    pub kind: ItemKind,
}

pub enum ItemKind {
    /// Events have entered the log. They are given in later steps.
    Events {
        events: Events,
        backfill: bool,
    },
    Horizon(Time),
    Step(Step),
    /// The log has nothing for streams up to here.
    Nothing,
    /// The state to save, for whoever asked for it.
    Snapshot(Snapshot),
}

/// Why a subscription has ended.
#[derive(Debug)]
pub enum Ended {
    /// The others went on without it.
    LeftBehind,
    /// The log or spilled events could not be read.
    Failed(io::Error),
}

/// The feeds of one log.
pub struct Feeds {
    log: LogView,
    filter: Filter,
    setup: Setup,
    slack: Slack,
    rewind: Rewind,
    /// Oldest first.
    open: Mutex<Vec<Weak<Feed>>>,
    next_id: AtomicU64,
}

struct Feed {
    id: u64,
    /// Absent after a failure.
    producer: Mutex<Option<Producer>>,
    queue: Mutex<Queue>,
    taken: Condvar,
    wants_snapshot: AtomicBool,
}

struct Producer {
    sequencer: Sequencer,
    reader: LogReader,
    /// The entry whose move of the watermark is under way, and the position after it.
    moving: Option<(Position, Position)>,
    position: Position,
}

/// The items that some subscriber has yet to take.
#[derive(Default)]
struct Queue {
    items: VecDeque<Queued>,
    /// The number of the first.
    first: u64,
    bytes: usize,
    /// By subscriber, the number of its next item.
    cursors: BTreeMap<u64, u64>,
}

struct Queued {
    item: Arc<Item>,
    bytes: usize,
    made: Instant,
}

/// One stream's place in a feed.
pub struct Subscription {
    feeds: Arc<Feeds>,
    feed: Arc<Feed>,
    id: u64,
}

impl Feeds {
    pub fn new(log: LogView, filter: Filter, setup: Setup, slack: Slack, rewind: Rewind) -> Arc<Self> {
        Arc::new(Self { log, filter, setup, slack, rewind, open: Mutex::default(), next_id: AtomicU64::new(0) })
    }

    /// Opens a new feed that goes on from `snapshot`, which was taken at `position`.
    pub fn open(self: &Arc<Self>, position: Position, snapshot: &Snapshot) -> io::Result<Subscription> {
        let sequencer = Sequencer::restore(snapshot, self.setup.clone())?;
        let producer = Producer { sequencer, reader: self.log.read_from(position), moving: None, position };
        let mut open = self.open.locked();
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let feed = Arc::new(Feed {
            id,
            producer: Mutex::new(Some(producer)),
            queue: Mutex::new(Queue { cursors: [(id, 0)].into(), ..Queue::default() }),
            taken: Condvar::new(),
            wants_snapshot: AtomicBool::new(false),
        });
        open.retain(|feed| feed.strong_count() > 0);
        open.push(Arc::downgrade(&feed));
        Ok(Subscription { feeds: self.clone(), feed, id })
    }
}

impl Subscription {
    /// The next item, or `None` at the end of the log. `runner` has taken every item so far.
    pub fn next(&mut self, runner: &mut Runner) -> Result<Option<Arc<Item>>, Ended> {
        if let Some(item) = self.take_queued()? {
            return Ok(Some(item));
        }
        self.wait_for_room();
        let mut slot = self.feed.producer.locked();
        // Another subscriber may have made one meanwhile.
        if let Some(item) = self.take_queued()? {
            return Ok(Some(item));
        }
        // It is put back only on success, as an error or a panic leaves it unsound.
        let mut producer = slot.take().ok_or(Ended::LeftBehind)?;
        let item = producer.produce(&self.feeds, &self.feed.wants_snapshot, runner).map_err(Ended::Failed)?;
        *slot = Some(producer);
        let Some(item) = item else { return Ok(None) };
        self.feed.queue.locked().push(item);
        self.take_queued()
    }

    /// Has an [`ItemKind::Snapshot`] follow the entry that the feed is at.
    pub fn ask_for_snapshot(&self) {
        self.feed.wants_snapshot.store(true, Ordering::Relaxed);
    }

    /// Moves to another feed that is at the very same place, if there is one to prefer.
    pub fn share(&mut self) {
        let Some((position, own)) = self.place() else { return };
        let others = Vec::from_iter(self.feeds.open.locked().iter().filter_map(Weak::upgrade));
        for other in others.into_iter().filter(|other| other.id != self.feed.id) {
            let Ok(producer) = other.producer.try_lock() else { continue };
            let Some((at, theirs)) = producer.as_ref().and_then(Producer::place) else { continue };
            // Of two that could each serve the other's streams, the older one does.
            if at == position && theirs.can_serve(own) && (other.id < self.feed.id || !own.can_serve(theirs)) {
                other.queue.locked().subscribe(self.id);
                drop(producer);
                return std::mem::replace(&mut self.feed, other).unsubscribe(self.id);
            }
        }
    }

    /// Where its feed stands between two entries, if it has taken every item.
    fn place(&self) -> Option<(Position, Progress)> {
        let producer = self.feed.producer.try_lock().ok()?;
        let queue = self.feed.queue.locked();
        producer.as_ref()?.place().filter(|_| queue.is_in_front(self.id))
    }

    fn take_queued(&self) -> Result<Option<Arc<Item>>, Ended> {
        let mut queue = self.feed.queue.locked();
        let cursor = *queue.cursors.get(&self.id).ok_or(Ended::LeftBehind)?;
        let Some(queued) = queue.items.get((cursor - queue.first) as usize) else { return Ok(None) };
        let item = queued.item.clone();
        queue.cursors.insert(self.id, cursor + 1);
        queue.trim();
        self.feed.taken.notify_all();
        Ok(Some(item))
    }

    fn wait_for_room(&self) {
        let slack = self.feeds.slack;
        let mut queue = self.feed.queue.locked();
        while let Some(oldest) = queue.items.front().filter(|_| queue.bytes > slack.bytes && queue.is_in_front(self.id))
        {
            match slack.time.checked_sub(oldest.made.elapsed()) {
                Some(left) => {
                    queue = self.feed.taken.wait_timeout(queue, left).unwrap_or_else(PoisonError::into_inner).0
                }
                None => queue.leave_slowest_behind(),
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.feed.unsubscribe(self.id);
    }
}

impl Feed {
    fn unsubscribe(&self, id: u64) {
        let mut queue = self.queue.locked();
        queue.cursors.remove(&id);
        queue.trim();
        self.taken.notify_all();
    }
}

impl Producer {
    fn place(&self) -> Option<(Position, Progress)> {
        self.moving.is_none().then(|| (self.position, self.sequencer.progress()))
    }

    fn produce(&mut self, feeds: &Feeds, wants_snapshot: &AtomicBool, runner: &mut Runner) -> io::Result<Option<Item>> {
        let mut log = FilteredLog::new(&feeds.log, &feeds.filter);
        if let Some((at, next)) = self.moving {
            let step = self.sequencer.next(&mut log)?.ok_or_else(|| io::Error::other("a move of time did not end"))?;
            self.moving.take_if(|_| matches!(step, Step::End { .. }));
            return Ok(Some(self.item(at, if self.moving.is_some() { at } else { next }, ItemKind::Step(step))));
        }
        if wants_snapshot.swap(false, Ordering::Relaxed) {
            let snapshot = self.sequencer.snapshot()?;
            return Ok(Some(self.item(self.position, self.position, ItemKind::Snapshot(snapshot))));
        }
        let stored = self.reader.next().transpose().map_err(io::Error::other)?;
        let end = self.reader.position();
        if stored.is_none() && end > self.position {
            return Ok(Some(self.item(end, end, ItemKind::Nothing)));
        }
        let is_news = |step: &Stored| matches!(step.entry, Entry::Watermark(to) if self.sequencer.is_moved_by(to));
        let Some(Stored { at, next, entry }) = stored.or_else(|| feeds.log.promised_step(end).filter(is_news)) else {
            return Ok(None);
        };
        let mut accept = |events: &Events, backfill| {
            let events = feeds.filter.before_pairing(events);
            self.sequencer.accept(at.0, &events, &mut log).map(|()| ItemKind::Events { events, backfill })
        };
        Ok(Some(match entry {
            Entry::Events { events, backfill } => accept(&events, backfill).map(|kind| self.item(at, next, kind))?,
            Entry::SetAside(events) => accept(&events, true).map(|kind| self.item(at, next, kind))?,
            Entry::Watermark(watermark) if feeds.rewind.voids(at, watermark) => self.item(at, next, ItemKind::Nothing),
            Entry::Horizon(horizon) => self.item(at, next, ItemKind::Horizon(horizon)),
            Entry::Watermark(watermark) => {
                self.moving = Some((at, next));
                let step = self.sequencer.begin(watermark, runner, &mut log)?;
                self.item(at, at, ItemKind::Step(step))
            }
        }))
    }

    fn item(&mut self, at: Position, next: Position, kind: ItemKind) -> Item {
        self.position = next;
        Item { at, next, kind }
    }
}

impl Queue {
    fn end(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    /// Whether the subscriber has taken every item.
    fn is_in_front(&self, id: u64) -> bool {
        self.cursors.get(&id) == Some(&self.end())
    }

    fn subscribe(&mut self, id: u64) {
        self.cursors.insert(id, self.end());
    }

    fn push(&mut self, item: Item) {
        let bytes = size_of::<Item>()
            + match &item.kind {
                ItemKind::Events { events, .. }
                | ItemKind::Step(Step::Revised(events) | Step::Late(events) | Step::Events(events)) => events.bytes(),
                ItemKind::Snapshot(snapshot) => snapshot.size(),
                _ => 0,
            };
        self.bytes += bytes;
        self.items.push_back(Queued { item: Arc::new(item), bytes, made: Instant::now() });
    }

    fn leave_slowest_behind(&mut self) {
        let first = self.first;
        self.cursors.retain(|_, cursor| *cursor > first);
        self.trim();
    }

    /// Drops the items that every subscriber has taken.
    fn trim(&mut self) {
        let slowest = self.cursors.values().copied().min().unwrap_or(self.end());
        self.bytes -= self.items.drain(..(slowest - self.first) as usize).map(|queued| queued.bytes).sum::<usize>();
        self.first = slowest;
    }
}

#[cfg(test)]
mod tests {
    use weir_order::RunnerState;
    use weir_pipeline::Pipeline;
    use weir_rules::{Engine, Rules};
    use weir_store::Log;

    use super::*;
    use crate::streams::volumes::VolumeFiles;
    use crate::testing::executions;

    struct Rig {
        log: Log,
        feeds: Arc<Feeds>,
        _folder: tempfile::TempDir,
    }

    /// A subscriber, with the times of the events that it has been given.
    struct Reader {
        subscription: Subscription,
        runner: Runner,
        times: Vec<i64>,
    }

    impl Rig {
        fn new(slack: Slack) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let log = Log::open(folder.path().into(), u64::MAX).unwrap();
            let setup = Pipeline::new(Filter::default(), folder.path().into()).setup(u64::MAX);
            Self {
                feeds: Feeds::new(log.view(), Filter::default(), setup, slack, Rewind::default()),
                log,
                _folder: folder,
            }
        }

        fn write(&mut self, times: std::ops::Range<i64>) {
            self.log.append_events(&executions(times.clone()), false).unwrap();
            self.log.append_watermark(Time(times.end - 1)).unwrap();
            self.log.commit().unwrap();
        }

        fn open(&self, position: Position, snapshot: &Snapshot) -> Reader {
            let mut stream = Engine::new(Rules::compile(&[]).unwrap(), 1);
            let mut log = FilteredLog::new(&self.feeds.log, &self.feeds.filter);
            let volumes = Box::new(VolumeFiles::new("unused".into()));
            let runner = Runner::new(RunnerState::default(), self.feeds.setup.clone(), volumes, &mut stream, &mut log);
            Reader {
                subscription: self.feeds.open(position, snapshot).unwrap(),
                runner: runner.unwrap(),
                times: vec![],
            }
        }

        fn reader(&self) -> Reader {
            self.open(Position(0), &Snapshot::first(0).unwrap())
        }
    }

    impl Reader {
        /// Reads to the end of the log, and gives the last snapshot on the way.
        fn read(&mut self) -> Result<Option<(Position, Snapshot)>, Ended> {
            let mut last = None;
            while let Some(item) = self.subscription.next(&mut self.runner)? {
                match &item.kind {
                    ItemKind::Step(Step::Events(events)) => self.times.extend(events.times()),
                    ItemKind::Snapshot(snapshot) => last = Some((item.next, snapshot.clone())),
                    _ => {}
                }
            }
            Ok(last)
        }

        fn shares_with(&mut self, other: &Self) -> bool {
            self.subscription.share();
            Arc::ptr_eq(&self.subscription.feed, &other.subscription.feed)
        }
    }

    const PATIENT: Slack = Slack { bytes: usize::MAX, time: Duration::MAX };

    #[test]
    fn streams_share_a_feed_once_they_are_at_one_place_and_each_gets_every_event() {
        let mut rig = Rig::new(PATIENT);
        let mut first = rig.reader();
        rig.write(0..10);
        first.read().unwrap();
        let mut second = rig.reader();
        assert!(!second.shares_with(&first));
        second.read().unwrap();
        assert!(!first.shares_with(&second), "the older feed stays");
        assert!(second.shares_with(&first));

        rig.write(10..20);
        second.read().unwrap();
        rig.write(20..30);
        first.read().and_then(|_| second.read()).unwrap();
        assert_eq!([first.times, second.times], [Vec::from_iter(0..30), Vec::from_iter(0..30)]);
    }

    #[test]
    fn a_stream_that_stands_still_is_left_behind_and_goes_on_from_its_snapshot() {
        let mut rig = Rig::new(Slack { bytes: 20_000, time: Duration::ZERO });
        let mut quick = rig.reader();
        let mut slow = rig.reader();
        assert!(slow.shares_with(&quick));
        slow.subscription.ask_for_snapshot();
        let (position, snapshot) = slow.read().unwrap().unwrap();

        (0..10).for_each(|batch| rig.write(batch * 10..batch * 10 + 10));
        quick.read().unwrap();
        assert!(matches!(slow.read(), Err(Ended::LeftBehind)));
        let mut slow = rig.open(position, &snapshot);
        slow.read().unwrap();
        assert!(slow.shares_with(&quick));
        assert_eq!([quick.times, slow.times], [Vec::from_iter(0..100), Vec::from_iter(0..100)]);
    }

    #[test]
    fn the_stream_in_front_waits_for_one_that_keeps_moving() {
        let mut rig = Rig::new(Slack { bytes: 0, ..PATIENT });
        let mut readers = [rig.reader(), rig.reader()];
        readers[1].subscription.share();
        (0..50).for_each(|batch| rig.write(batch * 10..batch * 10 + 10));
        let [first, Reader { subscription, .. }] = readers;
        let second = std::thread::scope(|scope| {
            let second = scope.spawn(|| {
                let mut reader = Reader { subscription, ..rig.reader() };
                reader.read().map(|_| reader.times)
            });
            let mut first = first;
            first.read().unwrap();
            assert_eq!(first.times, Vec::from_iter(0..500));
            second.join().unwrap()
        });
        assert_eq!(second.unwrap(), Vec::from_iter(0..500));
    }
}
