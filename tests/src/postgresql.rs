//! A real PostgreSQL server on loopback, and PgBouncer before it.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use postgres::{Client, NoTls};

use crate::leash::{Leash, free_ports, works};
use crate::{NOBODY, Outcome, eventually};

/// The password of the user `weir`.
pub const PASSWORD: &str = "staple-gun-sunrise";
/// Debian keeps it off a user's path.
const PGBOUNCER: [&str; 2] = ["pgbouncer", "/usr/sbin/pgbouncer"];

/// A server of the test's own. Dropping it removes it.
pub struct Postgres {
    /// A connection string with no password.
    pub server: String,
    /// Its self-signed certificate.
    pub certificate: PathBuf,
    /// The server's, and then the pooler's.
    leashes: Vec<Leash>,
}

impl Postgres {
    /// Starts one. Where PostgreSQL is not installed the calling test is skipped.
    #[track_caller]
    pub fn start() -> Option<Self> {
        let Some(programs) = programs() else {
            crate::skip("PostgreSQL");
            return None;
        };
        let folder = tempfile::Builder::new().prefix("weir-postgres-").tempdir().expect("a temporary folder").keep();
        fs::write(folder.join("password"), PASSWORD).expect("a file");
        let (mut init, mut sign) = (Command::new(programs.join("initdb")), Command::new("openssl"));
        let mut serve = Leash::command("INT", &folder);
        // PostgreSQL refuses to run as root.
        if rustix::process::geteuid().is_root() {
            chown(&folder, Some(NOBODY), None).expect("root may");
            for command in [&mut init, &mut sign, &mut serve] {
                command.uid(NOBODY);
            }
        }
        init.current_dir(&folder).args(["--no-sync", "--no-locale", "-E", "UTF8", "-U", "weir", "-A", "scram-sha-256"]);
        Outcome::of(init.args(["--pwfile", "password", "data"])).exits(0);
        sign.current_dir(folder.join("data")).args(["req", "-x509", "-nodes", "-subj", "/CN=test"]);
        sign.args(["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "server.key", "-out", "server.crt"]);
        Outcome::of(&mut sign).exits(0);

        let [port] = free_ports();
        serve.arg(programs.join("postgres")).args([
            "-D",
            "data",
            "-F",
            "-l",
            "-k",
            "",
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
        ]);
        let leashes = vec![Leash::start(&mut serve, port)];
        Some(Self { server: server_at(port), certificate: folder.join("data/server.crt"), leashes })
    }

    /// The same server behind PgBouncer, where all clients take turns at one connection, a transaction at a time.
    #[track_caller]
    pub fn pooled(mut self) -> Option<Self> {
        let Some(program) = PGBOUNCER.into_iter().find(|program| works(program, &["--version"])) else {
            crate::skip("PgBouncer");
            return None;
        };
        self.connect();
        let folder = tempfile::Builder::new().prefix("weir-pgbouncer-").tempdir().expect("a temporary folder").keep();
        let [port] = free_ports();
        let settings = format!(
            "[databases]\npostgres = {} password={PASSWORD}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
            self.server
        );
        fs::write(folder.join("pgbouncer.ini"), settings).expect("a file");
        let mut serve = Leash::command("KILL", &folder);
        if rustix::process::geteuid().is_root() {
            chown(&folder, Some(NOBODY), None).expect("root may");
            serve.uid(NOBODY);
        }
        self.leashes.push(Leash::start(serve.args([program, "pgbouncer.ini"]), port));
        Some(Self { server: server_at(port), ..self })
    }

    /// A new connection.
    pub fn connect(&self) -> Client {
        eventually("PostgreSQL to be ready", || {
            Client::connect(&format!("{} password={PASSWORD}", self.server), NoTls).ok()
        })
    }
}

fn server_at(port: u16) -> String {
    format!("host=127.0.0.1 port={port} user=weir dbname=postgres")
}

/// Debian keeps the server's programs off the path.
fn programs() -> Option<PathBuf> {
    let debian =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    debian.chain(std::env::split_paths(&path)).find(|folder| folder.join("initdb").exists())
}
