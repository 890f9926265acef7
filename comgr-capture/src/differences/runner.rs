//! One way to run launches: a device, and options that go after the program's own.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use crate::build::cache::Entry;
use crate::device::Device;
use crate::error::Result;
use crate::execute::executable::Executable;
use crate::job::Environment;
use crate::job::recipe::Text;
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::launch::variation::Variation;
use crate::replay::compare::Tolerance;
use crate::replay::{Replay, Replayer};
use crate::types::signature::Signature;
use crate::worker::client::WaitLimit;

/// The second way to run a launch, and how near its outputs must be to the first's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Against {
    /// Without one, it is the launch's own.
    pub device: Option<Device>,
    /// Those that go after the launch's own. Without these and a device, it is built without optimisation.
    pub options: Option<String>,
    /// Without one, it is what rounding can account for.
    pub tolerance: Option<Tolerance>,
}

impl Against {
    /// The options that are added.
    pub fn added_options(&self) -> &str {
        self.options.as_deref().unwrap_or(if self.device.is_some() { "" } else { "-cl-opt-disable" })
    }

    /// Whether it would run a launch just as `device` does.
    pub(crate) fn changes_nothing(&self, launch: &Launch, device: &Device) -> bool {
        let has_all =
            |own: &str| self.added_options().split_whitespace().all(|it| own.split_whitespace().any(|own| own == it));
        self.device.as_ref().is_none_or(|other| other.id == device.id && other.is_like(device))
            && launch.description.program.units.iter().all(|unit| has_all(&unit.options))
    }
}

/// As the end of a clause: `on pocl`, or `with -cl-opt-disable`.
impl fmt::Display for Against {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.device {
            Some(device) => write!(f, "on {}", device.id),
            None => write!(f, "with {}", self.added_options()),
        }
    }
}

/// Its worker starts at its first launch, and builds each program once.
pub(crate) struct Runner {
    environment: Environment,
    device: Device,
    options: String,
    wait_limit: WaitLimit,
    /// For one run of a kernel.
    time_limit: Duration,
    replayer: Option<Replayer>,
    built: HashMap<String, Result<Executable, LaunchFailure>>,
}

impl Runner {
    /// A runtime that has a cache of its own keeps that in `cache`.
    pub fn new(
        environment: &Environment,
        device: &Device,
        cache: Option<&Entry>,
        limits: (&WaitLimit, Duration),
    ) -> Self {
        let mut environment = Environment { keeps_stages: false, ..environment.clone() };
        environment.added.extend(cache.map(|entry| entry.variables(device)).unwrap_or_default());
        let (device, wait_limit, time_limit) = (device.clone(), limits.0.clone(), limits.1);
        Self {
            environment,
            device,
            options: String::new(),
            wait_limit,
            time_limit,
            replayer: None,
            built: HashMap::new(),
        }
    }

    /// The other side. What a program sets up for its own device may hide another, so that gets our environment.
    pub fn against(&self, against: &Against, cache: Option<&Entry>) -> Self {
        let (ours, limits) = (Environment::default(), (&self.wait_limit, self.time_limit));
        let (environment, device) = against.device.as_ref().map_or((&self.environment, &self.device), |it| (&ours, it));
        Self { options: against.added_options().into(), ..Self::new(environment, device, cache, limits) }
    }

    /// Launches with one `program` name have one program.
    pub fn run(&mut self, program: &str, launch: &Launch) -> Result<Replay> {
        self.build(program, launch)?;
        let (replayer, built) = (self.replayer.as_mut().expect("it has built"), &self.built[program]);
        let executable = match built {
            Ok(executable) => executable,
            Err(failure) => return Ok(Replay { failure: Some(failure.clone()), ..Replay::default() }),
        };
        replayer.builder.worker.wait_limit.timeout = self.time_limit;
        let replay = replayer.launch(executable, launch);
        replayer.builder.worker.wait_limit.timeout = self.wait_limit.timeout;
        replay
    }

    /// That of a launch's kernel, if its program builds.
    pub fn signature(&mut self, program: &str, launch: &Launch) -> Result<Option<Signature>> {
        self.build(program, launch)?;
        let Ok(executable) = &self.built[program] else { return Ok(None) };
        Ok(executable.signature(launch.kernel())?.cloned())
    }

    fn build(&mut self, program: &str, launch: &Launch) -> Result<()> {
        let replayer = match &mut self.replayer {
            Some(replayer) => replayer,
            empty => empty.insert(Replayer::start_in(&self.environment, &self.wait_limit)?),
        };
        if !self.built.contains_key(program) {
            let varied = launch.varied(&Variation { options: self.options.clone(), ..Variation::default() })?;
            self.built.insert(program.into(), replayer.build(&varied, &self.device, Text::Copies)?);
        }
        Ok(())
    }

    /// For after a kernel that may have damaged the worker.
    pub fn restart(&mut self) {
        self.replayer.iter_mut().for_each(Replayer::restart);
    }
}
