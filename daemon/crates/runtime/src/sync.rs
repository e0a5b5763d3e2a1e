//! Values that threads share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay sound even if a holder panicked.
pub trait Locked<T> {
    /// The guard, whether or not the mutex is poisoned.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A status value that one part keeps current and any thread may read. Clones share it.
#[derive(Clone, Default)]
pub struct Published<T>(Arc<Mutex<T>>);

impl<T: Clone> Published<T> {
    /// A copy of the value.
    pub fn get(&self) -> T {
        self.read(T::clone)
    }

    /// Looks at the value without copying it. The part that publishes it waits meanwhile.
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.0.locked())
    }

    pub(crate) fn edit(&self) -> MutexGuard<'_, T> {
        self.0.locked()
    }
}
