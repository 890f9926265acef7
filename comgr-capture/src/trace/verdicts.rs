//! What the checks said of the latest launches, so that one which must get the same verdict need not run.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use twox_hash::XxHash3_128;

use crate::launch::file::{Description, Launch};

/// How many launches are remembered.
const REMEMBERED: usize = 64;

/// All that the checks are given of a launch.
pub(super) struct Given<'a> {
    launch: &'a Launch,
    /// All but what its memories hold.
    shape: serde_json::Value,
    digest: OnceCell<Option<u128>>,
}

impl<'a> Given<'a> {
    /// `question` tells the kernel and the checks from others.
    pub fn new(launch: &'a Launch, question: serde_json::Value) -> Self {
        let Description { global, local, offset, arguments, memory, .. } = &launch.description;
        let shape = serde_json::json!([question, global, local, offset, arguments, memory]);
        Self { launch, shape, digest: OnceCell::new() }
    }

    /// That of what its memories hold, if they can be read.
    fn digest(&self) -> Option<u128> {
        *self.digest.get_or_init(|| {
            let mut hasher = XxHash3_128::new();
            for memory in self.launch.description.memory.values() {
                let Some(data) = &memory.before else { continue };
                // A file that has served a larger launch keeps its length.
                let file = File::open(self.launch.locate_data(data).ok()?).ok()?.take(memory.size as u64);
                let mut file = BufReader::with_capacity(1 << 18, file);
                while let chunk @ [_, ..] = file.fill_buf().ok()? {
                    hasher.write(chunk);
                    let length = chunk.len();
                    file.consume(length);
                }
            }
            Some(hasher.finish_128())
        })
    }
}

/// The launches of one shape that a verdict holds for.
pub(super) enum Validity {
    AnyData,
    SameData,
}

struct Entry<T> {
    shape: serde_json::Value,
    /// There is none if the data does not matter.
    digest: Option<u128>,
    verdict: T,
}

/// The latest first.
pub(super) struct Verdicts<T>(VecDeque<Entry<T>>);

impl<T> Verdicts<T> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    pub fn get(&mut self, given: &Given<'_>) -> Option<&T> {
        let holds = |it: &Entry<T>| it.shape == given.shape && (it.digest.is_none() || it.digest == given.digest());
        let entry = self.0.remove(self.0.iter().position(holds)?)?;
        self.0.push_front(entry);
        Some(&self.0[0].verdict)
    }

    pub fn add(&mut self, given: Given<'_>, validity: Validity, verdict: T) {
        let digest = match validity {
            Validity::AnyData => None,
            Validity::SameData if given.digest().is_none() => return,
            Validity::SameData => given.digest(),
        };
        self.0.push_front(Entry { shape: given.shape, digest, verdict });
        self.0.truncate(REMEMBERED);
    }
}
