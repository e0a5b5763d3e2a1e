//! `weir record`.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use weir_report::wording::counted;
use weir_sdk::{Console, Exit, Result, say};

use crate::client::Address;
use crate::proxy::{self, Recording};

const EXAMPLES: &str = "Examples:
  weir record --url http://127.0.0.1:8000 -o suite.har &
  BASE_URL=http://127.0.0.1:9348 pytest; kill $!";

/// Pass requests on to a service, and record them for `weir reproduce`
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The service
    #[arg(long, value_name = "URL")]
    url: Address,
    /// The HAR file to write
    #[arg(short, long, value_name = "FILE", default_value = "recording.har")]
    output: PathBuf,
    /// The loopback address to point the tests at; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9348")]
    listen: SocketAddr,
}

pub fn run(args: Args, _: &dyn Console) -> Result<Exit> {
    let Args { url, output, listen } = args;
    if !listen.ip().is_loopback() {
        return Err(
            format!("--listen {listen} would open the service to other machines; give a loopback address").into()
        );
    }
    let listener = TcpListener::bind(listen).map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let own = format!("http://{}", listener.local_addr()?);
    if [own.clone(), own.replace("127.0.0.1", "localhost")].contains(&url.origin) {
        return Err("--url is the address that weir listens on; give the service's".into());
    }
    let recording =
        Recording::create(&output).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    let greeting = format!("recording requests for {} until Ctrl-C, listening on {own}", url.origin);
    let requests = proxy::serve(listener, url, recording, || say(&greeting))?;
    say(&format!("recorded {} in {}", counted(requests, "request"), output.display()));
    Ok(Exit::Fine)
}
