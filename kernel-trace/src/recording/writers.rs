//! Which work-items write the watched element, and at which lines.

use std::collections::{HashMap, HashSet};

use crate::buffer::Watch;
use crate::probe::{Access, Context, Mode, Orders, Pixel, Probe, Results, Root, STATE, Source, Transfer};
use crate::trace::{Trace, Writer};

const FUNCTIONS: &str = "
__OCLDBG_HOT void __ocldbg_wrote(__OCLDBG_STATE state, uint site, ulong address, ulong size) {
  __ocldbg_region watched = state->watched;
  if (address >= watched.base + watched.size || address + size <= watched.base || state->last_writer == site) return;
  if (!__OCLDBG_IS_REFUSED(state)) state->last_writer = site;
  __ocldbg_report(state, site, __OCLDBG_RECORD, 0, 0, 0, 0);
}";

#[derive(Default)]
pub(super) struct Writers {
    sites: HashSet<usize>,
}

impl Probe for Writers {
    fn source(&self) -> Source {
        Source {
            functions: FUNCTIONS,
            state: "__ocldbg_region watched; uint last_writer;",
            start: "state->watched = __OCLDBG_UNKNOWN, state->last_writer = 0;",
            argument: "if (@orders[0] == index) state->watched = __ocldbg_at(base + @orders[1], @orders[2], tag);",
            ..Source::default()
        }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        orders
            .watch
            .map_or([u64::MAX, 0, 0], |Watch { parameter, offset, size }| [parameter as u64, offset, size])
            .into()
    }

    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, _: Transfer<'_>) -> String {
        if access.mode == Mode::Load || !matches!(access.space, "__global" | "__generic") {
            return String::new();
        }
        let (condition, address, size) = match (&access.root, access.address()) {
            (Root::Pointer(_), Some(address)) => (String::new(), address, &*access.part.size),
            (Root::Pixel(pixel @ Pixel { region: Some(region), .. }), _) => {
                let Some(index) = pixel.index() else { return String::new() };
                (format!("if ({region}.tag == {STATE}->watched.tag) "), index, "1")
            }
            _ => return String::new(),
        };
        let site = cx.record_site(access.span.start);
        self.sites.insert(site);
        format!("{condition}__ocldbg_wrote({STATE}, {site}, {address}, {size}); ")
    }

    fn read(&self, results: Results<'_>, trace: &mut Trace) {
        // For each site, how many of its reports are still to come.
        let (mut missing, mut listed) = (HashMap::new(), HashSet::new());
        for report in results.reports.iter().filter(|report| self.sites.contains(&report.site)) {
            let Some((details, (file, line))) = report.details.zip(results.sites.place(report.site)) else { continue };
            let left = missing.entry(report.site).or_insert(details.count);
            *left = left.saturating_sub(1);
            if listed.insert((file, line, details.work_item)) {
                trace.writers.push(Writer { file: file.into(), line, work_item: details.work_item });
            }
        }
        trace.more_writers = missing.values().any(|&left| left > 0);
    }
}
