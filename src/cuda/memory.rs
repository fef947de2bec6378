//! Device memory, pinned host memory, and copies between them.

use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUevent_flags;
use rayon::prelude::*;

use super::driver::call;
use super::gpu::{Card, lock};
use super::timer::Event;
use super::{DeviceSlice, Gpu};
use crate::cpu::ahead_of_others;
use crate::error::Result;

/// Pageable memory crosses the bus through two pinned halves of this size, one filled while the other is sent.
const STAGING_BYTES: usize = 8 << 20;
/// One core copies slower than the bus, so staging is filled by tasks of this size.
const TASK_BYTES: usize = 512 << 10;

/// Device memory, aligned to 256 bytes. It starts with arbitrary contents.
pub struct Buffer {
    card: Arc<Card>,
    address: u64,
    bytes: usize,
}

impl Deref for Buffer {
    type Target = DeviceSlice;

    fn deref(&self) -> &DeviceSlice {
        // SAFETY: the allocation lives as long as the buffer, whose drop waits for the work that was queued on it.
        unsafe { DeviceSlice::new(self.address, self.bytes) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut DeviceSlice {
        // SAFETY: as for `deref`.
        unsafe { DeviceSlice::new(self.address, self.bytes) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is this buffer's alone, and the work that may still use it has ended.
        _ = self.card.enter().and_then(|()| unsafe {
            call!(cuCtxSynchronize())?;
            call!(cuMemFree_v2(self.address))
        });
    }
}

/// Page-locked host memory, which crosses the bus at full speed. It starts as zeros.
pub struct Pinned {
    card: Arc<Card>,
    data: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, as a `Vec` does.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the allocation has this size and was zeroed, and every copy into it has ended before its call returns.
        unsafe { std::slice::from_raw_parts(self.data, self.bytes) }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.data, self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the allocation is this value's alone.
        _ = self.card.enter().and_then(|()| unsafe { call!(cuMemFreeHost(self.data.cast())) });
    }
}

/// Two pinned halves, made on first use, each with the event after its last copy.
#[derive(Default)]
pub(super) struct Staging(Vec<(Pinned, Event)>);

impl Staging {
    fn half(&mut self, gpu: &Gpu, turn: usize) -> Result<&mut (Pinned, Event)> {
        while self.0.len() <= turn % 2 {
            self.0.push((gpu.pinned(STAGING_BYTES)?, Event::new(gpu)?));
        }
        let half = &mut self.0[turn % 2];
        half.1.wait()?;
        Ok(half)
    }
}

impl Gpu {
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.enter()?;
        let mut address = 0;
        // SAFETY: the context is current, and it writes one address.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) }?;
        Ok(Buffer { card: self.0.card.clone(), address, bytes })
    }

    pub fn pinned(&self, bytes: usize) -> Result<Pinned> {
        self.enter()?;
        let mut data = null_mut();
        // SAFETY: the context is current, and the new allocation has room for the zeros.
        unsafe {
            call!(cuMemHostAlloc(&mut data, bytes.max(1), 0))?;
            data.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Pinned { card: self.0.card.clone(), data: data.cast(), bytes })
    }

    /// The free and the total bytes of the device.
    pub fn memory(&self) -> Result<(usize, usize)> {
        self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the context is current, and it writes two sizes.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok((free, total))
    }

    /// Queues setting every byte.
    pub fn fill(&self, to: &DeviceSlice, byte: u8) -> Result<()> {
        let queue = self.enter()?;
        // SAFETY: it touches only the slice.
        unsafe { call!(cuMemsetD8Async(to.address(), byte, to.len(), queue)) }
    }

    /// Queues a copy to the start of `to`.
    pub fn copy(&self, to: &DeviceSlice, from: &DeviceSlice) -> Result<()> {
        let queue = self.enter()?;
        // SAFETY: it touches only the slices.
        unsafe { call!(cuMemcpyDtoDAsync_v2(to[..from.len()].address(), from.address(), from.len(), queue)) }
    }

    /// One copy by the driver, waited for. It is the fastest way for [`Pinned`] memory and for small amounts.
    pub fn upload_direct(&self, to: &DeviceSlice, from: &[u8]) -> Result<()> {
        let queue = self.enter()?;
        // SAFETY: `from` is borrowed until the copy has ended.
        unsafe { call!(cuMemcpyHtoDAsync_v2(to[..from.len()].address(), from.as_ptr().cast(), from.len(), queue)) }?;
        self.synchronize()
    }

    /// The reverse of [`Gpu::upload_direct`].
    pub fn download_direct(&self, to: &mut [u8], from: &DeviceSlice) -> Result<()> {
        let queue = self.enter()?;
        // SAFETY: `to` is borrowed until the copy has ended.
        unsafe { call!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from[..to.len()].address(), to.len(), queue)) }?;
        self.synchronize()
    }

    /// Sends pageable memory through pinned staging. Later work on the queue sees it.
    pub fn upload(&self, to: &DeviceSlice, from: &[u8]) -> Result<()> {
        self.upload_rows(to, [from])
    }

    /// Fetches into pageable memory through pinned staging, after all earlier work.
    pub fn download(&self, to: &mut [u8], from: &DeviceSlice) -> Result<()> {
        self.download_rows([to], from)
    }

    /// Sends scattered `rows` to one contiguous range.
    pub fn upload_rows<'a>(&self, mut to: &DeviceSlice, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        let mut staging = lock(&self.0.staging);
        for (turn, batch) in batches(rows.into_iter().flat_map(|row| row.chunks(TASK_BYTES))).enumerate() {
            let (pinned, sent) = staging.half(self, turn)?;
            let bytes = batch.iter().map(|piece| piece.len()).sum();
            copy_all(beside(batch, pinned).into_iter().map(|(piece, staged)| (staged, piece)).collect())?;
            let queue = self.enter()?;
            // SAFETY: the half outlives the queue, and is left alone until `sent` has passed.
            unsafe { call!(cuMemcpyHtoDAsync_v2(to[..bytes].address(), pinned.data.cast(), bytes, queue)) }?;
            sent.record(self)?;
            to = &to[bytes..];
        }
        Ok(())
    }

    /// Fetches one contiguous range into scattered `rows`.
    pub fn download_rows<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a mut [u8]>,
        mut from: &DeviceSlice,
    ) -> Result<()> {
        let mut staging = lock(&self.0.staging);
        let mut batches = batches(rows.into_iter().flat_map(|row| row.chunks_mut(TASK_BYTES)));
        let mut under_way: Option<Vec<&mut [u8]>> = None;
        for turn in 0.. {
            let next = batches.next();
            if let Some(batch) = &next {
                if turn == 0 && from.len() > STAGING_BYTES {
                    // Waiting for long kernels should not cost a core.
                    let done = Event::with_flags(self, CUevent_flags::CU_EVENT_BLOCKING_SYNC)?;
                    done.record(self).and_then(|()| done.wait())?;
                }
                let (pinned, fetched) = staging.half(self, turn)?;
                let bytes = batch.iter().map(|piece| piece.len()).sum();
                let queue = self.enter()?;
                // SAFETY: the half outlives the queue, and is left alone until `fetched` has passed.
                unsafe { call!(cuMemcpyDtoHAsync_v2(pinned.data.cast(), from[..bytes].address(), bytes, queue)) }?;
                fetched.record(self)?;
                from = &from[bytes..];
            }
            if let Some(batch) = std::mem::replace(&mut under_way, next) {
                let (pinned, _) = staging.half(self, turn - 1)?;
                copy_all(beside(batch, pinned).into_iter().map(|(piece, staged)| (piece, &*staged)).collect())?;
            }
            if under_way.is_none() {
                break;
            }
        }
        Ok(())
    }
}

