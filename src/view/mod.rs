//! From a raster to the pixels of a screen.
