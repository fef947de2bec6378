//! Chains, the cache, bricks and cancellation.
