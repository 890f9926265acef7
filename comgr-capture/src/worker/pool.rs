//! Several workers that share a list of jobs.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

use super::client::Worker;
use crate::data::error::Result;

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
