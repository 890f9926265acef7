//! Has clang compile a unit to IR, and the IR's debug information to an object.

use std::fs;

use super::clang::{Clang, temp_folder};
use super::ir::Ir;
use super::unit::{Error, Unit};

impl Clang {
    /// Compiles a unit as its device would, with debug information. `build` is as in [`Self::parse`].
    pub fn compile<E: From<Error>>(&self, unit: &Unit, build: impl FnMut(&str) -> Result<String, E>) -> Result<Ir, E> {
        // Only an optimising build lists each parameter in its function's own debug information.
        self.ir(unit, build, &["-g", "-Xclang", "-disable-llvm-passes"])
    }

    /// The same without debug information, and with what the optimiser finds out.
    pub fn optimise<E: From<Error>>(&self, unit: &Unit, build: impl FnMut(&str) -> Result<String, E>) -> Result<Ir, E> {
        self.ir(unit, build, &[])
    }

    fn ir<E: From<Error>>(
        &self,
        unit: &Unit,
        build: impl FnMut(&str) -> Result<String, E>,
        more: &[&str],
    ) -> Result<Ir, E> {
        let action = [&["-S", "-emit-llvm", "-O1", "-o", "-"], more].concat();
        let dir = temp_folder()?;
        let (text, macros) = self.preprocessed(unit, build, dir.path())?;
        Ok(Ir(self.front_end(&text, unit, &macros, dir.path(), &action, std::io::read_to_string)?))
    }

    /// An ELF object with the DWARF of `ir`, and none of its code, which only the device's own compiler may understand.
    pub fn debug_information(&self, ir: &Ir) -> Result<Vec<u8>, Error> {
        let dir = temp_folder()?;
        fs::write(dir.path().join("types.ll"), ir.without_code())?;
        let mut command = std::process::Command::new(self.path());
        command.args(["-target", "x86_64-linux-gnu", "-Wno-everything", "-fno-crash-diagnostics", "-c", "types.ll"]);
        let output = command.current_dir(&dir).output();
        let output = output.map_err(|source| Error::Start { program: self.path().into(), source })?;
        if !output.status.success() {
            return Err(self.refused(&output.stderr));
        }
        Ok(fs::read(dir.path().join("types.o"))?)
    }
}
