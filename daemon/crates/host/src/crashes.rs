//! Finds out which plugin crashed the process, so that a restart does not repeat the crash for ever.
//!
//! A handler for the fatal signals looks at the thread that got one. So `kill -9`, or a crash elsewhere while a plugin
//! happens to be running, blames no plugin. Nor does a crash on a thread that the plugin started.

use std::cell::Cell;
use std::ffi::c_int;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use std::{mem, ptr};

use anyhow::{Context, Result};

/// After this many crashes a plugin is not started.
const LIMIT: u64 = 3;
/// How long after the last one they are remembered.
const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 3600);
const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

static EARLIER_HANDLERS: OnceLock<[libc::sigaction; FATAL.len()]> = OnceLock::new();

thread_local! {
    static RUNNING: Cell<*const CrashRecord> = const { Cell::new(ptr::null()) };
}

/// A file with a byte for each crash of one plugin, and the message to print at the next.
pub struct CrashRecord {
    path: PathBuf,
    file: File,
    message: String,
}

impl CrashRecord {
    pub fn open(plugin: &str, path: PathBuf) -> Result<Self> {
        let age = fs::metadata(&path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > REMEMBERED_FOR) {
            fs::remove_file(&path).ok();
        }
        let file = File::options().create(true).append(true).open(&path).with_context(|| path.display().to_string())?;
        EARLIER_HANDLERS.get_or_init(|| FATAL.map(install_handler));
        Ok(Self { path, file, message: format!("plugin {plugin} crashed the process\n") })
    }

    /// Why the plugin must not run, if it has crashed too often.
    pub fn refusal(&self) -> Option<String> {
        let crashes = self.file.metadata().map_or(0, |file| file.len());
        let fix = "replace it, change its settings, or delete";
        (crashes >= LIMIT)
            .then(|| format!("not started, as it crashed the process {crashes} times; {fix} {}", self.path.display()))
    }

    /// Does `work`, and records a crash on this thread meanwhile.
    pub fn record_during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(*const CrashRecord);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.set(self.0);
            }
        }
        let _restore = Restore(RUNNING.replace(self));
        work()
    }
}

fn install_handler(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the handler makes only calls that are safe in one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let mut earlier: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fatal_signal as extern "C" fn(c_int) as usize;
        // On the alternate stack that Rust gives each thread, so that a stack overflow is caught too.
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

extern "C" fn on_fatal_signal(signal: c_int) {
    // SAFETY: the pointer is set only while `record_during`, further up this thread's stack, borrows the record.
    let record = unsafe { RUNNING.get().as_ref() };
    if let Some(record) = record {
        (&record.file).write_all(b"x").ok();
        // SAFETY: the text is valid. Rust's own stderr takes a lock, which a signal handler must not.
        unsafe { libc::write(libc::STDERR_FILENO, record.message.as_ptr().cast(), record.message.len()) };
    }
    let earlier = FATAL.iter().zip(EARLIER_HANDLERS.get().into_iter().flatten()).find(|pair| *pair.0 == signal);
    // SAFETY: both calls are safe in a handler, and `earlier` came from the system.
    unsafe {
        match earlier {
            // The fault recurs on return, and Rust's handler says whether it was a stack overflow.
            Some((_, earlier)) if record.is_none() && earlier.sa_sigaction != libc::SIG_DFL => {
                libc::sigaction(signal, earlier, ptr::null_mut())
            }
            _ => libc::raise(signal),
        };
    }
}
