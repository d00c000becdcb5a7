//! State that all clones of an emulator have in common.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Like a `Cell`, but shared among threads.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T: Default> Shared<T> {
    pub fn replace(&self, value: T) -> T {
        std::mem::replace(&mut self.lock(), value)
    }

    pub fn take(&self) -> T {
        self.replace(T::default())
    }

    /// A test that has panicked still frees its arrays, so poison is ignored.
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
