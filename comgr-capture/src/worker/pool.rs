//! Several workers that share jobs.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex};
use std::thread;

use super::client::{WaitLimit, Worker};
use crate::error::Result;
use crate::job::Environment;

/// How many workers are worth having for `jobs`: as many as were asked for, or else one for each core.
pub(crate) fn size(asked: Option<NonZeroUsize>, jobs: usize) -> usize {
    asked.or(thread::available_parallelism().ok()).map_or(1, usize::from).min(jobs)
}

/// Does each job on the next worker that is free. The first error stops the jobs that have not begun.
pub(crate) fn share<'a, J: Send, T: Send>(
    workers: impl IntoIterator<Item = &'a mut Worker>,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(&mut Worker, J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let queue = Mutex::new(Some(jobs));
    let lock = || queue.lock().expect("no holder panics");
    let next = || lock().as_mut()?.next();
    let drain = |worker: &mut Worker| {
        let done: Result<Vec<_>> = std::iter::from_fn(next).map(|job| work(worker, job)).collect();
        done.inspect_err(|_| *lock() = None)
    };
    thread::scope(|scope| {
        let mut workers = workers.into_iter();
        let first = workers.next();
        let others: Vec<_> = workers.map(|worker| scope.spawn(|| drain(worker))).collect();
        let parts =
            first.map(drain).into_iter().chain(others.into_iter().map(|thread| thread.join().expect("no job panics")));
        Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

/// Workers for jobs that come one by one, from any thread.
pub(crate) struct Pool {
    /// The idle workers, and how many more may be made.
    spare: Mutex<(Vec<Worker>, usize)>,
    returned: Condvar,
}

/// A worker that goes back to its pool on drop.
pub(crate) struct PooledWorker<'a>(&'a Pool, Option<Worker>);

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { spare: Mutex::new((Vec::new(), size)), returned: Condvar::new() }
    }

    /// Waits for a worker. One that already has `environment` is preferred, as it need not start again.
    pub fn take(&self, environment: &Environment, wait_limit: &WaitLimit) -> Result<PooledWorker<'_>> {
        let spare = self.spare.lock().expect("no holder panics");
        let waited = self.returned.wait_while(spare, |(idle, more)| idle.is_empty() && *more == 0);
        let (idle, more) = &mut *waited.expect("no holder panics");
        let fitting = idle.iter().position(|worker| worker.environment().inherited == environment.inherited);
        let mut worker = match fitting.or((*more == 0).then_some(0)) {
            Some(index) => idle.swap_remove(index),
            None => Worker::new(environment, wait_limit).inspect(|_| *more -= 1)?,
        };
        worker.wait_limit = wait_limit.clone();
        Ok(PooledWorker(self, Some(worker)))
    }
}

impl Drop for PooledWorker<'_> {
    fn drop(&mut self) {
        self.delegate = None;
        self.0.spare.lock().expect("no holder panics").0.extend(self.1.take());
        self.0.returned.notify_one();
    }
}

impl Deref for PooledWorker<'_> {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        self.1.as_ref().expect("only `drop` takes it")
    }
}

impl DerefMut for PooledWorker<'_> {
    fn deref_mut(&mut self) -> &mut Worker {
        self.1.as_mut().expect("only `drop` takes it")
    }
}
