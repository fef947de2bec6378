//! Cuts a stream of bytes into the lines that an ENVI header describes.

use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::formats::EnviHeader;
use crate::raster::Raster;

/// Eight times a line of 4096 samples and 1024 bands in f64.
const MAX_LINE_BYTES: usize = 256 << 20;

pub struct Lines {
    format: EnviHeader,
    /// A line as it is stored. `None` where that is how a raster holds it too, so that it is read in place.
    stored: Option<Vec<u8>>,
    latest: Raster,
    /// The whole lines so far.
    count: u64,
}

impl Lines {
    pub fn open(header: &Path) -> Result<Self> {
        let format = EnviHeader::read(header)?;
        if !format.is_by_line() {
            return Err(Error::file(header, "describes a cube stored band by band; a stream needs interleave = bil"));
        }
        if format.line_bytes() > MAX_LINE_BYTES {
            let cause =
                format!("its lines are over the limit of {} MiB; check samples and bands", MAX_LINE_BYTES >> 20);
            return Err(Error::file(header, cause));
        }
        let mut stored = vec![0; format.line_bytes()];
        let latest = format.decode_lines(&mut stored)?;
        Ok(Self { stored: decoding_changes_bytes(&format)?.then_some(stored), format, latest, count: 0 })
    }

    /// Zeros before the first is read.
    pub fn latest(&self) -> &Raster {
        &self.latest
    }

    /// Waits for the next line, and says when its last byte came. `None` at the end of the input.
    pub fn read(&mut self, input: &mut impl Read) -> Result<Option<Instant>> {
        let unreadable = |error: io::Error| Error::Failed(format!("cannot read the lines: {error}"));
        if self.count == 0 {
            io::copy(&mut input.take(self.format.offset), &mut io::sink()).map_err(unreadable)?;
        }
        let bytes = self.stored.as_deref_mut().unwrap_or(self.latest.samples_mut().bytes_mut());
        let (filled, arrived) = (fill(input, bytes).map_err(unreadable)?, Instant::now());
        if filled == 0 {
            return Ok(None);
        }
        if filled < bytes.len() {
            return Err(Error::Failed(format!(
                "the input ends within line {}, after {filled} of its {} bytes; all earlier lines are written. Check \
                 samples, bands and data type in the header",
                self.count + 1,
                bytes.len()
            )));
        }
        if let Some(stored) = &mut self.stored {
            self.latest = self.format.decode_lines(stored)?;
        }
        self.count += 1;
        Ok(Some(arrived))
    }
}

/// Any swap, reordering or conversion shows in a line of random bytes.
fn decoding_changes_bytes(format: &EnviHeader) -> Result<bool> {
    let mut line = vec![0; format.line_bytes()];
    fastrand::Rng::with_seed(1).fill(&mut line);
    Ok(format.decode_lines(&mut line.clone())?.samples().bytes() != line)
}

/// Like `read_exact`, but it gives the number of bytes where the input ends early.
fn fill(input: &mut impl Read, bytes: &mut [u8]) -> io::Result<usize> {
    let mut count = 0;
    while count < bytes.len() {
        match input.read(&mut bytes[count..]) {
            Ok(0) => break,
            Ok(more) => count += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(count)
}
