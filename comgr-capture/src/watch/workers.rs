//! What is kept running for the program's launches, one for each set of surroundings and device.

use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::job::{Environment, Job};

/// The one that was started first makes room.
const MAX_STARTED: usize = 4;

/// With the surroundings and the id of the device that it is for.
type Started<T> = (Environment, String, Arc<Mutex<T>>);

pub(super) struct Workers<T>(Mutex<Vec<Started<T>>>);

impl<T> Default for Workers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Workers<T> {
    pub fn of(
        &self,
        Job { environment, device, .. }: &Job,
        start: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<Mutex<T>>> {
        let mut all = self.0.lock().expect("no holder panics");
        if let Some((.., started)) = all.iter().find(|it| it.0 == *environment && it.1 == device.id) {
            return Ok(started.clone());
        }
        let started = Arc::new(Mutex::new(start()?));
        if all.len() == MAX_STARTED {
            all.remove(0);
        }
        all.push((environment.clone(), device.id.clone(), started.clone()));
        Ok(started)
    }

    pub fn stop(&self) {
        self.0.lock().expect("no holder panics").clear();
    }
}
