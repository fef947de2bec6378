//! Lets a light filter wait for memory while it computes, instead of before and after.

use super::Number;

/// A row of the source that will soon be read and one of the target that will soon be written. Each is an address and the
/// bytes from one sample to the next.
#[derive(Clone, Copy)]
pub struct Ahead(pub(super) [(usize, usize); 2]);

impl Ahead {
    /// The same rows, counted from a later sample.
    pub fn from(self, sample: usize) -> Self {
        Self(self.0.map(|(address, bytes)| (address + sample * bytes, bytes)))
    }

    /// Asks the cache for both rows at a sample. It is only a hint, so a sample past their ends does no harm.
    #[inline(always)]
    pub fn fetch(self, sample: usize) {
        let [(source, source_bytes), (target, target_bytes)] = self.0;
        prefetch(source + sample * source_bytes);
        prefetch(target + sample * target_bytes);
    }

    /// The same for as many samples as a [`Run`](super::Run) has. In fixed point they are bytes, and one cache line.
    #[inline(always)]
    pub fn fetch_run<N: Number>(self, sample: usize) {
        self.fetch(sample);
        if size_of::<N>() == 4 {
            self.fetch(sample + N::RUN / 2);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 processor has this instruction, and it faults on no address.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_address: usize) {}
