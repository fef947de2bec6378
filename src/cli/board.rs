//! `filterscope-board`, the second binary.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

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
    let Arguments { db, listen } = Arguments::parse();
    super::exit_status(crate::bench::board::serve(&db, listen))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("expected an address and a port, as in 127.0.0.1:8377")
}

#[test]
fn it_listens_on_loopback_by_default() {
    assert!(Arguments::parse_from(["filterscope-board", "--db", "x"]).listen.ip().is_loopback());
}
