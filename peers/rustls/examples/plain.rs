//! The least that a rustls server takes, for `make bench`. The arguments are its address, chain and key.

use std::io::{copy, sink};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, Stream};

fn main() -> anyhow::Result<()> {
    let given: Vec<_> = std::env::args().collect();
    let chain = CertificateDer::pem_file_iter(&given[2])?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(&given[3])?;
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.send_tls13_tickets = 0;
    let config = Arc::new(config);
    for socket in TcpListener::bind(&given[1])?.incoming() {
        let mut connection = ServerConnection::new(config.clone())?;
        copy(&mut Stream::new(&mut connection, &mut socket?), &mut sink()).ok();
    }
    Ok(())
}
