//! The probe that counts and logs. `probe.cl` describes its orders and its part of the buffer.

use super::places::{Place, Places, Role};
use super::report::{Profile, Totals};
use super::sample::Sample;
use super::waves::{Space, Step, Waves, WorkItem};
use crate::probe::{
    Access, Branch, BranchKind, Call, Context, Mode, Operand, Operation, Operator, Orders, Probe, Regions, Results,
    Return, Root, STATE, Source, Spelling, Trace, Transfer, Words,
};

const STRIPES: usize = 16;
/// The words of a stripe before its statements' counters.
const HEAD: usize = 8;
/// The starts of the names of the functions that give a float and compute nothing.
const NOT_ARITHMETIC: [&str; 10] = [
    "read_image",
    "vstore",
    "nan",
    "convert_",
    "select",
    "shuffle",
    "work_group_",
    "sub_group_",
    "intel_",
    "__builtin",
];

const SOURCE: Source = Source {
    functions: include_str!("probe.cl"),
    state: "  __global ulong *stripe, *log;\n  uint room;\n  \
            ulong steps, global_read, global_written, local_read, local_written, pixels_read, pixels_written, operations;",
    start: "  __ocldbg_start_counting(state);",
    parameter: "uint __ocldbg_caller",
    item: "",
    argument: "",
    fault: "",
};

#[derive(Default)]
pub(super) struct Counting {
    places: Places,
    statements: usize,
    /// By the number of each region.
    spaces: Vec<u64>,
    is_in_kernel: bool,
}

fn space_number(space: &str) -> u64 {
    match space {
        "__global" | "__constant" => 1,
        "__local" => 2,
        _ => 0,
    }
}

impl Counting {
    fn site(&mut self, cx: &mut Context<'_>, at: usize, role: Role) -> usize {
        let site = cx.record_site(at);
        self.places.insert(site, Place { position: cx.positions(&(at..at)).start, role });
        site
    }

    /// A whole number of a CPU's cache lines.
    fn stripe_words(&self) -> usize {
        (HEAD + self.statements).next_multiple_of(8)
    }
}

/// There is none in the place of a work-item that a smaller group lacks.
fn work_item(mut log: Words<'_>, room: u64) -> Option<WorkItem> {
    let taken = log.next()?.checked_sub(1)?;
    let step = || {
        let (word, offset) = log.next().zip(log.next())?;
        let field = |shift: u32, bits: u32| word >> shift & ((1 << bits) - 1);
        let space = [None, Some(Space::Global), Some(Space::Local), None][field(22, 2) as usize];
        Some(Step { site: field(0, 22) as usize, space, region: field(24, 22), offset, size: field(46, 18) })
    };
    Some(WorkItem { steps: std::iter::from_fn(step).take(taken.min(room) as usize).collect(), is_cut: taken > room })
}

impl Probe for Counting {
    fn source(&self) -> Source {
        SOURCE
    }

    fn finish(&mut self, regions: &Regions) {
        let end = regions.all().last().map_or(2, |(number, _)| number + 1);
        self.spaces =
            (0..end).map(|number| regions.get(number).and_then(|it| it.space).map_or(0, space_number)).collect();
    }

    fn calls_often(&self) -> bool {
        true
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let sample = orders.question::<Sample>().copied().unwrap_or_default();
        [&[self.stripe_words() as u64][..], &sample.to_words(), &self.spaces].concat()
    }

    fn room(&self, orders: &Orders) -> usize {
        let logs = orders.question::<Sample>().map(|it| (it.groups * it.group_size) as usize * it.log_words());
        STRIPES * self.stripe_words() + logs.unwrap_or_default()
    }

    fn read(&self, mut results: Results<'_>, trace: &mut Trace) {
        let sample = results.orders.next().and(results.orders.array()).map(Sample::from_words).unwrap_or_default();
        let (mut counts, mut most_steps) = (vec![0u64; self.stripe_words()], 0);
        for _ in 0..STRIPES {
            most_steps = results.part.clone().next().unwrap_or_default().max(most_steps);
            counts.iter_mut().zip(&mut results.part).for_each(|(sum, count)| *sum = sum.wrapping_add(count));
        }
        let mut waves = Waves::new(&self.places, sample.wave);
        let log_bytes = sample.log_words().saturating_mul(8);
        for group in results
            .part
            .bytes()
            .chunks(log_bytes.saturating_mul(sample.group_size.max(1) as usize))
            .take(sample.groups as usize)
        {
            for wave in group.chunks(log_bytes.saturating_mul(sample.wave.max(1) as usize)) {
                waves.add(wave.chunks(log_bytes).map_while(|log| work_item(Words::from(log, 0), sample.room)));
            }
        }
        let totals = Totals {
            global_bytes_read: counts[1],
            global_bytes_written: counts[2],
            local_bytes_read: counts[3],
            local_bytes_written: counts[4],
            pixels_read: counts[5],
            pixels_written: counts[6],
            float_operations: counts[7],
        };
        let profile = Profile::new(&self.places, &counts[HEAD..], &waves, (results.sites, results.regions));
        trace.evidence.push(Box::new(Profile { totals, most_steps, sampled_groups: sample.groups, ..profile }));
    }

