//! A server's sessions. rustls accepts early data only with stored ones, and not with sealed tickets.

use std::sync::Arc;

use rustls::server::{ServerSessionMemoryCache, StoresServerSessions};

/// Of each kind, as in rustls's default.
const MOST_SESSIONS: usize = 256;

/// Most of our clients reuse their first ticket, so new sessions must not evict one that was resumed.
#[derive(Debug)]
pub struct Reusable {
    issued: Arc<ServerSessionMemoryCache>,
    resumed: Arc<ServerSessionMemoryCache>,
}

impl Reusable {
    pub fn new() -> Self {
        let cache = || ServerSessionMemoryCache::new(MOST_SESSIONS);
        Self { issued: cache(), resumed: cache() }
    }
}

impl StoresServerSessions for Reusable {
    fn put(&self, key: Vec<u8>, value: Vec<u8>) -> bool {
        self.issued.put(key, value)
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.resumed.get(key).or_else(|| self.issued.get(key))
    }

    /// It copies, since another worker may be asked for the same session between a removal and an insertion.
    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        let keep = |session: &Vec<u8>| _ = self.resumed.put(key.to_vec(), session.clone());
        self.resumed.get(key).or_else(|| self.issued.get(key).inspect(keep))
    }

    fn can_cache(&self) -> bool {
        true
    }
}
