//! A model of a GPU's driver: PoCL, with one habit at a time. `fixtures/runtimes/gpu-like.c` describes them.

use std::process::Command;

use super::{Finish, On, Sandbox, fixture};

impl Sandbox {
    /// [`Self::ocldbg`] with the model as its only runtime. It needs [`On::Pocl`] and `cc`.
    pub fn ocldbg_on_gpu_model(&self, habit: &str, arguments: &str) -> Command {
        self.on_gpu_model(habit, self.ocldbg(On::Nothing, arguments))
    }

    /// The same for any command.
    pub fn on_gpu_model(&self, habit: &str, mut command: Command) -> Command {
        let vendors = self.0.path().join("vendors-gpu-like");
        if std::fs::create_dir(&vendors).is_ok() {
            let (library, pocl) = (vendors.join("libgpu-like.so"), On::Pocl.libraries().concat());
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "-Wall", "-Werror", &format!("-DPOCL={:?}", pocl.trim())]);
            cc.arg(fixture("runtimes/gpu-like.c")).arg("-o").arg(&library).arg("-ldl").finish().success();
            std::fs::write(vendors.join("gpu-like.icd"), library.to_str().unwrap()).unwrap();
        }
        command.env("MOCK", habit).env("MOCK_LOCK", vendors.join("lock")).env("OCL_ICD_VENDORS", vendors);
        command
    }
}