    fn statement(&mut self, cx: &mut Context<'_>, at: usize) -> Option<String> {
        let (counter, function) = (self.statements, cx.function.position);
        self.statements += 1;
        Some(format!("__ocldbg_ran({STATE}, {}, {counter})", self.site(cx, at, Role::Statement { counter, function })))
    }

    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, _: Transfer<'_>) -> String {
        let (at, mode) =
            (access.span.start, u8::from(access.mode != Mode::Store) + 2 * u8::from(access.mode != Mode::Load));
        let (tag, start) = match &access.root {
            _ if access.space == "__private" => return String::new(),
            Root::Pointer(dereference) => (format!("{}.tag", dereference.region), dereference.offset()),
            Root::Variable { region, .. } => (region.to_string(), "0".into()),
            Root::Pixel(_) => {
                let total = if access.mode == Mode::Load { "pixels_read" } else { "pixels_written" };
                return format!("{STATE}->{total} += !__OCLDBG_IS_REFUSED({STATE}); ");
            }
            Root::Value(_) => return String::new(),
        };
        let space = match access.space {
            "__generic" => {
                let gap = cx.gap_site(at, format!("it is not known what memory {} is in", cx.quote(&access.span)));
                format!("__ocldbg_space({STATE}, {gap}, {tag})")
            }
            space => space_number(space).to_string(),
        };
        if let Spelling::Copy { count, size, .. } = &access.spelling {
            return format!("__ocldbg_add_bytes({STATE}, {space}, {mode}, __OCLDBG_LOCAL_ID ? 0 : {count} * {size}); ");
        }
        let (text, (offset, size)) = (cx.quote(&access.span), access.bytes_from(start));
        let site = self.site(cx, at, Role::Access { text, verb: access.mode.verb() });
        format!("__ocldbg_access({STATE}, {site}, {space}, {mode}, {tag}, {offset}, {size}); ")
    }

    fn branch(&mut self, cx: &mut Context<'_>, branch: &Branch<'_>, text: String) -> String {
        let BranchKind::Loop { span, .. } = &branch.kind else { return text };
        let turn = Role::Turn(cx.positions(span));
        format!("(__ocldbg_took({STATE}, {}, 0), {text})", self.site(cx, span.start, turn))
    }

    fn call(&mut self, cx: &mut Context<'_>, call: &Call<'_>) -> Option<String> {
        Some(self.site(cx, call.at, Role::Call).to_string())
    }

    fn entered(&mut self, _: &mut Context<'_>, is_called: bool) -> String {
        self.is_in_kernel = !is_called;
        if is_called { format!("__ocldbg_took({STATE}, __ocldbg_caller, 0); ") } else { String::new() }
    }

    fn returning(&mut self, cx: &mut Context<'_>, exit: &Return<'_>) -> String {
        match self.is_in_kernel {
            true => self.ended(cx),
            false => format!("__ocldbg_took({STATE}, {}, 0); ", self.site(cx, exit.at, Role::Return)),
        }
    }

    fn ended(&mut self, _: &mut Context<'_>) -> String {
        format!("__ocldbg_finish({STATE}); ")
    }

    fn watches(&self, operation: &Operation<'_>) -> bool {
        operation.result.is_float()
            && match operation.operator {
                Operator::Symbol(..) => true,
                Operator::Function(name) => !NOT_ARITHMETIC.iter().any(|start| name.starts_with(start)),
                Operator::Conversion(_) => false,
            }
    }

    fn computed(&mut self, _: &mut Context<'_>, operation: &Operation<'_>, operands: &[Operand], _: &str) -> String {
        let lanes = operation.result.lanes;
        let operations = match (operation.operator, operands) {
            (Operator::Symbol(..), _) => operands.len().saturating_sub(1).max(1) * lanes,
            (Operator::Function("mad" | "fma"), _) => 2 * lanes,
            (Operator::Function("dot"), [(_, vector), ..]) => 2 * vector.lanes - 1,
            _ => lanes,
        };
        format!("{STATE}->operations += {operations}; ")
    }
}
