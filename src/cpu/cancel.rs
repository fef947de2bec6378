//! Stops work that nobody waits for any more.

use std::sync::Arc;

use crate::error::{Error, Result};

/// A question that long work asks every few milliseconds. The default never says stop.
#[derive(Clone, Default)]
pub struct Cancel(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Cancel {
    /// Once `stop` has said so, it must go on saying so until the work has returned.
    pub fn when(stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(stop)))
    }

    pub fn check(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|stop| stop()) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
