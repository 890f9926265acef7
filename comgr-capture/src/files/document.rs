//! JSON files that have a `format` key. Each kind counts its own versions, and older ones are migrated as they are read.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder::{self, RelPath};
use super::text::decode_text;
use crate::error::{Error, IoContext, Result};

/// The largest manifest or launch file that is read.
const MAX_DOCUMENT: u64 = 64 << 20;

/// Turns a document of one version into one of the next.
pub(crate) type Migration = fn(&mut Value);

/// A kind of file.
pub(crate) trait Document: Serialize + DeserializeOwned {
    /// From version 1 to 2, from 2 to 3, and so on. A key that older releases may pass over needs no new version.
    const MIGRATIONS: &[Migration];

    /// The version that is written, and the newest that is read.
    const VERSION: u32 = Self::MIGRATIONS.len() as u32 + 1;

    /// What to do about a damaged one.
    const REMEDY: &str = "mend the file there, or make it again";

    /// Sets aside what a later release has added to this version. Gives whether there was any.
    fn set_aside_unknown(_document: &mut Value) -> bool {
        false
    }
}

pub(crate) fn text(document: &impl Serialize) -> String {
    serde_json::to_string_pretty(document).expect("a document is strings and numbers") + "\n"
}

pub(crate) fn write(root: &Path, path: &RelPath, document: &impl Serialize) -> Result<std::path::PathBuf> {
    let text = text(document);
    let written = folder::write(root, path, text.as_bytes())?;
    if text.len() as u64 > MAX_DOCUMENT {
        let problem = format!("is larger than the limit of {} MiB, and could not be read back", MAX_DOCUMENT >> 20);
        return Err(Error::Format { path: written, problem });
    }
    Ok(written)
}

pub(crate) fn read<T: Document>(root: &Path, path: &RelPath) -> Result<T> {
    let full = folder::locate(root, path)?;
    let refuse = |problem: String| Error::Format { path: full.clone(), problem };
    if full.metadata().context("read", &full)?.len() > MAX_DOCUMENT {
        return Err(refuse(format!("is larger than the limit of {} MiB", MAX_DOCUMENT >> 20)));
    }
    parse(&fs::read(&full).context("read", &full)?).map_err(refuse)
}

/// Looks at the `format` key before any other.
pub(crate) fn parse<T: Document>(bytes: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }

    let json = &decode_text(bytes).map_err(|error| error.to_string())?;
    let invalid = |error: serde_json::Error| {
        let cut_off = if error.is_eof() { "is cut off: " } else { "" };
        format!("{cut_off}{error}; {}", T::REMEDY)
    };
    let version = serde_json::from_str::<Versioned>(json).map_err(invalid)?.format;
    let first = usize::try_from(version).ok().and_then(|version| version.checked_sub(1));
    let Some(migrations) = first.and_then(|first| T::MIGRATIONS.get(first..)) else {
        let cure = if version == 0 { "formats count from 1" } else { "upgrade ocldbg" };
        return Err(format!("has format {version}, and this ocldbg reads up to format {}; {cure}", T::VERSION));
    };
    // Only the text has line numbers to give in an error.
    let unchanged = serde_json::from_str(json).map_err(invalid);
    if migrations.is_empty() && unchanged.is_ok() {
        return unchanged;
    }
    let mut document: Value = serde_json::from_str(json).map_err(invalid)?;
    migrations.iter().for_each(|migrate| migrate(&mut document));
    document["format"] = T::VERSION.into();
    if !T::set_aside_unknown(&mut document) && migrations.is_empty() {
        return unchanged;
    }
    serde_json::from_value(document).map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 2 renamed `size` to `length`, and version 3 counts it in bytes, not words.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Third {
        format: u32,
        length: u64,
    }

    impl Document for Third {
        const MIGRATIONS: &[Migration] = &[
            |document| document["length"] = document["size"].take(),
            |document| document["length"] = document["length"].as_u64().map(|words| words * 4).into(),
        ];
    }

    #[test]
    fn every_older_version_is_migrated_and_a_newer_one_is_refused() {
        for text in [r#"{"format": 1, "size": 2}"#, r#"{"format": 2, "length": 2}"#, r#"{"format": 3, "length": 8}"#] {
            assert_eq!(parse(text.as_bytes()), Ok(Third { format: 3, length: 8 }), "{text}");
        }
        assert!(parse::<Third>(br#"{"format": 4, "length": 8}"#).unwrap_err().contains("upgrade ocldbg"));
        assert!(parse::<Third>(br#"{"format": 0, "length": 8}"#).unwrap_err().contains("count from 1"));
        assert!(parse::<Third>(b"{\"format\": 3,\n\"length\": []}").unwrap_err().contains("line 2"));
    }
}
