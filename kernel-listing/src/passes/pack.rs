//! Turns what LLVM prints under `-print-changed` into the archive of passes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{FUNCTION, Form};
use crate::{Code, Language, Listing, Part, Program, Text, ir};

/// A function's text is compressed when it has grown to this, to bound the memory that packing takes.
const FRAME: usize = 4 << 20;

/// A program in which every file is the user's.
#[derive(Default)]
pub(super) struct AnyFile<'k> {
    files: RefCell<Vec<PathBuf>>,
    kernels: &'k [String],
}

impl<'k> AnyFile<'k> {
    pub fn with_kernels(kernels: &'k [String]) -> Self {
        Self { kernels, ..Self::default() }
    }
}

impl Program for AnyFile<'_> {
    fn source_file(&self, path: &Path) -> Option<usize> {
        let known = self.files.borrow().iter().position(|known| known == path);
        known.or_else(|| {
            self.files.borrow_mut().push(path.into());
            Some(self.files.borrow().len() - 1)
        })
    }

    fn is_kernel(&self, name: &str) -> bool {
        self.kernels.iter().any(|kernel| kernel == name)
    }

    fn final_code(&self) -> &[Rc<Code>] {
        &[]
    }
}

#[derive(Default)]
struct Packer {
    archive: Vec<u8>,
    /// For each of the user's functions, the text that is not yet in the archive.
    pending: BTreeMap<String, Vec<u8>>,
    /// Those that the module has now.
    present: BTreeSet<String>,
    /// How many dumps have been read.
    dumps: usize,
    /// The function that the last pass ran on. The dump of a loop does not name it.
    function: String,
}

/// Library code has no debug information.
fn is_users(define: &str) -> bool {
    define.contains(" !dbg !") || define.contains("_kernel ")
}

fn is_debug(line: &str) -> bool {
    line.contains("#dbg_") || line.contains("void @llvm.dbg.") || line.contains("DBG_") || line.is_empty()
}

/// Gives `None` if `printed` has no dump of any function of the user's.
pub fn pack(printed: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut packer = Packer::default();
    let is_banner = |&at: &usize| at == 0 || printed[at - 1] == b'\n';
    let mut starts = memchr::memmem::find_iter(printed, b"*** IR ").filter(is_banner).peekable();
    while let Some(start) = starts.next() {
        let dump = String::from_utf8_lossy(&printed[start..starts.peek().copied().unwrap_or(printed.len())]);
        let (banner, text) = dump.split_once('\n').unwrap_or((&dump, ""));
        packer.read(banner.trim_start_matches("*** IR ").trim_end_matches(" ***"), text)?;
    }
    for (name, text) in &packer.pending {
        compress(name, text, &mut packer.archive)?;
    }
    Ok(Some(packer.archive).filter(|archive| !archive.is_empty()))
}

fn compress(name: &str, text: &[u8], archive: &mut Vec<u8>) -> io::Result<()> {
    let mut frame = zstd::Encoder::new(archive, 3)?;
    frame.include_checksum(true)?;
    // In a block of its own, a name is read without the rest.
    writeln!(frame, "{FUNCTION}{name}").and_then(|()| frame.flush())?;
    frame.write_all(text)?;
    frame.finish().map(drop)
}

impl Packer {
    fn read(&mut self, banner: &str, text: &str) -> io::Result<()> {
        self.dumps += 1;
        if banner == "Dump At Start" {
            return self.module("", text);
        }
        if let Some(pass) = banner.strip_prefix("Pass ").and_then(|rest| rest.strip_suffix(" invalidated")) {
            let is_loop_pass = pass.starts_with("Loop") || pass.contains("Unswitch");
            return if is_loop_pass { self.add(&self.function.clone(), Form::Loop, pass, [""; 0]) } else { Ok(()) };
        }
        let Some((pass, unit)) = banner.strip_prefix("Dump After ").and_then(|rest| rest.rsplit_once(" on ")) else {
            return Ok(());
        };
        if let Some(unit) = unit.strip_suffix(" omitted because no change") {
            if pass == "LCSSAPass" {
                self.function = unit.into();
            }
        } else if unit == "[module]" {
            self.module(pass, text)?;
        } else if text.starts_with("# Machine code") {
            self.add(
                unit,
                Form::Machine,
                pass,
                text.lines().skip(1).take_while(|line| !line.starts_with("# End machine")),
            )?;
        } else if text.contains("\n; Loop:") {
            self.add(&self.function.clone(), Form::Loop, pass, text.lines())?;
        } else {
            let mut lines = text.lines().peekable();
            while lines.peek().is_some() {
                let mut function = lines.by_ref().skip_while(|line| !line.starts_with("define ")).peekable();
                let Some(define) = function.peek().copied() else { break };
                self.function = ir::defined_name(define);
                let body: Vec<_> = function.take_while(|line| *line != "}").chain(["}"]).collect();
                self.present.extend(is_users(define).then(|| self.function.clone()));
                self.add(&self.function.clone(), Form::Ir, pass, body)?;
            }
        }
        Ok(())
    }

    /// Only here is the metadata printed that says what line an instruction has. It goes into a comment, as in machine IR.
    fn module(&mut self, pass: &str, text: &str) -> io::Result<()> {
        let defines = text.lines().filter(|line| line.starts_with("define ") && is_users(line));
        let now: BTreeSet<_> = defines.map(ir::defined_name).collect();
        for gone in &(&self.present - &now) {
            self.add(gone, Form::Ir, pass, [""; 0])?;
        }
        self.present = now;
        let files = AnyFile::default();
        let listing = Listing::new(Language::Ir, vec![Part::ir(Rc::new(Text::new(text.into())))], &files);
        for name in self.present.clone() {
            let Some(item) = listing.named(&name, &files) else { continue };
            let paths = files.files.borrow().clone();
            let lines = item.lines.iter().map(|line| {
                let raw = item.raw(line);
                let Some((code, rest)) = raw.rsplit_once("!dbg !").filter(|_| raw.starts_with(' ')) else {
                    return raw.into();
                };
                let places = line.trace.iter().flat_map(|trace| trace.places());
                let places = places.map(|place| format!("{}:{}", paths[place.file].display(), place.line));
                let places = places.reduce(|inner, outer| format!("{inner} @[ {outer} ]")).unwrap_or(":0".into());
                format!("{code}!dbg !{} ; {places}", rest.split(" ;").next().unwrap_or_default())
            });
            self.add(&name, Form::Ir, pass, lines)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: &str,
        form: Form,
        pass: &str,
        lines: impl IntoIterator<Item: AsRef<str>>,
    ) -> io::Result<()> {
        if !self.present.contains(name) {
            return Ok(());
        }
        let text = self.pending.entry(name.into()).or_default();
        if text.len() > FRAME {
            compress(name, &std::mem::take(text), &mut self.archive)?;
        }
        writeln!(text, "{}{} {pass}", form.mark(), self.dumps)?;
        for line in lines.into_iter().filter(|line| !is_debug(line.as_ref())) {
            text.extend(line.as_ref().as_bytes());
            text.push(b'\n');
        }
        Ok(())
    }
}
