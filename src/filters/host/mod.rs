//! The tile loader and storer of the CPU filters.

use super::CpuPass;

/// The pass of a step that changes nothing but, perhaps, the sample type.
pub fn copy() -> CpuPass {
    CpuPass::cpu([0; 3], |_, _| todo!())
}
