//! The end of what a command's child process writes.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

/// How long output may go on arriving after the end. A process that has left its group can hold a pipe for ever.
const DRAIN: Duration = Duration::from_millis(500);

/// Reads a pipe on a thread of its own, so that the writer never blocks, and keeps the last bytes.
pub struct OutputTail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    closed: Receiver<()>,
}

impl OutputTail {
    /// Starts reading `pipe`, of which at most `limit` bytes are kept.
    pub fn follow(mut pipe: impl Read + Send + 'static, limit: usize) -> io::Result<Self> {
        let (close, closed) = mpsc::channel();
        let tail = Self { kept: Arc::default(), closed };
        let kept = Arc::clone(&tail.kept);
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(limit);
                kept.drain(..excess);
            }
            close.send(())
        })?;
        Ok(tail)
    }

    /// What was kept, once the pipe has closed or half a second has passed.
    pub fn finish(&self) -> String {
        self.closed.recv_timeout(DRAIN).ok();
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(kept.make_contiguous()).into_owned()
    }
}
