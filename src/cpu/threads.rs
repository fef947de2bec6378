//! How many threads work. Parallel code uses rayon's current pool, which these functions choose.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::level::{Level, OF_POOL, level};
use crate::error::{Error, Result};

/// Sets the number of threads for the whole process, before any parallel work. 0 means one for each core.
pub fn set_threads(count: usize) -> Result<()> {
    builder(count).build_global().map_err(|cause| refusal(count, &cause))
}

/// The number of threads that work started from this thread runs on.
pub fn threads() -> usize {
    rayon::current_num_threads()
}

/// Runs `work` on a new pool of `count` threads. Starting it takes time, so measure inside `work`.
pub fn with_threads<R: Send>(count: usize, work: impl FnOnce() -> R + Send) -> Result<R> {
    in_pool(count, level(), work)
}

/// Runs brief parallel `work` that a GPU waits for. In the usual pool it would queue behind the codecs of other files.
pub fn ahead_of_others(work: impl FnOnce() + Send) -> Result<()> {
    static POOL: LazyLock<Result<ThreadPool>> =
        LazyLock::new(|| builder(threads()).build().map_err(|cause| refusal(threads(), &cause)));
    POOL.as_ref().map(|pool| pool.install(work)).map_err(Error::clone)
}

/// Runs `work` on one thread with the instructions that every CPU has, to check what the fast code gave.
pub fn with_baseline<R: Send>(work: impl FnOnce() -> R + Send) -> Result<R> {
    in_pool(1, Level::Baseline, work)
}

/// Runs `work` at one of the [`Level::supported`] levels.
#[cfg(test)]
pub fn with_level<R: Send>(level: Level, work: impl FnOnce() -> R + Send) -> R {
    in_pool(threads(), level, work).unwrap()
}

fn in_pool<R: Send>(count: usize, level: Level, work: impl FnOnce() -> R + Send) -> Result<R> {
    let pool = builder(count).start_handler(move |_| OF_POOL.set(Some(level))).build();
    Ok(pool.map_err(|cause| refusal(count, &cause))?.install(work))
}

fn builder(count: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("filter-{index}"))
}

fn refusal(count: usize, cause: &ThreadPoolBuildError) -> Error {
    Error::Failed(format!("cannot start {count} threads: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scoped_pool_has_its_own_size_and_keeps_the_level() {
        let inner = with_level(Level::Baseline, || with_threads(3, || (threads(), level())));
        assert_eq!(inner.unwrap(), (3, Level::Baseline));
    }
}
