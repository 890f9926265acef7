//! What names a command in a finding.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use crate::abi::system::{file_of, lock, return_addresses};
use crate::protocol::{Caller, CommandName, LaunchName};

pub struct Label {
    pub function: &'static str,
    pub launch: Option<LaunchName>,
    /// Innermost first.
    pub return_addresses: Vec<usize>,
}

impl Label {
    /// That of a call which this thread is making.
    pub fn of_call(function: &'static str) -> Self {
        Self { function, launch: None, return_addresses: return_addresses() }
    }

    pub fn name(&self) -> CommandName {
        let callers = self.return_addresses.iter().filter_map(|&address| caller(address)).collect();
        CommandName { function: self.function.into(), launch: self.launch, callers }
    }
}

/// `None` for an address of ours.
fn caller(address: usize) -> Option<Caller> {
    static KNOWN: Mutex<BTreeMap<usize, Option<Caller>>> = Mutex::new(BTreeMap::new());
    if let Some(known) = lock(&KNOWN).get(&address) {
        return known.clone();
    }
    let ours = file_of(caller as *const () as usize).map(|(file, _)| file);
    let found = file_of(address).filter(|(file, _)| Some(file) != ours.as_ref()).and_then(|(file, base)| {
        // The program's own name may be relative, or none.
        let file = if Path::new(&file).is_absolute() { file } else { std::env::current_exe().ok()?.into() };
        Some(Caller { file, base, address })
    });
    lock(&KNOWN).insert(address, found.clone());
    found
}
