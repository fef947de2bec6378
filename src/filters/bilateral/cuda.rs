use crate::filters::{CudaPass, Settings};

pub fn passes(_settings: &Settings) -> Vec<CudaPass> {
    todo!()
}
