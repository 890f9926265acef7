//! Holds the stops of a session to a work-item's history.

use serde_json::Value;

use super::history::Moment;

/// A variable counts once at each stop and in each frame, if it is in scope and the work-item has given it a value.
#[derive(Default)]
pub struct Tally {
    pub due: usize,
    pub right: usize,
    pub marked: usize,
    pub missing: usize,
    /// Values that are wrong and unmarked.
    pub wrong: Vec<String>,
    pub missed: Vec<String>,
    /// Stops at a line that the work-item had not come to, or in another work-item.
    pub stray: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, other: Self, label: &str) {
        self.due += other.due;
        self.right += other.right;
        self.marked += other.marked;
        self.missing += other.missing;
        for (all, more) in
            [(&mut self.wrong, other.wrong), (&mut self.missed, other.missed), (&mut self.stray, other.stray)]
        {
            all.extend(more.into_iter().map(|text| format!("{label}{text}")));
        }
    }

    pub fn variables(&self) -> usize {
        self.right + self.marked + self.missing + self.wrong.len()
    }

    pub fn share(&self) -> f64 {
        100.0 * self.right as f64 / self.variables() as f64
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { due, right, marked, missing, .. } = self;
        let [wrong, missed, stray] = [&self.wrong, &self.missed, &self.stray].map(Vec::len);
        write!(f, "{due} stops due, {missed} missed, {stray} stray; {} variables: ", self.variables())?;
        write!(f, "{right} right ({:.1}%), {marked} marked, {missing} not shown, {wrong} wrong", self.share())
    }
}

/// `None` if the debugger could not give the address that a pointer should hold.
fn agrees(right: &Value, shown: &Value, addresses: &Value) -> Option<bool> {
    let all = |parts: Vec<(&Value, &Value)>| {
        parts.into_iter().try_fold(true, |so_far, (right, shown)| Some(so_far && agrees(right, shown, addresses)?))
    };
    match right {
        Value::Null => Some(true),
        Value::Array(parts) => all(parts.iter().enumerate().map(|(place, part)| (part, &shown[place])).collect()),
        Value::Object(parts) => all(parts.iter().map(|(name, part)| (part, &shown[name])).collect()),
        Value::String(_) if right == shown => Some(true),
        Value::String(pointer) => Some(addresses.get(pointer)? == shown),
        // The trace is of optimised code, and runtimes round their functions differently.
        Value::Number(number) if number.is_f64() => {
            let number = number.as_f64()?;
            Some(shown.as_f64().is_some_and(|shown| (shown - number).abs() <= 1e-4 * number.abs().max(1.0)))
        }
        _ => Some(right == shown),
    }
}

fn values(moment: &Moment, stop: &Value) -> Tally {
    let (mut tally, place) = (Tally::default(), format!("{}:{}", moment.file, moment.line));
    for name in &moment.unset {
        let mut all = stop["frames"][0].as_array().into_iter().flatten();
        let garbage = all.find(|shown| shown["name"] == **name && shown["marked"] != true);
        tally
            .wrong
            .extend(garbage.map(|shown| format!("{place}: {name} is not set yet, but shown as {}", shown["text"])));
    }
    for (level, frame) in moment.frames.iter().rev().enumerate() {
        for variable in frame.visible() {
            let all = stop["frames"][level].as_array().into_iter().flatten();
            let shown: Vec<_> = all.filter(|shown| shown["name"] == *variable.name).collect();
            let verdict = |shown: &Value| agrees(&variable.value, shown.get("value")?, &stop["addresses"]);
            if let Some(wrong) = shown.iter().find(|shown| verdict(shown) == Some(false)) {
                let name = &variable.name;
                tally
                    .wrong
                    .push(format!("{place}, frame {level}: {name} is {}, not {}", variable.value, wrong["text"]));
            } else if variable.line == frame.line {
                // Its value is left from an earlier time round a loop, or is being given to it.
            } else if shown.iter().any(|shown| shown["marked"] == true && shown["text"] != "<optimized out>") {
                tally.marked += 1;
            } else if shown.is_empty() || shown.iter().any(|shown| verdict(shown).is_none()) {
                tally.missing += 1;
            } else {
                tally.right += 1;
            }
        }
    }
    tally
}

/// `item` is the work-item's global id, as `ocl where` spells it.
pub fn compare(moments: &[Moment], stops: &[Value], item: &str) -> Tally {
    let mut tally = Tally { due: moments.iter().filter(|moment| moment.is_due).count(), ..Tally::default() };
    let due = |from: usize| (from..moments.len()).filter(|&at| moments[at].is_due);
    let place = |at: usize| format!("{}:{}", moments[at].file, moments[at].line);
    // The first moment that no stop has been matched with.
    let mut next = 0;
    for stop in stops {
        let here = format!("{}:{}", stop["file"].as_str().unwrap(), stop["line"]);
        let is_here = |at: &usize| place(*at) == here;
        let coming = due(next).next();
        // gdb may also stop in the middle of a line that has a loop or a block. Then one moment must fit all values.
        let midway = || {
            let between = (next.saturating_sub(1)..coming.unwrap_or(moments.len())).filter(is_here);
            between.min_by_key(|&at| values(&moments[at], stop).wrong.len())
        };
        let whose = stop["where"].as_str().unwrap();
        let is_ours = [item, "not known here"].iter().any(|id| whose.contains(&format!("global id {id}\n")));
        let found = coming.filter(is_here).or_else(midway).or_else(|| due(next).find(is_here));
        let Some(at) = found.filter(|_| is_ours) else {
            tally.stray.push(format!("{here}: {whose:?}"));
            continue;
        };
        tally.missed.extend(due(next).take_while(|&due| due < at).map(place));
        tally.add(values(&moments[at], stop), "");
        next = at + 1;
    }
    tally.missed.extend(due(next).map(place));
    tally
}
