//! Deflate streams: reading them within bounds, and writing gzip on all cores.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, anyhow};
use flate2::Crc;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use rayon::prelude::*;
use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Strategy};

use super::input::remaining;
use super::stored::Stream;

pub const MAGIC: &[u8] = &[0x1f, 0x8b, 8];
/// Deflate spends at least two bits on 258 bytes.
pub const MAX_RATIO: u64 = 1032;
/// The fastest level that fits its codes to the data. Level 1 makes noisy samples larger.
pub const LEVEL: u32 = 2;

/// The rest of a file, which is gzip or else zlib.
pub fn inflate(mut file: BufReader<File>) -> Result<Stream> {
    let most_bytes = remaining(&mut file)?.saturating_mul(MAX_RATIO);
    let reader: Box<dyn Read> = match file.fill_buf()?.first() == MAGIC.first() {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(ZlibDecoder::new(file)),
    };
    Ok(Stream::packed(reader, most_bytes))
}

/// The first bytes of a file whose `head` may be gzip.
pub fn peek(head: &[u8], len: u64) -> Vec<u8> {
    if !head.starts_with(MAGIC) {
        return head[..head.len().min(len as usize)].to_vec();
    }
    let mut inflated = Vec::new();
    // The stream is cut short, so only what came out matters.
    _ = MultiGzDecoder::new(head).take(len).read_to_end(&mut inflated);
    inflated
}

/// The rest of a file, inflated if it is gzip.
pub fn plain_or_inflated(mut file: BufReader<File>) -> Result<Stream> {
    if file.fill_buf()?.starts_with(MAGIC) { inflate(file) } else { Stream::plain(file) }
}

/// Reads just past the samples, which makes a decompressor compare its checksum.
pub fn check_end(stream: &mut Stream) -> Result<()> {
    match stream.reader.read(&mut [0]) {
        Err(error) if !is_padding(&error) => Err(error).context("the file is damaged"),
        _ => Ok(()),
    }
}

/// Whether a decompressor has only met bytes after the last member, which do no harm.
pub fn is_padding(error: &std::io::Error) -> bool {
    error.to_string() == "invalid gzip header"
}

/// Writes one gzip member. Its blocks are deflated side by side, and joined at byte boundaries.
pub struct Writer<'a> {
    file: &'a mut dyn Write,
    total: Crc,
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a mut dyn Write) -> Result<Self> {
        file.write_all(&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255])?;
        Ok(Self { file, total: Crc::new() })
    }

    pub fn write(&mut self, bytes: &[u8], block_bytes: usize) -> Result<()> {
        let pack = |block: &[u8]| {
            let mut crc = Crc::new();
            crc.update(block);
            Ok((deflate(block, strategy(block)?, DeflateFlush::SyncFlush)?, crc))
        };
        let packed: Vec<_> = bytes.par_chunks(block_bytes).map(pack).collect::<Result<_>>()?;
        for (bytes, crc) in packed {
            self.file.write_all(&bytes)?;
            self.total.combine(&crc);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.file.write_all(&deflate(&[], Strategy::Default, DeflateFlush::Finish)?)?;
        Ok(self.file.write_all(&[self.total.sum().to_le_bytes(), self.total.amount().to_le_bytes()].concat())?)
    }
}

/// In a noisy scan little repeats but the background, and looking only for runs of one byte takes half the time. Labels and
/// drawings need the full search. Some pieces of a block show which it is.
fn strategy(block: &[u8]) -> Result<Strategy> {
    const PIECES: usize = 4;
    const PIECE: usize = 4096;
    if block.len() < 8 * PIECES * PIECE {
        return Ok(Strategy::Default);
    }
    // They lie at different depths of their parts, since a block is often a whole number of slices.
    let parts = block.chunks_exact(block.len() / PIECES).enumerate();
    let pieces =
        parts.map(|(index, part)| &part[(2 * index + 1) * part.len() / (2 * PIECES + 1) - PIECE / 2..][..PIECE]);
    let trial = pieces.collect::<Vec<_>>().concat();
    let size = |strategy: Strategy| deflate(&trial, strategy, DeflateFlush::Finish).map(|packed| packed.len());
    let searched = size(Strategy::Default)?;
    let is_noisy = searched > trial.len() / 16 && size(Strategy::Rle)? <= searched + searched / 20;
    Ok(if is_noisy { Strategy::Rle } else { Strategy::Default })
}

fn deflate(bytes: &[u8], strategy: Strategy, flush: DeflateFlush) -> Result<Vec<u8>> {
    // With room for the worst case, one call takes all of the input. A negative window means no header.
    let mut packed = vec![0; bytes.len() + bytes.len() / 4 + 256];
    let mut stream =
        Deflate::new_with_config(DeflateConfig { strategy, window_bits: -15, ..DeflateConfig::new(LEVEL as i32) });
    stream.compress(bytes, &mut packed, flush).map_err(|error| anyhow!("deflate failed: {}", error.as_str()))?;
    packed.truncate(stream.total_out() as usize);
    Ok(packed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_noise_is_spared_the_search_and_all_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut words = |word: fn(usize, u16) -> u16| -> Vec<u8> {
            (0..1 << 17).flat_map(|at| word(at, random.u16(..900)).to_le_bytes()).collect()
        };
        let masked = words(|at, noise| if at % 200 < 90 { 0 } else { noise });
        let (labels, ramps) = (words(|at, _| (at / 37 % 11 * 300) as u16), words(|at, _| (at % 700 * 41) as u16));
        let blocks = [masked, labels, ramps];
        let chosen = blocks.each_ref().map(|block| strategy(block).unwrap());
        assert_eq!(chosen, [Strategy::Rle, Strategy::Default, Strategy::Default]);

        let (mut file, mut inflated) = (Vec::new(), Vec::new());
        let mut writer = Writer::new(&mut file).unwrap();
        writer.write(&blocks.concat(), 1 << 18).unwrap();
        writer.finish().unwrap();
        flate2::read::GzDecoder::new(&file[..]).read_to_end(&mut inflated).unwrap();
        assert!(inflated == blocks.concat());
    }
}
