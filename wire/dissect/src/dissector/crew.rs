//! Measures ended connections on the other cores. Results keep their order, however many threads there are.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::connection::{Connection, Ends};
use crate::handshake::{Detail, Handshake};
use crate::quic;

/// A batch is worth waking a thread for, and still in the cache when that gets to it.
const BATCH_BYTES: usize = 256 << 10;
/// All batches that are under way stay below this, or else there is only one.
const MOST_BYTES: usize = 8 << 20;

/// A connection that has ended, and then its row.
pub struct Ended {
    pub connection: Followed,
    /// For want of room.
    pub early: bool,
    pub row: Option<Handshake>,
}

pub enum Followed {
    Tcp(Ends, Box<Connection>),
    Quic(Box<quic::Connection>),
}

type Job = (Vec<Ended>, SyncSender<Vec<Ended>>);

#[derive(Default)]
pub struct Crew {
    detail: Detail,
    /// None without threads.
    jobs: Option<SyncSender<Job>>,
    batch: Vec<Ended>,
    batch_bytes: usize,
    /// Oldest first, each with its bytes.
    under_way: VecDeque<(Receiver<Vec<Ended>>, usize)>,
}

impl Crew {
    pub fn new(detail: Detail, threads: usize) -> Self {
        let (jobs, queue) = mpsc::sync_channel::<Job>(8 * threads);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let queue = Arc::clone(&queue);
            let next = move || queue.lock().ok()?.recv().ok();
            // Where no thread can be had, the caller does the work.
            let work = move || std::iter::from_fn(next).for_each(|job| measure(job, detail));
            thread::Builder::new().spawn(work).ok();
        }
        Self { detail, jobs: (threads > 0).then_some(jobs), ..Self::default() }
    }

    /// Takes a connection of so many bytes. True if it is time to ask for the `next` results.
    pub fn add(&mut self, ended: Ended, bytes: usize) -> bool {
        self.batch.push(ended);
        self.batch_bytes += bytes;
        let is_full = self.batch_bytes >= BATCH_BYTES;
        if is_full {
            self.hand_over();
        }
        is_full
    }

    /// The oldest batch, if it is measured. With `wait`, None means that all have been returned.
    pub fn next(&mut self, wait: bool) -> Option<Vec<Ended>> {
        if wait && !self.batch.is_empty() {
            self.hand_over();
        }
        let bytes: usize = self.under_way.iter().map(|(_, bytes)| bytes).sum();
        let (oldest, _) = self.under_way.front()?;
        let batch = if wait || bytes > MOST_BYTES {
            oldest.recv().expect("a measuring thread has panicked")
        } else {
            oldest.try_recv().ok()?
        };
        self.under_way.pop_front();
        Some(batch)
    }

    fn hand_over(&mut self) {
        let (done, result) = mpsc::sync_channel(1);
        self.under_way.push_back((result, std::mem::take(&mut self.batch_bytes)));
        let room = Vec::with_capacity(self.batch.len());
        let job = (std::mem::replace(&mut self.batch, room), done);
        let refused = match &self.jobs {
            Some(jobs) => jobs.try_send(job),
            None => Err(TrySendError::Full(job)),
        };
        if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) = refused {
            measure(job, self.detail);
        }
    }
}

fn measure((mut batch, done): Job, detail: Detail) {
    for Ended { connection, early, row } in &mut batch {
        *row = match connection {
            Followed::Tcp(ends, connection) => {
                // A capture of several interfaces or queues is not quite in order.
                connection.packets.sort_by_key(|packet| packet.time);
                Handshake::measure(ends, connection, *early, detail)
            }
            Followed::Quic(connection) => connection.measure(*early, detail),
        };
    }
    // The connections go back too: memory is freed fastest by the thread that took it.
    done.send(batch).ok();
}
