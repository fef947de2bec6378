//! Spectral unmixing.
