//! The Rust names that the READMEs and the front pages of the libraries showed in release 0.1.0, used as they were
//! shown there. This stops compiling if one of them breaks. Every other name is free to change.
#![allow(dead_code, unused_imports, reason = "it is only compiled")]

mod comgr_capture {
    use std::path::{Path, PathBuf};
    use std::process::ExitCode;

    use comgr_capture::{Builder, Capture, Device, Executable, Launch, Patience, Plan, Replayer, Run, Stage, Status};

    fn build(file: PathBuf, dir: &Path) -> Result<ExitCode, Box<dyn std::error::Error>> {
        if let Some(status) = comgr_capture::serve_if_worker() {
            return Ok(status);
        }
        let mut builder = Builder::start(false, &Patience::default())?;
        let mut plan = Plan::default();
        plan.files.push(file);
        plan.devices.push(Device::preferred(builder.devices(), |_| true)?.clone());
        let capture: Capture = builder.prepare(&plan, &dir.join("out"), |_| {})?;

        let build = &capture.builds()[0];
        assert_eq!((build.status, &build.kernels[..]), (Status::Built, &["one".to_owned()][..]));
        assert!(build.stages.iter().any(|file| file.stage == Stage::Object && file.path.is_some()));
        Ok(ExitCode::SUCCESS)
    }
}

mod dwarf_check {
    use dwarf_check::{Finding, Level, Options, Report, Rule, Sources, check};

    fn levels(bytes: Vec<u8>) -> Vec<String> {
        let report: Report = check("kernels.hsaco", &bytes, &Options::default().require(Level::Variables));
        assert!(report.passed());
        assert_eq!(report.objects[0].kernels[0].level, Level::Lines);
        let kernels = report.objects.iter().flat_map(|object| &object.kernels);
        kernels.map(|kernel| format!("{}: {:?}", kernel.name, kernel.level)).collect()
    }

    fn explain(finding: &Finding) -> Option<&'static Rule> {
        Rule::find(finding.code)
    }

    fn read_through<'a>(sources: &'a dyn Sources) -> Options<'a> {
        Options::default().sources(sources)
    }
}
