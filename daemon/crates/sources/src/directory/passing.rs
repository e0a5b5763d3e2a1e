//! When files come and go between two listings. Only the kernel can tell of that, and only Linux is asked.

use std::path::PathBuf;

use weir_schemas::Time;

pub(super) use self::platform::Lookout;

/// Files that have appeared and that have gone, each with its time.
#[derive(Default)]
pub struct Passings {
    pub(super) came: Vec<(PathBuf, Time)>,
    pub(super) went: Vec<(PathBuf, Time)>,
}

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::sync::{Arc, Mutex, PoisonError};
    use std::time::Duration;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    use super::Passings;

    /// inotify gives no times, so it is read this often. A later time could put a file after the steps that it caused.
    const READ_EVERY: Duration = Duration::from_millis(5);
    const WATCHED: WatchFlags =
        WatchFlags::CREATE.union(WatchFlags::MOVED_TO).union(WatchFlags::DELETE).union(WatchFlags::MOVED_FROM);

    pub struct Lookout(Option<Arc<Mutex<Watches>>>);

    struct Watches {
        inotify: OwnedFd,
        directories: HashMap<i32, PathBuf>,
        passings: Passings,
    }

    impl Lookout {
        pub fn new() -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC);
            let warn = |error: &_| tracing::warn!("files that last only a moment may be missed: inotify: {error}");
            let Ok(inotify) = inotify.inspect_err(warn) else { return Self(None) };
            let watches =
                Arc::new(Mutex::new(Watches { inotify, directories: HashMap::new(), passings: Passings::default() }));
            let while_wanted = Arc::downgrade(&watches);
            std::thread::spawn(move || {
                while let Some(watches) = while_wanted.upgrade() {
                    watches.lock().unwrap_or_else(PoisonError::into_inner).read();
                    std::thread::sleep(READ_EVERY);
                }
            });
            Self(Some(watches))
        }

        /// What has happened since the last call. From now on, `directories` are watched too.
        pub fn take(&self, directories: Vec<PathBuf>) -> Passings {
            let Some(watches) = &self.0 else { return Passings::default() };
            let mut watches = watches.lock().unwrap_or_else(PoisonError::into_inner);
            watches.read();
            for directory in directories {
                let path = if directory.as_os_str().is_empty() { ".".as_ref() } else { directory.as_path() };
                if let Ok(watch) = inotify::add_watch(&watches.inotify, path, WATCHED) {
                    watches.directories.insert(watch, directory);
                }
            }
            std::mem::take(&mut watches.passings)
        }
    }

    impl Watches {
        fn read(&mut self) {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = Reader::new(&self.inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                let what = event.events();
                if what.contains(ReadFlags::IGNORED) {
                    self.directories.remove(&event.wd());
                } else if let (Some(directory), Some(name)) = (self.directories.get(&event.wd()), event.file_name())
                    && !what.contains(ReadFlags::ISDIR)
                {
                    let Passings { came, went } = &mut self.passings;
                    let list = if what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) { came } else { went };
                    list.push((directory.join(OsStr::from_bytes(name.to_bytes())), crate::now()));
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::{Passings, PathBuf};

    pub struct Lookout;

    impl Lookout {
        pub fn new() -> Self {
            Self
        }

        pub fn take(&self, _: Vec<PathBuf>) -> Passings {
            Passings::default()
        }
    }
}
