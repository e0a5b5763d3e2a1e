//! Files that are created or removed between two listings, from inotify. Other platforms report none.

use std::path::PathBuf;

use weir_schemas::Time;

pub(super) use self::platform::Notifier;

/// Files that have appeared and that have gone, each with its time.
#[derive(Default)]
pub struct FileEvents {
    pub(super) created: Vec<(PathBuf, Time)>,
    pub(super) removed: Vec<(PathBuf, Time)>,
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

    use super::FileEvents;

    /// inotify gives no times, so it is read this often. A later time could put a file after the steps that it caused.
    const READ_EVERY: Duration = Duration::from_millis(5);
    const WATCHED: WatchFlags =
        WatchFlags::CREATE.union(WatchFlags::MOVED_TO).union(WatchFlags::DELETE).union(WatchFlags::MOVED_FROM);

    pub struct Notifier(Option<Arc<Mutex<Watches>>>);

    struct Watches {
        inotify: OwnedFd,
        directories: HashMap<i32, PathBuf>,
        events: FileEvents,
    }

    impl Notifier {
        pub fn new() -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC);
            let warn = |error: &_| tracing::warn!("files that last only a moment may be missed: inotify: {error}");
            let Ok(inotify) = inotify.inspect_err(warn) else { return Self(None) };
            let watches =
                Arc::new(Mutex::new(Watches { inotify, directories: HashMap::new(), events: FileEvents::default() }));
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
        pub fn take(&self, directories: Vec<PathBuf>) -> FileEvents {
            let Some(watches) = &self.0 else { return FileEvents::default() };
            let mut watches = watches.lock().unwrap_or_else(PoisonError::into_inner);
            watches.read();
            for directory in directories {
                let path = if directory.as_os_str().is_empty() { ".".as_ref() } else { directory.as_path() };
                if let Ok(watch) = inotify::add_watch(&watches.inotify, path, WATCHED) {
                    watches.directories.insert(watch, directory);
                }
            }
            std::mem::take(&mut watches.events)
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
                    let FileEvents { created, removed } = &mut self.events;
                    let list = if what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) { created } else { removed };
                    list.push((directory.join(OsStr::from_bytes(name.to_bytes())), crate::now()));
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::{FileEvents, PathBuf};

    pub struct Notifier;

    impl Notifier {
        pub fn new() -> Self {
            Self
        }

        pub fn take(&self, _: Vec<PathBuf>) -> FileEvents {
            FileEvents::default()
        }
    }
}
