//! Real Flowable and Camunda 7 with their history in PostgreSQL, and a mock of Camunda 8's API.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::leash::{Leash, free_ports, works};
use crate::maven::{JVM, can_run, class_path};
use crate::postgresql::{PASSWORD, Postgres};
use crate::{Outcome, Sandbox, repository};

const POM: &str = "tests/engines/pom.xml";

/// An engine, which runs only while it plays.
pub struct Engine {
    /// `flowable` or `camunda7`.
    pub name: &'static str,
    /// Its database.
    pub postgres: Postgres,
    work: Sandbox,
    class_path: String,
}

/// What became of an instance, by the engine's own word.
#[derive(Clone, Debug)]
pub struct Fate {
    /// Its process.
    pub process: String,
    /// `ended`, `running` or `cancelled`.
    pub state: String,
}

impl Engine {
    /// Without Java, Maven or PostgreSQL the calling test is skipped.
    #[track_caller]
    pub fn new(name: &'static str) -> Option<Self> {
        let postgres = if can_run() { Postgres::start()? } else { return None };
        let work = Sandbox::default();
        let class_path = format!("{}:{}", work.path("").display(), class_path(POM, &work.path("")));
        let sources = ["Engine", "Flowable", "Camunda", "Player"].map(|class| file(&format!("{class}.java")));
        Outcome::of(Command::new("javac").args(["-cp", &class_path, "-d"]).arg(work.path("")).args(sources)).exits(0);
        Some(Self { name, postgres, work, class_path })
    }

    /// Deploys the `models` of a folder, and plays so many instances of each. Its clock is in `zone`.
    pub fn play(&self, models: &Path, instances: usize, zone: &str) -> BTreeMap<String, Fate> {
        self.postgres.connect();
        let port = self.postgres.server.split(' ').find_map(|part| part.strip_prefix("port=")).expect("a port");
        let url = format!("jdbc:postgresql://127.0.0.1:{port}/postgres?sslmode=disable");
        let mut java = Command::new("java");
        java.current_dir(self.work.path("")).args(JVM).arg(format!("-Duser.timezone={zone}"));
        java.args(["-cp", &self.class_path, "Player", self.name, &url, "weir", PASSWORD]).arg(models);
        let played = Outcome::of(java.arg(instances.to_string())).exits(0).stdout;
        let fate = |line: &str| match Vec::from_iter(line.split(','))[..] {
            [id, process, state] => (id.into(), Fate { process: process.into(), state: state.into() }),
            _ => panic!("{line} is no fate"),
        };
        played.lines().map(fate).collect()
    }

    /// A table as CSV.
    pub fn export(&self, table: &str) -> String {
        let mut client = self.postgres.connect();
        let mut csv = String::new();
        let mut rows = client.copy_out(&format!("copy {table} to stdout csv header")).expect("the table exists");
        rows.read_to_string(&mut csv).expect("text");
        csv
    }
}

/// Runs a script of `tests/engines` in a sandbox.
pub fn script(sandbox: &Sandbox, name: &str, args: &[&str]) -> String {
    let mut python = Command::new("python3");
    python.current_dir(sandbox.path("")).env("no_proxy", "127.0.0.1").arg("-B").arg(file(name)).args(args);
    Outcome::of(&mut python).exits(0).stdout
}

/// A server that answers as Camunda 8's published API description allows, and refuses what that does not.
pub struct Camunda8Mock {
    /// Its address.
    pub url: String,
    _leash: Leash,
}

impl Camunda8Mock {
    /// It serves the file `cluster`, which it reads at each request. Without its tools the calling test is skipped.
    #[track_caller]
    pub fn start(cluster: &Path) -> Option<Self> {
        if !can_run() || !works("python3", &["-c", "import jsonschema, yaml"]) {
            crate::skip("the Python packages of tests/requirements.txt");
            return None;
        }
        let folder = tempfile::Builder::new().prefix("weir-camunda8-").tempdir().expect("a temporary folder").keep();
        let jars = class_path(POM, &folder);
        let description = jars.split(':').find(|jar| jar.contains("zeebe-gateway-protocol")).expect("it is in the pom");
        let [port] = free_ports();
        let mut server = Leash::command("KILL", &folder);
        server.args(["python3", "-B"]).arg(file("camunda8.py")).args([&port.to_string(), description]).arg(cluster);
        Some(Self { url: format!("http://127.0.0.1:{port}"), _leash: Leash::start(&mut server, port) })
    }
}

fn file(name: &str) -> PathBuf {
    repository().join("tests/engines").join(name)
}
