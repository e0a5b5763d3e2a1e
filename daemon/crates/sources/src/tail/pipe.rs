//! Standard input and named pipes. They cannot be read twice, so they have no position.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use weir_decode::{DecodeError, Decoded, Decoder, HEAD_BYTES, Layout, LineLayout};

use crate::{BATCH_BYTES, Delivery, InputState, Link, Source, SourceError, SourceReport};

const CHUNK_BYTES: usize = 1 << 16;
/// How long a batch waits for more bytes.
const LINGER: Duration = Duration::from_millis(20);
/// A silence this long ends the backlog.
const PAUSE: Duration = Duration::from_millis(250);

pub(super) fn is_pipe(path: &str) -> bool {
    path == "-" || fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo())
}

pub(super) struct Pipe {
    pub(super) path: String,
    pub(super) decoder: Decoder,
}

impl Source for Pipe {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let name = if self.path == "-" { "stdin" } else { &self.path };
        link.send(SourceReport::Inputs(vec![name.into()]))?;
        let (sender, chunks) = crossbeam_channel::bounded(BATCH_BYTES / CHUNK_BYTES);
        let path = self.path.clone();
        // A read cannot be interrupted, so it has a thread that nobody waits for.
        std::thread::spawn(move || pump(&path, &sender).or_else(|error| sender.send(Err(error))).is_ok());

        let mut feed = Feed {
            name,
            link,
            chunks,
            buffer: Vec::new(),
            begun: false,
            closed: false,
            backfill: true,
            caught_up: false,
        };
        match feed.layout(&self.decoder)? {
            Some(Layout::Lines(layout)) => feed.read_lines(&self.decoder, &layout)?,
            Some(Layout::Document(format)) => {
                let deliver = |decoded| Ok::<_, SourceError>(link.deliver(delivery(name, decoded, true))?);
                self.decoder.read_document(format, name, &mut feed, deliver)?;
            }
            None => {}
        }
        feed.report_idle()?;
        if link.once { Ok(()) } else { Err(link.wait().into()) }
    }
}

impl From<DecodeError> for SourceError {
    fn from(error: DecodeError) -> Self {
        Self::Failed(error.to_string())
    }
}

fn pump(path: &str, chunks: &Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut reader =
        if path == "-" { weir_decode::plain(io::stdin())? } else { weir_decode::plain(File::open(path)?)? };
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match reader.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) => return Ok(()),
            count => chunks.send(Ok(chunk[..count?].to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?,
        }
    }
}

fn delivery(input: &str, decoded: Decoded, backfill: bool) -> Delivery {
    Delivery { input: input.into(), decoded, backfill, ..Delivery::default() }
}

struct Feed<'a> {
    name: &'a str,
    link: &'a Link,
    chunks: Receiver<io::Result<Vec<u8>>>,
    buffer: Vec<u8>,
    begun: bool,
    closed: bool,
    /// Whether the first bytes are still arriving without a pause, as when a file is piped in.
    backfill: bool,
    caught_up: bool,
}

impl Feed<'_> {
    fn layout(&mut self, decoder: &Decoder) -> Result<Option<Layout>, SourceError> {
        while !self.closed {
            self.fill(true)?;
            let head = &self.buffer[..self.buffer.len().min(HEAD_BYTES)];
            if let Some(layout) = decoder.layout(self.name, head, self.closed && head.len() == self.buffer.len())? {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }

    fn read_lines(&mut self, decoder: &Decoder, layout: &LineLayout) -> Result<(), SourceError> {
        let mut cursor = layout.first();
        self.buffer.drain(..cursor.offset as usize);
        loop {
            let start = cursor.offset;
            let decoded = decoder.decode_lines(layout, self.name, &mut cursor, &self.buffer, self.closed);
            self.buffer.drain(..(cursor.offset - start) as usize);
            self.link.deliver(delivery(self.name, decoded, self.backfill))?;
            if self.closed {
                return Ok(());
            }
            self.fill(true)?;
        }
    }

    /// Waits for more bytes or the end, and then takes up to a batch of what follows closely.
    fn fill(&mut self, may_idle: bool) -> Result<(), SourceError> {
        let before = self.buffer.len();
        let mut is_idle = !may_idle || self.link.once;
        let mut deadline = None;
        while !self.closed && self.buffer.len() - before < BATCH_BYTES {
            self.link.check()?;
            match deadline.map_or_else(|| self.chunks.recv_timeout(PAUSE), |at| self.chunks.recv_deadline(at)) {
                Ok(Ok(chunk)) => self.buffer.extend(chunk),
                Ok(Err(error)) => return Err(SourceError::Failed(format!("cannot read {}: {error}", self.name))),
                Err(RecvTimeoutError::Disconnected) => self.closed = true,
                Err(RecvTimeoutError::Timeout) if deadline.is_some() => break,
                Err(RecvTimeoutError::Timeout) if std::mem::replace(&mut is_idle, true) => {}
                Err(RecvTimeoutError::Timeout) => self.report_idle()?,
            }
            if self.buffer.len() > before {
                self.begun = true;
                deadline.get_or_insert_with(|| Instant::now() + LINGER);
            }
        }
        Ok(())
    }

    fn report_idle(&mut self) -> Result<(), SourceError> {
        self.backfill &= !self.begun;
        self.link.progress(self.name, InputState::AtEnd, 0)?;
        if !std::mem::replace(&mut self.caught_up, true) {
            self.link.send(SourceReport::CaughtUp)?;
        }
        Ok(())
    }
}

impl Read for Feed<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() {
            self.fill(false).map_err(io::Error::other)?;
        }
        let count = self.buffer.as_slice().read(into)?;
        self.buffer.drain(..count);
        Ok(count)
    }
}
