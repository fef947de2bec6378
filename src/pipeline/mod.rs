//! Runs a recipe over a region.
