//! Reads the folders that COMGR leaves under `AMD_COMGR_SAVE_TEMPS`: one for each action, with `input/` and `output/`.
//!
//! The names of the folders and of their files differ between releases, so an action is known by what it turned into
//! what, and actions are ordered by time.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use crate::capture::stage::Stage;
use crate::files::folder::children;
use crate::runtime::behaviour::{Content, Harvested};

/// The actions that take one program from source to a code object, for one device.
#[derive(Default)]
pub(super) struct Pass {
    /// The text given to the front end, for each unit.
    pub sources: Vec<Vec<u8>>,
    pub stages: Vec<Harvested>,
}

impl Pass {
    pub fn binary(&self) -> Option<&[u8]> {
        self.stages.iter().find(|found| found.stage == Stage::Binary).map(|found| &*found.bytes)
    }

    fn add(&mut self, stage: Stage, tool: &'static str, bytes: Vec<u8>) {
        if !self.stages.iter().any(|found| found.bytes == bytes) {
            self.stages.push(Harvested::new(stage, tool, bytes));
        }
    }

    fn absorb(&mut self, Action { input, outputs, .. }: Action) {
        let from = Content::of(&input);
        for output in outputs {
            match (from, Content::of(&output)) {
                (Content::Text, Content::Text) => self.add(Stage::Preprocessed, "COMGR preprocessor", output),
                (Content::Text, Content::Bitcode) => self.add(Stage::IrFrontend, "COMGR front end", output),
                (Content::Bitcode, Content::Text) => self.add(Stage::Asm, "COMGR code generator", output),
                (Content::Bitcode, Content::Relocatable) => self.add(Stage::Object, "COMGR code generator", output),
                (_, Content::Linked) => self.add(Stage::Binary, "COMGR linker", output),
                _ => {}
            }
        }
        match from {
            // Bitcode is linked in memory, and shows only as the code generator's input, even if that then crashes.
            Content::Bitcode => self.add(Stage::Ir, "COMGR bitcode linker", input),
            Content::Text if !self.sources.contains(&input) => self.sources.push(input),
            _ => {}
        }
    }
}

struct Action {
    started: SystemTime,
    input: Vec<u8>,
    outputs: Vec<Vec<u8>>,
}

impl Action {
    /// `None` for the bitcode link, whose many inputs are the device libraries and whose output is not saved.
    fn read(dir: &Path) -> Option<Self> {
        let files = |name| {
            let mut paths = children(&dir.join(name));
            paths.retain(|path| path.extension().is_none_or(|extension| extension != "log"));
            paths
        };
        let [input] = &files("input")[..] else { return None };
        let outputs = files("output").iter().filter_map(|path| fs::read(path).ok()).collect();
        Some(Self { started: input.metadata().ok()?.modified().ok()?, input: fs::read(input).ok()?, outputs })
    }
}

/// The passes in `temp`, oldest first, without the runtime's own blit kernels.
pub(super) fn passes(temp: &Path) -> Vec<Pass> {
    let mut actions: Vec<_> = children(temp).iter().filter_map(|dir| Action::read(dir)).collect();
    // File times are coarse. Steps that share one keep the pipeline's order.
    let step =
        |action: &Action| [Content::Text, Content::Bitcode].iter().position(|&c| c == Content::of(&action.input));
    actions.sort_by_key(|action| (action.started, step(action).unwrap_or(usize::MAX)));

    let mut passes: Vec<Pass> = Vec::new();
    for action in actions {
        let past_front_end = |pass: &Pass| pass.stages.iter().any(|found| found.stage > Stage::IrFrontend);
        if passes.last().is_none_or(|pass| pass.binary().is_some() || step(&action) == Some(0) && past_front_end(pass))
        {
            passes.push(Pass::default());
        }
        if let Some(pass) = passes.last_mut() {
            pass.absorb(action);
        }
    }
    let is_blit = |source: &Vec<u8>| memchr::memmem::find(source, b"__amd_rocclr_").is_some();
    passes.retain(|pass| !pass.sources.iter().any(is_blit));
    passes
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn elf(kind: u8) -> Vec<u8> {
        let mut header = b"\x7fELF\x02\x01\x01".to_vec();
        header.resize(64, 0);
        header[16] = kind;
        header
    }

    type Files<'a> = &'a [(&'a str, &'a [u8])];

    fn lay_out(actions: &[(&str, Files)]) -> tempfile::TempDir {
        let temp = tempfile::tempdir().unwrap();
        for (second, (name, files)) in actions.iter().enumerate() {
            for (file, bytes) in *files {
                let path = temp.path().join(name).join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(&path, bytes).unwrap();
                let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second as u64);
                fs::File::open(path).unwrap().set_modified(time).unwrap();
            }
        }
        temp
    }

    /// Recent COMGR numbers its folders, replaces extensions, and links one input that has the device libraries in it.
    #[test]
    fn recent_folder_and_file_names() {
        let (source, front, linked) = (b"kernel void k() {}", b"BC\xc0\xde front", b"BC\xc0\xde linked");
        let (object, binary) = (elf(1), elf(3));
        let temp = lay_out(&[
            ("comgr-77-7-zzzzzz", &[("input/CompileSource", source), ("output/CompileSource.i", b"# 1")]),
            (
                "comgr-77-8-yyyyyy",
                &[
                    ("input/CompileSource", source),
                    ("include/opencl-c-base.h", b"//"),
                    ("output/CompileSource.bc", front),
                ],
            ),
            ("comgr-77-9-xxxxxx", &[("input/LLVM Binary", front)]),
            ("comgr-77-10-cccccc", &[("input/linked.bc", linked), ("output/linked.s", b"s_endpgm")]),
            ("comgr-77-11-bbbbbb", &[("input/linked.bc", linked), ("output/linked.o", &object)]),
            ("comgr-77-12-aaaaaa", &[("input/linked.o", &object), ("output/a.so", &binary)]),
        ]);
        let [pass] = &mut passes(temp.path())[..] else { panic!("expected one pass") };
        pass.stages.sort_by_key(|found| found.stage);
        let stages: Vec<_> = pass.stages.iter().map(|found| (found.stage, &*found.bytes)).collect();
        let bytes: [&[u8]; 6] = [b"# 1", front, linked, b"s_endpgm", &object, &binary];
        assert_eq!(stages, Stage::ALL[1..].iter().copied().zip(bytes).collect::<Vec<_>>());
    }

    #[test]
    fn blit_kernels_are_not_the_users() {
        let temp = lay_out(&[
            ("comgr-a", &[("input/CompileSource", b"kernel void __amd_rocclr_copyBuffer() {}")]),
            ("comgr-b", &[("input/linked.bc.o", &elf(1)), ("output/a.so", &elf(3))]),
            ("comgr-c", &[("input/CompileSource", b"kernel void mine() {}")]),
        ]);
        let sources: Vec<_> = passes(temp.path()).into_iter().flat_map(|pass| pass.sources).collect();
        assert_eq!(sources, [b"kernel void mine() {}"]);
    }
}
