//! Timing suites and their results.
