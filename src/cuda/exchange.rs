//! A small input to the GPU and its result back, with the least delay.

use super::driver::call;
use super::{Buffer, Gpu, Grid, Kernel, Pinned, Pointer, module};
use crate::error::Result;

const COPY_WORDS: Kernel = module!("exchange").kernel("copy_words");
const THREADS: [usize; 3] = [256, 1, 1];

/// Pinned memory that kernels read and write across the bus.
struct Mapped {
    host: Pinned,
    device: Pointer,
}

impl Mapped {
    fn new(gpu: &Gpu, words: usize) -> Result<Self> {
        let (mut host, mut address) = (gpu.pinned(4 * words)?, 0);
        // SAFETY: the context is current, and it writes one address. With unified addressing all pinned memory is mapped.
        unsafe { call!(cuMemHostGetDevicePointer_v2(&mut address, host.as_mut_ptr().cast(), 0)) }?;
        Ok(Self { host, device: Pointer(address) })
    }
}

/// The memory for an input and a result of fixed sizes.
pub struct Exchange {
    gpu: Gpu,
    input: Buffer,
    sent: Mapped,
    fetched: Mapped,
}

impl Exchange {
    /// The result is counted in words of four bytes.
    pub fn new(gpu: &Gpu, input_bytes: usize, result_words: usize) -> Result<Self> {
        let (sent, fetched) = (Mapped::new(gpu, input_bytes.div_ceil(4))?, Mapped::new(gpu, result_words)?);
        Ok(Self { gpu: gpu.clone(), input: gpu.allocate(sent.host.len())?, sent, fetched })
    }

    /// `work` is given the input's place on the device, queues its kernels while the input is still on its way, and
    /// returns the result's place.
    pub fn run(&mut self, input: &[u8], work: impl FnOnce(Pointer) -> Result<Pointer>) -> Result<&[u8]> {
        self.sent.host[..input.len()].copy_from_slice(input);
        let copy = |to: Pointer, from: Pointer, bytes: usize| {
            let grid = Grid::covering([bytes / 4, 1, 1], THREADS, THREADS);
            self.gpu.launch(COPY_WORDS, grid, &[&to, &from, &(bytes as u64 / 4)])
        };
        let queued = copy(self.input.pointer(), self.sent.device, self.sent.host.len())
            .and_then(|()| work(self.input.pointer()))
            .and_then(|result| copy(self.fetched.device, result, self.fetched.host.len()));
        // Also after a failure: no kernel may be left to use the pinned memory.
        self.gpu.synchronize().and(queued)?;
        Ok(&self.fetched.host)
    }
}
