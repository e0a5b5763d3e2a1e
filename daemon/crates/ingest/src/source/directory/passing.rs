//! Files that come and go between two listings. Only the kernel can tell of those, and only Linux is asked.

pub(super) use platform::Arrivals;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    pub struct Arrivals {
        inotify: Option<OwnedFd>,
        directories: HashMap<i32, PathBuf>,
    }

    impl Arrivals {
        pub fn new() -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC);
            let warn = |error: &_| tracing::warn!("files that last only a moment may be missed: inotify: {error}");
            Self { inotify: inotify.inspect_err(warn).ok(), directories: HashMap::new() }
        }

        /// The files that have appeared since the last call. From now on, those in `directories` are noticed too.
        pub fn take(&mut self, directories: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
            let Some(inotify) = &self.inotify else { return Vec::new() };
            let (mut arrivals, mut buffer) = (Vec::new(), [MaybeUninit::uninit(); 4096]);
            let mut reader = Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                if event.events().contains(ReadFlags::IGNORED) {
                    self.directories.remove(&event.wd());
                } else if let (Some(directory), Some(name)) = (self.directories.get(&event.wd()), event.file_name())
                    && !event.events().contains(ReadFlags::ISDIR)
                {
                    arrivals.push(directory.join(OsStr::from_bytes(name.to_bytes())));
                }
            }
            for directory in directories {
                let path = if directory.as_os_str().is_empty() { ".".as_ref() } else { directory.as_path() };
                if let Ok(watch) = inotify::add_watch(inotify, path, WatchFlags::CREATE | WatchFlags::MOVED_TO) {
                    self.directories.insert(watch, directory);
                }
            }
            arrivals
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::path::PathBuf;

    pub struct Arrivals;

    impl Arrivals {
        pub fn new() -> Self {
            Self
        }

        pub fn take(&mut self, _: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
            Vec::new()
        }
    }
}
