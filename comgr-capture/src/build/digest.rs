//! The digest of a job: equal only for jobs that build the same thing from files of the same names.

use sha2::{Digest, Sha256};

use crate::job::{Job, Program, Source};

#[derive(Default)]
pub(super) struct Hasher(Sha256);

impl Hasher {
    /// Each part goes in with its length, so that no two lists of parts give the same bytes.
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
    }

    /// SHA-256, in hexadecimal.
    pub fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn add_list<T>(&mut self, items: &[T], mut add: impl FnMut(&mut Self, &T)) {
        self.add(items.len().to_le_bytes());
        items.iter().for_each(|item| add(self, item));
    }

    fn add_source(&mut self, source: &Source) {
        let (files, text) = match source {
            Source::Files(files) => (&files[..], &[][..]),
            Source::Text(text) => (&[][..], &text[..]),
        };
        self.add_list(files, |hasher, file| hasher.add(file.as_os_str().as_encoded_bytes()));
        self.add(text);
    }
}

impl Program {
    pub fn digest(&self) -> String {
        let mut hasher = Hasher::default();
        hasher.add(format!("{:?}", self.link_options));
        hasher.add_list(&self.units, |hasher, unit| {
            hasher.add_source(&unit.source);
            hasher.add(unit.options.to_string());
            hasher.add_list(&unit.headers, |hasher, (name, source)| {
                hasher.add(name);
                hasher.add_source(source);
            });
        });
        hasher.add_list(&self.files, |hasher, file| {
            hasher.add(file.name.as_os_str().as_encoded_bytes());
            hasher.add(&file.text);
        });
        hasher.finish()
    }
}

impl Job {
    pub fn digest(&self) -> String {
        let (mut hasher, device) = (Hasher::default(), &self.device);
        for part in [env!("CARGO_PKG_VERSION"), &device.platform, &device.name, &device.driver, &self.prelude] {
            hasher.add(part);
        }
        hasher.add(format!("{:?} {:?} {:?}", self.level, self.signatures, self.directory));
        hasher.add(self.program.digest());
        let notable = device.facts().installation.notable_variables.iter().map(|(name, _)| name);
        for name in notable.chain(device.facts().twins.option_variables) {
            hasher.add(self.environment.inherits(name).unwrap_or_default());
        }
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::device::Device;
    use crate::job::level::DebugLevel;
    use crate::job::{Environment, Job, Program, ProgramUnit, Source};
    use crate::source::SourceFile;
    use crate::source::options::Options;

    fn job() -> Job {
        let unit = ProgramUnit {
            source: Source::Files(vec!["/k.cl".into()]),
            options: Options::default(),
            headers: Vec::new(),
        };
        let files = vec![SourceFile { name: "/k.cl".into(), text: b"a".into() }];
        let device = Device { runtime: "pocl".into(), ..Device::default() };
        let environment = Environment { inherited: Some([].into()), ..Environment::default() };
        Job::new(
            Program { units: vec![unit], files, ..Program::default() },
            &device,
            DebugLevel::Unoptimised,
            &environment,
        )
    }

    #[test]
    fn every_input_changes_the_digest_and_nothing_else_does() {
        let changes: [fn(&mut Job); 11] = [
            |_| {},
            |job| job.device.driver.push('2'),
            |job| job.level = DebugLevel::Plain,
            |job| job.prelude.push('x'),
            |job| job.directory = Some("/".into()),
            |job| job.program.link_options = Some(String::new()),
            |job| job.program.files[0].text.extend(b" // a comment"),
            |job| job.program.files[0].name = "/other.cl".into(),
            |job| job.program.units[0].options = Options::parse("-DX"),
            |job| job.program.units[0].headers.push(("h".into(), Source::Text(Vec::new()))),
            |job| job.environment.inherited = Some([("POCL_EXTRA_BUILD_FLAGS".into(), "-DX".into())].into()),
        ];
        let after = |change: fn(&mut Job)| {
            let mut job = job();
            change(&mut job);
            job.digest()
        };
        assert_eq!(changes.map(after).into_iter().collect::<BTreeSet<_>>().len(), changes.len());
        assert_eq!(after(|job| job.environment.inherited = Some([("TERM".into(), "x".into())].into())), job().digest());
        assert_eq!(after(|job| job.device.index = 3), job().digest());
    }
}
