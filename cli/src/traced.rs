//! A trace, as its text, its JSON and its page see it.

use comgr_capture::trace::{Divergence, Event, History, Kind, TraceReport, TraceRequest, Traced, Value};
use kernel_trace::codes;
use kernel_trace::finding::{Facts, Finding, LaunchId, Results, Site, Verdict};

/// A trace, with what it takes to show it.
pub struct Shown<'a> {
    pub kernel: &'a str,
    /// What tells each side from the other.
    pub labels: Vec<String>,
    pub dimensions: usize,
    pub request: &'a TraceRequest,
    pub report: &'a TraceReport,
}

impl Shown<'_> {
    /// With a failure and a divergence as findings too.
    pub fn results(&self) -> Results {
        let TraceReport { failure, divergence, traces, not_checked, work_item, .. } = self.report;
        let failure = failure.iter().map(|why| Finding::new(&codes::LAUNCH_FAILED, why.clone()));
        let divergence = divergence.iter().map(|found| {
            let site = found.file.as_ref().zip(found.line).map(|(file, line)| Site::at(file, line));
            let site = Site { work_item: Some(*work_item), ..site.unwrap_or_default() };
            Finding { site, ..Finding::new(&codes::DIFFERS, Disagreement::new(found, &self.labels)) }
        });
        let launch = launch_id(self.kernel, self.dimensions, &self.labels[0]);
        let whole = failure.chain(divergence).map(|finding| Finding { launch: Some(launch.clone()), ..finding });
        Results {
            launches: 1,
            kernels: vec![self.kernel.into()],
            findings: traces.iter().flat_map(|trace| trace.findings.clone()).chain(whole).collect(),
            not_checked: not_checked.clone(),
        }
    }

    pub fn passed(&self) -> bool {
        self.results().verdict() == Verdict::Passed
    }

    pub fn id(&self, work_item: [u64; 3]) -> String {
        work_item.iter().take(self.dimensions).map(u64::to_string).collect::<Vec<_>>().join(",")
    }
}

/// What led up to each of a finding's two sides.
pub fn histories<'a>(trace: &'a Traced, finding: &Finding) -> [Option<&'a History>; 2] {
    let of = |site: &Site| trace.histories.iter().find(|history| history.code == finding.code && history.site == *site);
    [of(&finding.site), finding.other.as_ref().and_then(of)]
}

pub fn launch_id(kernel: &str, dimensions: usize, device: &str) -> LaunchId {
    LaunchId { kernel: kernel.into(), number: None, dimensions, device: Some(device.into()) }
}

/// The first value in which two sides differ, or an output that is not as expected.
#[derive(Debug, serde::Serialize)]
pub struct Disagreement {
    name: String,
    values: [Option<Value>; 2],
    #[serde(skip)]
    place: Option<(String, usize)>,
    #[serde(skip)]
    labels: Vec<String>,
}

impl Disagreement {
    pub fn new(Divergence { file, line, name, values, .. }: &Divergence, labels: &[String]) -> Self {
        Self { name: name.clone(), values: values.clone(), place: file.clone().zip(*line), labels: labels.into() }
    }
}

impl Facts for Disagreement {
    fn message(&self) -> String {
        let place = self.place.as_ref().map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
        let [first, second] =
            self.values.each_ref().map(|it| it.as_ref().map_or("not reached".into(), Value::to_string));
        let name = &self.name;
        match &self.labels[..] {
            [one, other] => format!("They first disagree{place}: {name} is {first} on {one}, and {second} on {other}"),
            _ => format!("{name} is {first}{place}, and {second} was expected"),
        }
    }
}

/// What an event says beside its line.
pub fn describe(event: &Event) -> String {
    let (name, value) = (&event.name, event.value.as_ref().map(Value::to_string));
    let element = event.element.as_ref().map(|element| format!(" ({element})")).unwrap_or_default();
    match (event.kind, value) {
        (Kind::Fault, _) => format!("{}: {name}", event.code.map_or("", |code| code.name)),
        (Kind::Call, _) => format!("calls {name}"),
        (Kind::Return, Some(value)) => format!("returns {value}"),
        (Kind::Branch, _) if name == "for (;;)" => String::new(),
        (Kind::Branch, Some(value)) => format!("{name} is {value}"),
        (Kind::Load, Some(value)) => format!("reads {name}{element} = {value}"),
        (Kind::Atomic, Some(value)) => format!("{name}{element} was {value}"),
        (_, Some(value)) => format!("{name}{element} = {value}"),
        (_, None) => String::new(),
    }
}

/// What differs, where, and its two values.
pub fn difference(shown: &Shown<'_>, divergence: &Divergence) -> String {
    Disagreement::new(divergence, &shown.labels).message()
}
