//! The board: a small server on which a lab collects its results.

mod pages;
mod routes;
mod store;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use super::upload::{self, TOKEN_VARIABLE};
use crate::error::{Error, Result};
use store::Store;

/// Collects the results of `filterscope bench --upload`, and compares them in a browser.
#[derive(Parser)]
#[command(name = "filterscope-board", version)]
struct Arguments {
    /// The SQLite database, made if need be
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
    /// The address and port. Beyond loopback, uploads need the token that FILTERSCOPE_BOARD_TOKEN must then hold
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8377", value_parser = address)]
    listen: SocketAddr,
}

/// Runs the board until it is stopped. The exit status is 1 for a failure and 2 for a wrong call.
pub fn main() -> ExitCode {
    let Err(error) = serve(Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if matches!(error.downcast_ref(), Some(Error::Usage(_))) { 2 } else { 1 })
}

fn serve(Arguments { db, listen }: Arguments) -> anyhow::Result<()> {
    let token = upload::token()?;
    require_token(listen, token.is_some())?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener =
            tokio::net::TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
        let router = routes::router(Store::open(&db)?, token);
        println!("listening on http://{}", listener.local_addr()?);
        Ok(axum::serve(listener, router).await?)
    })
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("expected an address and a port, as in 127.0.0.1:8377")
}

fn require_token(listen: SocketAddr, has_token: bool) -> Result<()> {
    if has_token || listen.ip().is_loopback() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "other machines can reach {listen}; set {TOKEN_VARIABLE} to a secret that uploads must give"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_a_token() {
        let allowed = |text: &str, has_token| require_token(text.parse().unwrap(), has_token).is_ok();
        assert!(allowed("127.0.0.1:80", false) && allowed("[::1]:80", false) && allowed("0.0.0.0:80", true));
        assert!(!allowed("0.0.0.0:80", false) && !allowed("[::]:80", false) && !allowed("192.0.2.1:80", false));
        assert!(Arguments::parse_from(["filterscope-board", "--db", "x"]).listen.ip().is_loopback());
    }
}
