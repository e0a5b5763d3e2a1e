//! A reverse proxy on loopback, which serves a daemon under a path prefix.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

/// Serves the daemon at `url` under `prefix` until the tests end, and gives its URL with no closing slash.
///
/// As nginx does by default, it takes the prefix off and names the daemon in `Host`. Requests may have no body.
pub fn serve(url: &str, prefix: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let own = format!("http://{}{prefix}", listener.local_addr().expect("an address"));
    let daemon = url.trim_start_matches("http://").to_owned();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let daemon = daemon.clone();
            // A browser that gives up on a request is no fault.
            std::thread::spawn(move || drop(forward(&client, &daemon, prefix)));
        }
    });
    own
}

fn forward(mut client: &TcpStream, daemon: &str, prefix: &str) -> io::Result<()> {
    let mut lines = BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let Some((method, rest)) = first.split_once(&format!(" {prefix}")) else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    };
    let is_kept = |line: &String| !["host:", "connection:"].iter().any(|name| line.to_lowercase().starts_with(name));
    let headers: String = lines.filter(is_kept).map(|line| line + "\r\n").collect();
    let rest = rest.trim_start_matches('/');
    let mut server = TcpStream::connect(daemon)?;
    server.write_all(format!("{method} /{rest}\r\nhost: {daemon}\r\nconnection: close\r\n{headers}\r\n").as_bytes())?;
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Both)
}
