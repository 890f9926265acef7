//! Oclgrind, which interprets LLVM IR and reports bad memory accesses and races.

pub(crate) mod sanitizer;

use super::{Content, Found, Remains, Runtime};
use crate::capture::Stage;
use crate::device::Device;

pub(crate) const ID: &str = "oclgrind";

pub(super) struct Oclgrind;

impl Runtime for Oclgrind {
    fn id(&self) -> &'static str {
        ID
    }

    fn claims(&self, device: &Device) -> bool {
        device.platform == "Oclgrind"
    }

    fn install_hint(&self) -> &'static str {
        "Oclgrind is not registered (install oclgrind, and name its liboclgrind-rt-icd.so in an .icd file)"
    }

    fn drops_option(&self, option: &str) -> bool {
        // It always keeps debug information, and refuses to be told to.
        option == "-g"
    }

    fn debug_options(&self, keep_opt: bool) -> String {
        if keep_opt { "" } else { "-cl-opt-disable" }.into()
    }

    fn harvest(&self, remains: &Remains<'_>) -> Vec<Found> {
        let is_bitcode = Content::of(remains.binary) == Content::Bitcode;
        is_bitcode.then(|| Found::new(Stage::IrFrontend, "clang", remains.binary)).into_iter().collect()
    }

    fn gap(&self, _stage: Stage) -> &'static str {
        "Oclgrind keeps only the front end's IR, which it interprets"
    }
}
