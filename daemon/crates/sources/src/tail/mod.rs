//! Files as a source, followed as they grow and are rotated.
//!
//! A file is identified by its content. A [`position::FilePosition`] says how far that has been read and carries a
//! fingerprint of it; names and inodes only hint at where to look. When a file no longer matches its position, the
//! position is detached and goes to whichever file does match. That one rule covers renaming, copytruncate,
//! compression, rewriting and inode reuse, whether weir is running or not.

mod content;
mod detached;
mod document;
mod follower;
mod lines;
mod listing;
mod pipe;
mod position;
mod tailer;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_decode::Decoder;
use weir_schemas::Time;

use self::listing::Patterns;
use self::pipe::Pipe;
use self::position::FilePosition;
use self::tailer::Tailer;
use super::files::Glob;
use super::link::restore;
use super::{Link, Positions, Reset, Source, SourceError, SourceReport, StartAt, bundle};

/// How long a file must stay unchanged before a rotation, a copy or a rewrite is taken to be over.
const GRACE: Duration = Duration::from_secs(5);
/// How often files are looked at. With so many that this would be costly, it is done less often.
const SCAN_EVERY: Duration = Duration::from_millis(100);

/// Events from files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    /// Files, directories or globs, such as `"/var/log/orders/*.jsonl"`. `"-"` is standard input.
    pub paths: Vec<String>,
}

impl FileSettings {
    /// The files that the paths match now, under their canonical names.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let matches = self.paths.iter().flat_map(|path| Glob::new(path).files().collect::<Vec<_>>());
        matches.filter_map(|(path, _)| path.canonicalize().ok()).collect()
    }
}

/// Follows the files that some paths match, now or later. Each file is an input.
pub struct FileSource {
    paths: Vec<String>,
    decoder: Decoder,
}

impl FileSource {
    /// Touches no file yet.
    pub fn new(settings: FileSettings, decoder: Decoder) -> Self {
        Self { paths: settings.paths, decoder }
    }

    /// The regular files, and the pipes.
    fn parts(&self) -> (Files, Vec<Pipe>) {
        let (pipes, files): (Vec<_>, Vec<_>) = self.paths.iter().cloned().partition(|path| pipe::is_pipe(path));
        let pipes = pipes.into_iter().map(|path| Pipe { path, decoder: self.decoder.clone() });
        (Files { patterns: Patterns::new(&files), decoder: self.decoder.clone() }, pipes.collect())
    }
}

impl Source for FileSource {
    fn decoder(&self) -> Option<&Decoder> {
        Some(&self.decoder)
    }

    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let (mut files, pipes) = self.parts();
        if pipes.is_empty() {
            return files.run(link);
        }
        let pipes = pipes.into_iter().map(|pipe| Box::new(pipe) as Box<dyn Source>);
        bundle::run(pipes.chain([Box::new(files) as _]).collect(), &crossbeam_channel::never(), link)
    }

    /// `latest` passes over all that the files hold, and a time over the files last written before it.
    fn reset(&mut self, saved: &Positions, to: StartAt) -> Result<Reset, SourceError> {
        let until = match to {
            StartAt::Earliest => return Ok(Reset { positions: saved.clone(), gaps: Vec::new() }),
            StartAt::Latest => Time::MAX,
            StartAt::Time(time) => time,
        };
        let (mut files, _) = self.parts();
        let (reports, received) = crossbeam_channel::bounded(2);
        let (_running, stop) = crossbeam_channel::bounded(0);
        let link = Link { name: "reset".into(), once: true, saved: saved.clone(), reports, stop };
        std::thread::scope(|scope| {
            let reading = scope.spawn(move || files.run(&link));
            let reset = pass_over(received.into_iter().map(|(_, report)| report), saved.clone(), until);
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| reset)
        })
    }
}

/// Keeps the positions in files last written before `until`, and none of their events.
fn pass_over(reports: impl Iterator<Item = SourceReport>, mut positions: Positions, until: Time) -> Reset {
    let mut events = BTreeMap::<String, usize>::new();
    for report in reports {
        let SourceReport::Delivery(delivery) = report else { continue };
        for (key, position) in delivery.positions {
            let Some(position) = position else { continue };
            if restore::<FilePosition>(&key, &position).is_ok_and(|position| position.stamp.modified() < until) {
                *events.entry(delivery.input.clone()).or_default() += delivery.decoded.events.len();
                positions.insert(key, position);
            }
        }
    }
    events.retain(|_, count| *count > 0);
    let gaps = events.iter().map(|(input, count)| format!("{count} events of {input} are passed over")).collect();
    Reset { positions, gaps }
}

struct Files {
    patterns: Patterns,
    decoder: Decoder,
}

impl Source for Files {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        for path in self.patterns.unmatched() {
            if link.once {
                return Err(SourceError::Failed(format!("no file matches {path}")));
            }
            tracing::warn!(source = &*link.name, "no file matches {path} yet; waiting for one");
        }
        let mut tailer = Tailer::restore(&self.patterns, &self.decoder, link, Instant::now())?;
        let mut scan_at = Instant::now();
        let mut warnings = Vec::new();
        let mut reported = Vec::new();
        loop {
            let now = Instant::now();
            if now >= scan_at {
                let unmatched = tailer.scan(now).into_iter().map(|path| format!("no file matches {path}"));
                warnings = unmatched.chain(tailer.refusals()).collect();
                scan_at = now + SCAN_EVERY.max(now.elapsed() * 20);
            }
            let busy = tailer.round(now)?;
            // After the round, as a source's first report is of its inputs.
            if warnings != reported {
                reported.clone_from(&warnings);
                link.send(SourceReport::Warnings(warnings.clone()))?;
            }
            if link.once && tailer.caught_up() {
                return Ok(());
            }
            link.sleep(if busy { Duration::ZERO } else { scan_at.saturating_duration_since(Instant::now()) })?;
        }
    }
}
