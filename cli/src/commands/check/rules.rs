//! The rules under which `check` itself raises findings.

use dwarf_check::Rule;

pub(super) fn rule(code: &str) -> &'static Rule {
    Rule::find(code).expect("codes never change")
}
