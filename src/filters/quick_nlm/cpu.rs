use crate::filters::{CpuPass, Settings};

pub fn passes(_settings: &Settings) -> Vec<CpuPass> {
    todo!()
}