fn copy_all(copies: Vec<(&mut [u8], &[u8])>) -> Result<()> {
    let copy = |(to, from): (&mut [u8], &[u8])| to.copy_from_slice(from);
    if copies.iter().map(|(to, _)| to.len()).sum::<usize>() > TASK_BYTES {
        return ahead_of_others(|| copies.into_par_iter().for_each(copy));
    }
    copies.into_iter().for_each(copy);
    Ok(())
}

/// Groups pieces so that each group fits one half of the staging.
fn batches<T: AsRef<[u8]>>(pieces: impl Iterator<Item = T>) -> impl Iterator<Item = Vec<T>> {
    let mut pieces = pieces.peekable();
    std::iter::from_fn(move || {
        let (mut batch, mut room) = (Vec::new(), STAGING_BYTES);
        while let Some(piece) = pieces.next_if(|piece| piece.as_ref().len() <= room) {
            room -= piece.as_ref().len();
            batch.push(piece);
        }
        (!batch.is_empty()).then_some(batch)
    })
}

/// Pairs each piece with its place in the staging.
fn beside<T: AsRef<[u8]>>(batch: Vec<T>, mut staging: &mut [u8]) -> Vec<(T, &mut [u8])> {
    let place = |piece: T| {
        let (here, rest) = std::mem::take(&mut staging).split_at_mut(piece.as_ref().len());
        staging = rest;
        (piece, here)
    };
    batch.into_iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn gpu_staged_copies_keep_every_byte() {
        let gpu = Gpu::open(0).unwrap();
        let mut sent = vec![0; 2 * STAGING_BYTES + 12_345];
        fastrand::Rng::with_seed(1).fill(&mut sent);
        let buffer = gpu.allocate(sent.len()).unwrap();
        gpu.upload_rows(&buffer, sent.chunks(70_001)).unwrap();
        let mut fetched = vec![0; sent.len()];
        gpu.download(&mut fetched, &buffer).unwrap();
        assert!(sent == fetched);
    }
}
