//! What came of a replay. It serialises to the command's JSON.

use std::path::Path;

use comgr_capture::{Comparison, Difference, LaunchFailure};
use kernel_trace::codes;
use kernel_trace::finding::{self, Facts, Finding, LaunchId, NotChecked};
use serde::{Serialize, Serializer};
use serde_json::json;

#[derive(Serialize)]
pub struct Results<'a> {
    pub format: u32,
    pub passed: bool,
    pub kernel: &'a str,
    pub device: &'a str,
    /// The launch file, to give to `debug`.
    pub launch: &'a Path,
    /// What `debug` needs beside it.
    #[serde(skip)]
    pub flags: String,
    /// The kernel's time, by the device's own profiling.
    pub seconds: Option<f64>,
    pub ulps: u64,
    pub rtol: f64,
    pub atol: f64,
    pub notes: Vec<String>,
    pub failure: Option<LaunchFailure>,
    pub printed: String,
    pub outputs: Vec<Compared>,
    /// `None` unless the sanitiser found something, or ran to the end.
    #[serde(serialize_with = "with_kind_and_location")]
    pub findings: Option<Vec<Finding>>,
    pub not_checked: Vec<NotChecked>,
}

#[derive(Serialize)]
pub struct Compared {
    pub name: String,
    #[serde(rename = "type")]
    pub element: String,
    pub elements: usize,
    pub head: Vec<String>,
    /// `None` where there is nothing to compare with.
    pub comparison: Option<Comparison>,
    pub reference: Option<Reference>,
}

/// What an output is compared with.
#[derive(Clone, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    Recorded,
    Expected,
    Device(String),
}

/// Here a finding also has its code as `kind`, and each site's file and line as `location`.
fn with_kind_and_location<S: Serializer>(findings: &Option<Vec<Finding>>, output: S) -> Result<S::Ok, S::Error> {
    let keys = |finding: &Finding| {
        let mut keys = json!(finding);
        (keys["kind"], keys["location"]) = (json!(finding.code), json!(finding.site.location));
        finding.other.iter().for_each(|other| keys["other"]["location"] = json!(other.location));
        keys
    };
    findings.as_ref().map(|findings| findings.iter().map(keys).collect::<Vec<_>>()).serialize(output)
}

impl Compared {
    /// What to call the reference's value, and the value that it has on `device`.
    pub fn sides<'a>(&'a self, device: &'a str) -> [&'a str; 2] {
        match &self.reference {
            Some(Reference::Device(first)) => [first, device],
            Some(Reference::Expected) => ["expected", "now"],
            _ => ["recorded", "now"],
        }
    }
}

impl Results<'_> {
    /// With a failure and each output that differs as findings too.
    pub fn checked(&self, launch: &LaunchId) -> finding::Results {
        let failure = self.failure.iter().map(|why| Finding::new(&codes::LAUNCH_FAILED, why.clone()));
        let differences = self.outputs.iter().filter_map(|output| differs(output, self.device));
        let whole = failure.chain(differences).map(|finding| Finding { launch: Some(launch.clone()), ..finding });
        finding::Results {
            launches: 1,
            kernels: vec![self.kernel.into()],
            findings: self.findings.iter().flatten().cloned().chain(whole).collect(),
            not_checked: self.not_checked.clone(),
        }
    }
}

/// An output that differs from its reference, with the element that differs most.
#[derive(Debug, Serialize)]
struct Differs {
    element: String,
    /// In the reference, and now.
    values: [String; 2],
    differing: usize,
    elements: usize,
    #[serde(skip)]
    sides: [String; 2],
}

fn differs(output: &Compared, device: &str) -> Option<Finding> {
    let comparison = output.comparison.as_ref()?;
    let worst @ Difference { recorded, replayed, .. } = comparison.worst.first()?;
    let facts = Differs {
        element: output.name.clone() + &worst.path(),
        values: [recorded.clone(), replayed.clone()],
        differing: comparison.differing,
        elements: output.elements,
        sides: output.sides(device).map(Into::into),
    };
    Some(Finding::new(&codes::DIFFERS, facts))
}

impl Facts for Differs {
    fn message(&self) -> String {
        let Self { element, values: [reference, value], differing, elements, sides: [then, now] } = self;
        format!("{differing} of {elements} differ, most of all {element}: {then} {reference}, {now} {value}")
    }
}
