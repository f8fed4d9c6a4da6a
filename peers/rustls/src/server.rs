//! The server: it answers until its input closes.

use std::io::{self, BufRead, ErrorKind, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use pqtap_protocol::{Cpu, Log, Row, await_stop, emit};
use rustls::crypto::aws_lc_rs::Ticketer;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{ServerConfig, ServerConnection, Stream};

use crate::wire::Wire;
use crate::{Options, http, ready, tls};

const GRACE: Duration = Duration::from_secs(1);

struct Server<'a> {
    options: &'a Options,
    config: Arc<ServerConfig>,
    response: Vec<u8>,
    log: Log,
    open: AtomicUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let server = Server {
        options,
        config: Arc::new(configure(options)?),
        response: http::response(options.page_bytes),
        log: Log::open(&options.run, Cpu::own)?,
        open: AtomicUsize::new(0),
    };
    let address = options.address;
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen at {address}"))?;
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    thread::scope(|scope| {
        // Each of the client's lanes can have a dead connection here beside its live one.
        for _ in 0..2 * options.run.overlap {
            scope.spawn(|| server.serve(&listener));
        }
        server.log.start();
        let told = listener.local_addr().and_then(|bound| emit(&ready(bound.port())));
        await_stop();
        let end = Instant::now() + GRACE;
        while server.open.load(SeqCst) > 0 && Instant::now() < end {
            thread::sleep(Duration::from_millis(1));
        }
        let failure = told.map_err(Into::into).and_then(|()| server.log.finish()).err();
        // The lanes never return.
        process::exit(failure.inspect(|error| eprintln!("pqtap-rustls: {error:#}")).is_some().into())
    })
}

impl Server<'_> {
    fn serve(&self, listener: &TcpListener) {
        for socket in listener.incoming().flatten() {
            self.open.fetch_add(1, SeqCst);
            self.log.record(|row| {
                let mut wire = Wire::new(socket, Instant::now() + self.options.timeout(), false);
                let result = self.converse(&mut wire, row);
                // An alert must arrive, but a dead connection must not go on loading the link.
                wire.abandoned = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
                wire.close(row);
                Ok(result?)
            });
            self.open.fetch_sub(1, SeqCst);
        }
    }

    fn converse(&self, wire: &mut Wire, row: &mut Row) -> io::Result<()> {
        let mut connection = ServerConnection::new(self.config.clone()).map_err(io::Error::other)?;
        let shaken = connection.complete_io(wire);
        tls::note_handshake(&connection, row);
        shaken?;
        let mut stream = Stream::new(&mut connection, wire);
        let is_asked = self.options.page_bytes > 0
            || (self.options.foreign && stream.fill_buf().is_ok_and(|request| !request.is_empty()));
        if is_asked {
            http::read_head(&mut stream)?;
            stream.write_all(&self.response)?;
        }
        // close_notify tells the client that its Finished was accepted.
        stream.conn.send_close_notify();
        stream.flush().ok();
        if is_asked {
            // The page may still be on its way, and its retransmissions count.
            wire.socket.shutdown(Shutdown::Write).ok();
            wire.await_close();
        }
        Ok(())
    }
}

pub fn configure(options: &Options) -> Result<ServerConfig> {
    let provider = tls::provider(options)?;
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?;
    let builder = if options.ca.is_some() {
        let verifier = WebPkiClientVerifier::builder_with_provider(tls::roots(options)?, provider).build()?;
        builder.with_client_cert_verifier(tls::Verifier::new(verifier, options)?)
    } else {
        builder.with_no_client_auth()
    };
    let (chain, key) = tls::identity(options)?;
    let mut config = builder.with_single_cert(chain, key).context("cannot use the chain and its key")?;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = options.run.resume.into();
    if options.run.resume {
        config.ticketer = Ticketer::new()?;
    }
    if options.browser {
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
    }
    (config.cert_compressors, config.cert_decompressors) = tls::compression(options)?;
    Ok(config)
}
