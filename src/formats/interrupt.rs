//! Lets work put its files in order before a signal ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Bounds the wait for work that cannot be cancelled, such as the decoding of a huge JPEG.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static REPRIEVES: Mutex<usize> = Mutex::new(0);
static RETURNED: Condvar = Condvar::new();

fn reprieves() -> MutexGuard<'static, usize> {
    REPRIEVES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a signal's handler is about to end the process.
pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Tells all work to stop, and waits for what holds a [`Reprieve`].
pub(super) fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
    drop(RETURNED.wait_timeout_while(reprieves(), LONGEST_WAIT, |held| *held > 0));
}

/// While one is held, files can still be written for a moment after a signal. Its holder watches [`is_interrupted`].
pub struct Reprieve(());

impl Reprieve {
    pub fn take() -> Self {
        *reprieves() += 1;
        Self(())
    }
}

impl Drop for Reprieve {
    fn drop(&mut self) {
        *reprieves() -= 1;
        RETURNED.notify_all();
    }
}
