//! A program as one text, and its launch.

use crate::build::clang;
use crate::device::Device;
use crate::error::Result;
use crate::error::problem::Problem;
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Program, ProgramUnit, Source};
use crate::launch::file::Launch;
use crate::source::options::{Item, Options, join};
use crate::source::without_bom;
use crate::worker::client::{WaitLimit, Worker};

#[derive(Clone)]
pub(super) struct Case {
    pub text: Vec<u8>,
    pub options: String,
    /// It runs that text. There is none for a crash of the compiler.
    pub launch: Option<Launch>,
    /// Whether its macros have been expanded.
    pub is_preprocessed: bool,
}

impl Case {
    /// A program that includes nothing keeps its text. Any other is preprocessed for `device`, and its units are joined.
    pub fn new(program: &Program, launch: Option<&Launch>, device: &Device, wait_limit: &WaitLimit) -> Result<Self> {
        let (text, options, is_preprocessed) = match &program.units[..] {
            [unit @ ProgramUnit { source: Source::Files(files), .. }] if files.len() == program.files.len() => {
                let mut options = Options::parse(&unit.options.to_string());
                options.0.retain(|item| !matches!(item, Item::Include(_)));
                let texts = program.files.iter().flat_map(|file| {
                    [without_bom(&file.text), if file.text.ends_with(b"\n") { b"" } else { b"\n" }].concat()
                });
                (options.hoist_defines().into_bytes().into_iter().chain(texts).collect(), options, false)
            }
            units => {
                let job = Job::new(program.clone(), device, DebugLevel::Plain, &Environment::default());
                let texts = clang::preprocess(&mut Worker::new(&job.environment, wait_limit)?, &job)?;
                let texts =
                    texts.map_err(|error| Problem::CannotExport(format!("its files cannot be made one: {error}")))?;
                (texts.concat().into_bytes(), clang::with_text(&units[0], String::new()).options, true)
            }
        };
        // They would only name the user's folders.
        let lines = text.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#line "));
        let case = Self { text: Vec::new(), options: options.to_string(), launch: launch.cloned(), is_preprocessed };
        case.with_text(lines.flatten().copied().collect())
    }

    pub fn with_text(&self, text: Vec<u8>) -> Result<Self> {
        let launch = self.launch.clone().map(|launch| launch.with_text(&text, &self.options)).transpose()?;
        Ok(Self { text, launch, options: self.options.clone(), ..*self })
    }

    /// For one that has no launch.
    pub fn with_options(&self, more: &str) -> Self {
        Self { options: join([&self.options, more]), ..self.clone() }
    }

    pub fn job(&self, device: &Device) -> Job {
        let (source, options) = (Source::Text(self.text.clone()), Options::parse(&self.options));
        let program =
            Program { units: vec![ProgramUnit { source, options, headers: Vec::new() }], ..Program::default() };
        Job::new(program, device, DebugLevel::Plain, &Environment::default())
    }

    /// What tells its text from another's.
    pub fn name(&self) -> String {
        format!("{:08x}-{}", crc32fast::hash(&self.text), self.text.len())
    }

    /// Without white space, which a reducer adds and takes away as it goes.
    pub fn characters(&self) -> usize {
        self.text.iter().filter(|byte| !byte.is_ascii_whitespace()).count()
    }

    pub fn lines(&self) -> usize {
        self.text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).count()
    }
}
