//! What a container has written, as its runtime stores it: each line in an envelope, and a long one in parts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::MAX_RECORD_BYTES;

/// The field of an envelope that holds the line.
pub(super) const LINE_FIELD: &str = "log";
/// How many lines are looked at to tell the runtime.
const LINES_TRIED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Runtime {
    /// containerd and CRI-O: a time, a stream, `P` for a part or `F` for the last, and the text.
    Cri,
    /// Docker's `json-file`: an object, whose text ends with a line break if it is the last part.
    Docker,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    log: Cow<'a, str>,
    #[serde(borrow)]
    stream: Cow<'a, str>,
    #[serde(borrow)]
    time: Cow<'a, str>,
}

impl Runtime {
    /// The runtime that wrote `content`.
    pub fn of(content: &[u8]) -> Option<Self> {
        let lines = || content.split(|&byte| byte == b'\n').take(LINES_TRIED).map(String::from_utf8_lossy);
        let has_whole_line =
            |runtime: Self| lines().any(|line| runtime.open(&line).is_some_and(|(_, is_last)| is_last));
        // The first line may be cut.
        let begins = |runtime: Self| lines().take(2).any(|line| runtime.open(&line).is_some());
        [Self::Cri, Self::Docker].into_iter().find(|&runtime| begins(runtime) && has_whole_line(runtime))
    }

    /// The length of the first lines of `bytes` that leave no line in parts, unless more bytes must tell.
    pub fn extent(self, bytes: &[u8], sealed: bool) -> Option<usize> {
        let mut in_parts = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes).take_while(|&end| end <= MAX_RECORD_BYTES) {
            if let Some((envelope, is_last)) = self.open(&String::from_utf8_lossy(&bytes[start..end])) {
                let is_error = envelope.stream == "stderr";
                in_parts.retain(|&stream| stream != is_error);
                in_parts.extend((!is_last).then_some(is_error));
            }
            if in_parts.is_empty() {
                return Some(end);
            }
            start = end + 1;
        }
        let is_over = bytes.len() > MAX_RECORD_BYTES;
        let first_line = || memchr::memchr(b'\n', bytes).unwrap_or(bytes.len());
        if is_over { Some(first_line()) } else { sealed.then(|| bytes.strip_suffix(b"\n").unwrap_or(bytes).len()) }
    }

    /// The lines of one [extent](Self::extent), each whole and in Docker's envelope. A damaged one stays as it is.
    pub fn join(self, lines: &str) -> Vec<Cow<'_, str>> {
        if self == Self::Docker && !lines.contains('\n') {
            return vec![lines.into()];
        }
        let mut in_parts: BTreeMap<Cow<'_, str>, Envelope<'_>> = BTreeMap::new();
        let mut whole = Vec::new();
        let written = |envelope: Envelope<'_>| serde_json::to_string(&envelope).unwrap_or_default().into();
        for line in lines.lines() {
            let Some((part, is_last)) = self.open(line) else {
                whole.push(line.into());
                continue;
            };
            let stream = part.stream.clone();
            in_parts
                .entry(stream.clone())
                .and_modify(|envelope| envelope.log.to_mut().push_str(&part.log))
                .or_insert(part);
            if is_last {
                whole.extend(in_parts.remove(&stream).map(written));
            }
        }
        whole.extend(in_parts.into_values().map(written));
        whole
    }

    /// The envelope that `line` is, and whether it holds the last part of its text.
    fn open(self, line: &str) -> Option<(Envelope<'_>, bool)> {
        if self == Self::Docker {
            let envelope: Envelope<'_> = serde_json::from_str(line).ok()?;
            let is_last = envelope.log.ends_with('\n');
            return Some((envelope, is_last));
        }
        let mut words = line.trim_end_matches('\r').splitn(4, ' ');
        let time = words.next().filter(|time| time.starts_with(|first: char| first.is_ascii_digit()))?;
        let stream = words.next().filter(|stream| matches!(*stream, "stdout" | "stderr"))?;
        let tag = words.next()?.split(':').next().filter(|tag| matches!(*tag, "P" | "F"))?;
        Some((
            Envelope { log: words.next().unwrap_or("").into(), stream: stream.into(), time: time.into() },
            tag == "F",
        ))
    }
}
