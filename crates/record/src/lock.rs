use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks it even if a thread has panicked with it. That ends one step, and must not end all that share the lock.
#[inline]
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
