//! One thread of the server: each of its connections goes on when its socket is ready, or its time is up.

use std::collections::BTreeMap;
use std::io::{self, PipeReader};
use std::task::Poll;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use crate::conversation::Conversation;
use crate::server::Server;

/// Connections have the keys that count up from 0.
const LISTENER: u64 = u64::MAX;
const STOP: u64 = u64::MAX - 1;
/// For the connections that are open at a stop.
const GRACE: Duration = Duration::from_secs(1);
/// The longest wait without a free file. Another worker may free one.
const PAUSE: Duration = Duration::from_millis(10);

pub struct Worker<'a> {
    server: &'a Server<'a>,
    /// It ends when the server is to stop.
    stop: &'a PipeReader,
    epoll: Epoll,
    /// In the order of their arrival, and so of their deadlines.
    open: BTreeMap<u64, (Instant, Box<Conversation<'a>>)>,
    accepted: u64,
    is_paused: bool,
}

impl<'a> Worker<'a> {
    pub fn new(server: &'a Server, stop: &'a PipeReader) -> nix::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::empty())?;
        epoll.add(stop, EpollEvent::new(EpollFlags::EPOLLIN, STOP))?;
        let mut worker = Self { server, stop, epoll, open: BTreeMap::new(), accepted: 0, is_paused: true };
        worker.listen().map(|()| worker)
    }

    pub fn run(mut self) -> nix::Result<()> {
        let (mut events, mut is_stopped) = ([EpollEvent::empty(); 256], false);
        while !(is_stopped && self.open.is_empty()) {
            let count = match self.epoll.wait(&mut events, self.patience()) {
                Err(Errno::EINTR) => continue,
                count => count?,
            };
            let keys = events[..count].iter().map(EpollEvent::data);
            // Open connections come before a new one, so a server that is too slow fills its backlog.
            keys.clone().for_each(|key| self.advance(key));
            if keys.clone().any(|key| key == STOP) {
                is_stopped = true;
                self.wind_down()?;
            } else if self.is_paused && !is_stopped {
                self.listen()?;
            } else if keys.clone().any(|key| key == LISTENER) {
                self.accept()?;
            }
            while let Some(first) = self.open.first_entry().filter(|first| first.get().0 <= Instant::now()) {
                first.remove().1.end(Err(io::ErrorKind::TimedOut.into()));
            }
        }
        Ok(())
    }

    fn patience(&self) -> EpollTimeout {
        let first = self.open.values().next().map(|(due, _)| due.saturating_duration_since(Instant::now()));
        let Some(left) = first.into_iter().chain(self.is_paused.then_some(PAUSE)).min() else {
            return EpollTimeout::NONE;
        };
        (left + Duration::from_millis(1)).try_into().unwrap_or(EpollTimeout::MAX)
    }

    /// Of several workers that wait at one listener, a connection wakes only one.
    fn listen(&mut self) -> nix::Result<()> {
        self.is_paused = false;
        let event = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLEXCLUSIVE, LISTENER);
        self.epoll.add(&self.server.listener, event)
    }

    fn pause(&mut self) {
        self.is_paused = true;
        self.epoll.delete(&self.server.listener).ok();
    }

    fn wind_down(&mut self) -> nix::Result<()> {
        self.pause();
        let end = Instant::now() + GRACE;
        self.open.values_mut().for_each(|(deadline, _)| *deadline = end.min(*deadline));
        self.epoll.delete(self.stop)
    }

    /// Without a free file, the connection waits in the listen backlog.
    fn accept(&mut self) -> nix::Result<()> {
        match self.server.listener.accept().and_then(|(socket, _)| Conversation::new(self.server, socket)) {
            Ok(conversation) => {
                let (key, deadline) = (self.accepted, Instant::now() + self.server.options.timeout());
                let changes = EpollFlags::EPOLLIN | EpollFlags::EPOLLOUT | EpollFlags::EPOLLET;
                // It is writable, so the next wait returns it at once.
                self.epoll.add(conversation.socket(), EpollEvent::new(changes, key))?;
                self.open.insert(key, (deadline, Box::new(conversation)));
                self.accepted += 1;
            }
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => self.pause(),
            Err(_) => {} // Another worker was quicker, or the client has gone.
        }
        Ok(())
    }

    fn advance(&mut self, key: u64) {
        if let Some(Poll::Ready(result)) = self.open.get_mut(&key).map(|(_, open)| open.advance())
            && let Some((_, conversation)) = self.open.remove(&key)
        {
            conversation.end(result);
        }
    }
}
