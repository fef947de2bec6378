//! The board: a small server on which a lab collects its results.

mod pages;
mod routes;
mod store;

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Context;

use super::upload::{self, TOKEN_VARIABLE};
use crate::error::{Error, Result};
use store::Store;

/// Runs the board until it is stopped.
pub fn serve(db: &Path, listen: SocketAddr) -> anyhow::Result<()> {
    let token = upload::token()?;
    require_token(listen, token.is_some())?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener =
            tokio::net::TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
        let router = routes::router(Store::open(db)?, token);
        println!("listening on http://{}", listener.local_addr()?);
        Ok(axum::serve(listener, router).await?)
    })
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
    }
}
