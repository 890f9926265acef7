//! Has a watched program build what a worker cannot, because the device admits no context but the program's.

use std::collections::BTreeMap;
use std::fs;
use std::sync::mpsc::{Sender, channel};

use ocldbg_inject::protocol::{Built, Delegated, Delegation, Named, Unit};

use super::protocol::{Bytes, Compile, CompileUnit, CompilerAnswer};
use super::signature;
use crate::error::refusal::{Refusal, system};
use crate::files::names;

/// A build for the program to make, and the way back.
pub(crate) type Errand = (Delegation, Sender<Delegated>);

/// The program, for as long as it waits in one of its own builds.
#[derive(Clone)]
pub(crate) struct Delegate {
    pub errands: Sender<Errand>,
    /// The device's place among those of that build.
    pub device: usize,
}

impl Delegate {
    pub(super) fn compile(&self, request: &Compile) -> Result<CompilerAnswer, Refusal> {
        let bytes = |text: &Bytes| text.as_slice().to_vec().into();
        let unit = |CompileUnit { text, options, headers }: &CompileUnit| {
            let headers =
                headers.iter().map(|(name, text)| Named { name: name.clone().into_bytes().into(), value: bytes(text) });
            (Unit { text: bytes(text), headers: headers.collect() }, options.clone())
        };
        let delegation = Delegation {
            device: self.device,
            units: request.units.iter().map(unit).collect(),
            link_options: request.link_options.clone(),
            wants_binary: request.binary.is_some(),
            wants_kernels: request.signatures,
        };
        let (back, answer) = channel();
        _ = self.errands.send((delegation, back));
        let gone = |_| Refusal::System("the program ended while it built for us".into());
        let Built { log, kernel_names, kernels, binary, variables_size } = match answer.recv().map_err(gone)? {
            Ok(built) => built,
            Err(log) => return Ok(CompilerAnswer::Failed { log }),
        };
        if let Some(file) = &request.binary {
            fs::write(file.as_path(), binary).map_err(system)?;
        }
        let (signatures, kernels) = (kernels.into_iter().map(signature::of).collect(), names::kernels(&kernel_names));
        // The library compares those itself as it loads a twin.
        let sub_group_sizes = BTreeMap::new();
        Ok(CompilerAnswer::Built { log, kernels, signatures, variables_size, sub_group_sizes })
    }
}
