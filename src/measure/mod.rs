//! Measures of quality, and tuning.
