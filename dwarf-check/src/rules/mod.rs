//! The findings. To add one, write a module with a `RULE` and list it below.

mod rule;
mod unreadable;

pub use rule::{Context, Judged, Rule, VARIABLES_NEEDED};

macro_rules! rules {
    ($($name:ident,)*) => {
        $(pub mod $name;)*
        static RULES: &[&Rule] = &[$(&$name::RULE),*];
    };
}

// An object's findings come in this order.
rules! {
    damaged,
    unsupported_container,
    limit_exceeded,
    build_failed,
    target_missing,
    code_deleted,
    no_dwarf,
    stripped,
    debug_file_missing,
    corrupt_debug_info,
    corrupt_line_table,
    empty_line_table,
    no_line_rows,
    low_coverage,
    one_line,
    no_subprogram,
    no_variables,
    variables_optimized_away,
    variables_dropped,
    source_missing,
    source_changed,
    budget_exceeded,
    growth_exceeded,
    unoptimized_figures,
}

impl Rule {
    /// Every rule.
    pub fn all() -> &'static [&'static Rule] {
        RULES
    }

    /// The rule with this code.
    pub fn find(code: &str) -> Option<&'static Rule> {
        RULES.iter().copied().find(|rule| rule.code == code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_its_own_code_and_a_full_explanation() {
        for rule in Rule::all() {
            assert!(std::ptr::eq(Rule::find(rule.code).unwrap(), *rule), "{} is used twice", rule.code);
            assert!(rule.code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'), "{}", rule.code);
            assert!(rule.summary.len() > 10 && rule.cause.len() > 40 && rule.cure.len() > 20, "{}", rule.code);
        }
    }
}
