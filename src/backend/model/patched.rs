//! For tests: the model with a bug that is planted by changing the code of each program.

use async_trait::async_trait;

use super::machine::Model;
use crate::{
    backend::{Backend, BackendError, Capabilities, Snapshots},
    isa::{self, Inst, Xlen},
    program::{Image, Observation},
};

/// Runs the model on patched RV64 code. Its function gets the address of each aligned word that
/// is an instruction, the instruction before it and itself, and gives any replacement.
pub struct PatchedModel<F>(pub Model, pub F);

#[async_trait(?Send)]
impl<F: Fn(u64, Option<Inst>, Inst) -> Option<Inst> + Send + Sync> Backend for PatchedModel<F> {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            real_core: true,
            ..Capabilities::default()
        }
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        let mut image = image.clone();
        for segment in &mut image.segments {
            let (addresses, mut before) = (segment.range().step_by(4), None);
            for (address, word) in addresses.zip(segment.bytes.as_chunks_mut::<4>().0) {
                let inst = isa::decode(u32::from_le_bytes(*word), Xlen::Rv64);
                if let Some(wrong) = inst.and_then(|inst| self.1(address, before, inst)) {
                    *word = isa::encode(wrong).to_le_bytes();
                }
                before = inst;
            }
        }
        Ok(self.0.run(&image, timing_seed, snapshots))
    }
}
