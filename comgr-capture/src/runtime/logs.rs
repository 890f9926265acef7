//! Build logs, for people.

use crate::capture::manifest::Build;
use crate::device::Device;

impl Device {
    /// A build log without the runtime's progress messages, and with advice where the installation is at fault.
    pub(crate) fn tidy_log(&self, log: &str) -> String {
        let logs = &self.facts().logs;
        let is_chatter = |line: &&str| {
            logs.progress.iter().any(|start| line.starts_with(start))
                || logs.noise.iter().any(|part| line.contains(part))
        };
        let mut lines: Vec<_> = log.trim_end().lines().filter(|line| !is_chatter(line)).collect();
        // A count of warnings says nothing once the warnings have gone.
        if !lines.iter().any(|line| line.contains("warning:")) {
            lines.retain(|line| !line.ends_with(" warning generated.") && !line.ends_with(" warnings generated."));
        }
        lines.extend(self.facts().installation_fault(log).map(|fault| fault.advice));
        // conda pads the paths inside a relocated compiler with NULs.
        lines.join("\n").replace('\0', "").trim().to_owned()
    }
}

impl Build {
    /// The log without the runtime's progress messages, and with a cure where the installation is at fault.
    pub fn diagnostics(&self) -> String {
        self.device.tidy_log(&self.log)
    }

    /// The shell command that mends the installation, if the log blames that.
    pub fn cure(&self) -> Option<&'static str> {
        self.device.facts().installation_fault(&self.log).map(|fault| fault.cure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_warnings_goes_with_the_last_of_them() {
        let amd = Device { runtime: "amd".into(), ..Device::default() };
        let noise = "warning: argument unused during compilation: '-g'\n1 warning generated.\n";
        assert_eq!(amd.tidy_log(&noise.repeat(2)), "");
        let real = "k.cl:1:2: warning: unused\n1 warning generated.";
        assert_eq!(amd.tidy_log(real), real);
    }
}
