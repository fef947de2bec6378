//! Files: one reader and writer for each format, and the built-in samples.
