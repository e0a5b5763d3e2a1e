//! Input past each kind of limit in docs/limits.md is refused, with the cause, by a `weir` that has little memory.

mod http;
mod logs;
mod written;

use std::io::Write;
use std::process::{Command, Stdio};

use weir_tests::{Outcome, Sandbox};

const CAP_KIB: u32 = 1 << 20;
const EVENT: &str = r#"{"case":"1","activity":"a","start":1767603600,"end":1767603601}"#;

/// `weir` with these arguments and 1 GiB. Stacks count too, so the threads are few on any machine.
fn capped(sandbox: &Sandbox, args: &[&str]) -> Command {
    let (weir, mut shell) = (sandbox.command(args), Command::new("sh"));
    shell.arg("-c").arg(format!("ulimit -d {CAP_KIB} && exec \"$0\" \"$@\"")).arg(weir.get_program()).args(args);
    weir.get_envs().for_each(|(name, _)| _ = shell.env_remove(name));
    shell.env("RAYON_NUM_THREADS", "2").current_dir(sandbox.path("")).stdin(Stdio::null());
    shell
}

/// Runs a command line beside a sound `log`, with `content` in `file`.
fn run(line: &str, file: &str, content: impl AsRef<[u8]>) -> Outcome {
    let sandbox = Sandbox::default();
    sandbox.write("log", format!("{EVENT}\n{}\n", EVENT.replace("\"1\"", "\"2\"")));
    sandbox.write(file, content);
    Outcome::of(&mut capped(&sandbox, &Vec::from_iter(line.split(' '))))
}

#[track_caller]
fn assert_refused(line: &str, file: &str, content: impl AsRef<[u8]>, message: &str) {
    run(line, file, content).exits(2).says(&[message]);
}

/// A gzip file of `head` and then `mib` MiB of `filler`.
fn bomb(head: &str, filler: u8, mib: usize) -> Vec<u8> {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory")
    };
    [gzip(head.as_bytes()), gzip(&vec![filler; 1 << 20]).repeat(mib)].concat()
}

fn nested(open: &str, close: &str) -> String {
    open.repeat(100_000) + &close.repeat(100_000)
}
