//! Outside servers that cannot outlive the tests.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::eventually;

/// A shell stands between the tests and the server. When its standard input closes, as it does even if the tests are
/// killed or the server is held in a static, it ends the server and removes the server's folder. Before that,
/// each line of input stops the server or starts it again.
const KEEPER: &str = r#"signal=$1 folder=$2; shift 2
"$@" </dev/null & server=$!
stop() { kill "-$signal" "$server"; wait "$server"; server=; }
while read -r _; do
    if [ "$server" ]; then stop; else "$@" </dev/null & server=$!; fi
done
[ "$server" ] && stop
rm -rf "$folder""#;

/// A running server.
pub(crate) struct Leash {
    keeper: Child,
    log: PathBuf,
    port: u16,
}

impl Leash {
    /// The command to which the server's program and arguments are added. `signal` is what ends it, such as `KILL`.
    pub(crate) fn command(signal: &str, folder: &Path) -> Command {
        let mut command = Command::new("sh");
        // A group of its own, or Ctrl-C would end the keeper and leave the server.
        command.args(["-c", KEEPER, "keeper", signal]).arg(folder).current_dir(folder).process_group(0);
        command
    }

    /// Starts it, and waits until it listens on `port`.
    pub(crate) fn start(command: &mut Command, port: u16) -> Self {
        let log = command.get_current_dir().expect("a command from `Leash::command`").join("server.log");
        let file = File::create(&log).expect("a log file");
        command.stdin(Stdio::piped()).stdout(file.try_clone().expect("a second handle")).stderr(file);
        let leash = Self { keeper: command.spawn().expect("a shell"), log, port };
        leash.wait_until_listening(true);
        leash
    }

    /// Ends the server, does something `meanwhile`, and starts it again on the same data.
    pub(crate) fn restart(&self, meanwhile: impl FnOnce()) {
        let toggle = || writeln!(self.keeper.stdin.as_ref().expect("a pipe")).expect("the keeper listens");
        toggle();
        self.wait_until_listening(false);
        meanwhile();
        toggle();
        self.wait_until_listening(true);
    }

    fn wait_until_listening(&self, wanted: bool) {
        let is_listening = || TcpStream::connect(("127.0.0.1", self.port)).is_ok();
        eventually("a server to start or stop listening", || (is_listening() == wanted).then_some(()));
    }
}

impl Drop for Leash {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
        self.keeper.wait().ok();
    }
}

/// Loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
    listeners.map(|listener| listener.local_addr().expect("a bound address").port())
}

/// Whether a program is installed and succeeds with these arguments.
pub(crate) fn works(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}
