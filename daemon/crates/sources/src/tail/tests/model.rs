//! Random writes, rotations and crashes. The model is a counter: every number written must be delivered exactly once.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

#[derive(Clone, Copy, Debug)]
enum Act {
    Write(usize),
    HalfLine,
    /// The writer adds so many lines to the old file before it reopens.
    Rename {
        late: usize,
    },
    CopyTruncate,
    Compress,
    Rewrite {
        in_place: bool,
    },
    Step,
    Wait,
}

/// What happens while weir is stopped, what happens while it runs, and how many reports are committed when it dies.
type Life = (Vec<Act>, Vec<Act>, usize);

fn lives() -> impl Strategy<Value = Vec<Life>> {
    let act = || {
        prop_oneof![
            4 => prop_oneof![1..4usize, 60..200usize].prop_map(Act::Write),
            1 => Just(Act::HalfLine),
            2 => (0..3usize).prop_map(|late| Act::Rename { late }),
            2 => Just(Act::CopyTruncate),
            1 => Just(Act::Compress),
            1 => any::<bool>().prop_map(|in_place| Act::Rewrite { in_place }),
            4 => Just(Act::Step),
            1 => Just(Act::Wait),
        ]
    };
    let acts = move |most| prop::collection::vec(act(), 0..most);
    prop::collection::vec((acts(5), acts(14), prop_oneof![0..12usize, Just(usize::MAX)]), 1..4)
}

/// An application and its logrotate. `look` lets the tailer see each state in between.
struct Writer<'a> {
    logs: &'a Logs,
    csv: bool,
    written: usize,
    /// The rest of a half-written line.
    owed: String,
    rotations: Vec<String>,
}

impl Writer<'_> {
    fn act(&mut self, act: Act, look: &mut dyn FnMut()) {
        let logs = self.logs;
        if matches!(act, Act::Step | Act::Wait) {
            return look();
        }
        logs.append("app.log", std::mem::take(&mut self.owed));
        match act {
            Act::Write(count) => logs.append("app.log", self.text("app.log", count)),
            Act::HalfLine => {
                let mut text = self.text("app.log", 1);
                self.owed = text.split_off(text.len() - 9);
                logs.append("app.log", text);
            }
            Act::Rename { late } => {
                let old = self.shift();
                logs.rename("app.log", &old);
                logs.write("app.log", "");
                if late > 0 {
                    look();
                    logs.append(&old, self.text(&old, late));
                }
            }
            Act::CopyTruncate => {
                let copy = self.shift();
                self.write_in_halves(&copy, &logs.read("app.log"), look);
                logs.write("app.log", "");
            }
            Act::Compress => {
                let Some(index) = self.rotations.iter().position(String::is_empty) else { return };
                let old = format!("app.log.{}", self.rotations.len() - index);
                self.write_in_halves(&format!("{old}.gz"), &gzip(logs.read(&old)), look);
                logs.remove(&old);
                self.rotations[index] = ".gz".into();
            }
            Act::Rewrite { in_place: true } => self.write_in_halves("app.log", &logs.read("app.log"), look),
            Act::Rewrite { in_place: false } => {
                logs.write(".next", logs.read("app.log"));
                logs.rename(".next", "app.log");
            }
            Act::Step | Act::Wait => {}
        }
    }

    /// The next `count` lines for the file `name`.
    fn text(&mut self, name: &str, count: usize) -> String {
        let cases = self.written..self.written + count;
        self.written += count;
        match (self.csv, self.logs.read(name).is_empty()) {
            (true, true) => format!("{HEADER}{}", rows(cases)),
            (true, false) => rows(cases),
            (false, _) => lines(cases),
        }
    }

    /// Renumbers the old files, and returns the name that this frees.
    fn shift(&mut self) -> String {
        for (index, extension) in self.rotations.iter().enumerate() {
            let number = self.rotations.len() - index;
            self.logs.rename(&format!("app.log.{number}{extension}"), &format!("app.log.{}{extension}", number + 1));
        }
        self.rotations.push(String::new());
        "app.log.1".into()
    }

    fn write_in_halves(&self, name: &str, bytes: &[u8], look: &mut dyn FnMut()) {
        self.logs.write(name, "");
        for half in bytes.chunks(bytes.len() / 2 + 1) {
            self.logs.append(name, half);
            // Sometimes, so that the tailer also meets states that it did not see come about.
            if (self.written + half.len()).is_multiple_of(2) {
                look();
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 250, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_line_is_delivered_exactly_once(lives in lives(), csv: bool, rotations_match: bool) {
        let logs = Logs::new(if rotations_match { "app.log*" } else { "app.log" });
        let mut received = Received::default();
        let mut writer = Writer { logs: &logs, csv, written: 0, owed: String::new(), rotations: Vec::new() };
        for (while_stopped, while_running, committed) in lives {
            while_stopped.into_iter().for_each(|act| writer.act(act, &mut || {}));
            logs.follow(&mut received, |tailing| {
                for act in while_running {
                    tailing.now += if matches!(act, Act::Wait) { GRACE } else { Duration::ZERO };
                    writer.act(act, &mut || _ = tailing.step());
                }
                tailing.commit(committed);
            });
        }
        writer.act(Act::Write(1), &mut || {});
        logs.catch_up(&mut received);
        prop_assert_eq!(received.numbers(), Vec::from_iter(0..writer.written));
        prop_assert_eq!(received.rejects, []);
    }
}
