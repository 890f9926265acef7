//! Makes a launch smaller and plainer, one change at a time.

use super::reduction::Reduction;
use crate::error::Result;
use crate::export::case::Case;
use crate::launch::file::{Launch, Value};

/// Gives the changed launch, unless there is nothing to change.
type Change = Box<dyn Fn(&Launch) -> Result<Option<Launch>>>;

/// Repeats each change for as long as the fault stays, until none is left to make.
pub(in crate::export) fn shrink(reduction: &Reduction<'_>) -> Result<()> {
    let Some(mut launch) = reduction.best().case.launch.clone() else { return Ok(()) };
    let (mut tester, mut has_changed) = (reduction.tester()?, true);
    while std::mem::take(&mut has_changed) {
        for change in changes(&launch) {
            while let Some(changed) = change(&launch)? {
                let case = Case { launch: Some(changed.clone()), ..reduction.best().case.clone() };
                if !reduction.offer(&mut tester, case, |_, _| true)? {
                    break;
                }
                (launch, has_changed) = (changed, true);
            }
        }
    }
    Ok(())
}

/// The sizes come first, as they make every later run faster.
fn changes(launch: &Launch) -> Vec<Change> {
    fn edit(change: impl Fn(&mut Launch) -> Option<()> + 'static) -> Change {
        Box::new(move |launch| {
            let mut launch = launch.clone();
            Ok(change(&mut launch).map(|()| launch))
        })
    }
    let mut all = vec![edit(|launch| launch.description.offset.take().map(drop))];
    for axis in 0..launch.global().len() {
        all.extend([true, false].map(|with_counts| edit(move |launch| halve_range(launch, axis, with_counts))));
    }
    for place in 0..launch.description.arguments.len() {
        all.push(edit(move |launch| halve_argument(&mut launch.description.arguments[place].value)));
    }
    for name in launch.description.memory.keys() {
        let (first, second) = (name.clone(), name.clone());
        all.push(Box::new(move |launch| halve_buffer(launch, &first)));
        all.push(Box::new(move |launch| {
            let mut bytes = launch.contents(&second)?;
            let is_zero = bytes.iter().all(|&byte| byte == 0);
            bytes.fill(0);
            (!is_zero).then(|| launch.clone().with_contents(&second, &bytes)).transpose()
        }));
    }
    all
}

/// Halves the number of groups, or else the one group. `with_counts`, each integer argument that was the range's size goes along.
fn halve_range(launch: &mut Launch, axis: usize, with_counts: bool) -> Option<()> {
    let description = &mut launch.description;
    let old = Some(description.global[axis]).filter(|&side| side > 1)?;
    let group = description.local.as_mut().map(|local| &mut local[axis]);
    let new = match group {
        Some(group) if old / *group > 1 => old / *group / 2 * *group,
        Some(group) => {
            *group = old / 2;
            *group
        }
        None => old / 2,
    };
    description.global[axis] = new;
    let counts = description.arguments.iter_mut().filter_map(|argument| match &mut argument.value {
        Value::Scalar { value, .. } if with_counts && value.as_u64() == Some(old as u64) => Some(value),
        _ => None,
    });
    (counts.map(|value| *value = new.into()).count() > 0 || !with_counts).then_some(())
}

fn halve_argument(argument: &mut Value) -> Option<()> {
    match argument {
        Value::Scalar { value, .. } => *value = (value.as_i64().filter(|&number| number != 0)? / 2).into(),
        Value::Local { size } if size.is_multiple_of(2) => *size /= 2,
        _ => return None,
    }
    Some(())
}

/// For a buffer that is always given whole. What is left is a multiple of the largest vector of floats.
fn halve_buffer(launch: &Launch, name: &String) -> Result<Option<Launch>> {
    let mut users = launch.description.arguments.iter().filter(|it| it.value.memory_name() == Some(name));
    let old = launch.description.memory[name].size;
    let new = (old / 2).next_multiple_of(if old > 128 { 64 } else { 8 });
    if new == 0 || new >= old || users.any(|it| !matches!(it.value, Value::Buffer { region: None, .. })) {
        return Ok(None);
    }
    launch.clone().with_contents(name, &launch.contents(name)?[..new]).map(Some)
}
