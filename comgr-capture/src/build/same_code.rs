//! Compares the instructions of two builds of one program.

use std::collections::{BTreeMap, BTreeSet};

use crate::capture::stage::Stage;
use crate::job::level::PlainBuild;
use crate::runtime::behaviour::Harvested;

/// The instructions of each function, by its name and the kernel whose file holds it.
type Functions<'a> = BTreeMap<(String, &'a Option<String>), Vec<&'a [u8]>>;

fn functions(stages: &[Harvested], stage: Stage) -> Result<Functions<'_>, String> {
    let mut functions = Functions::new();
    for file in stages.iter().filter(|file| file.stage == stage) {
        for (name, code) in dwarf_check::inspect::instructions(&file.bytes).map_err(|error| error.to_string())? {
            functions.entry((name, &file.kernel)).or_default().push(code);
        }
    }
    Ok(functions)
}

pub(super) fn compare(ours: &[Harvested], plain: &[Harvested]) -> PlainBuild {
    let both_have = |stage: &Stage| [ours, plain].iter().all(|files| files.iter().any(|file| file.stage == *stage));
    let compared = || {
        let stage = [Stage::Binary, Stage::Object].into_iter().find(both_have);
        let stage = stage.ok_or("this runtime gives no machine code that ocldbg can read")?;
        let (ours, plain) = (functions(ours, stage)?, functions(plain, stage)?);
        if ours.is_empty() && plain.is_empty() {
            return Err("neither build names a function".to_owned());
        }
        let differing = ours.keys().chain(plain.keys()).filter(|key| ours.get(key) != plain.get(key));
        Ok(differing.map(|(name, _)| name.clone()).collect::<BTreeSet<_>>())
    };
    match compared() {
        Ok(names) if names.is_empty() => PlainBuild::Same,
        Ok(names) => PlainBuild::Differs { functions: names.into_iter().collect() },
        Err(why) => PlainBuild::NotCompared { why },
    }
}
