//! What commands do with terminals, pipes and the files of their results.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use weir_tests::{Outcome, Sandbox, artifact, eventually, repository, workload};

const UNPAID: &str = "\
case,activity,time
1,ship,2026-01-05T09:00:00Z
";

#[test]
fn a_reader_that_has_gone_leaves_the_exit_status_as_it_is() {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", UNPAID);
    sandbox.write(
        "rule.toml",
        "name = 'r'\nrequire_start = true\n[steps.pay]\n[steps.ship]\nafter = ['pay']\nfinal = true",
    );
    let model = repository().join("daemon/src/demo/shop.bpmn");
    for (args, status) in [
        (&["verify", "rule.toml", "log.csv"][..], 1),
        (&["conform", model.to_str().unwrap(), "log.csv"], 1),
        (&["init", "log.csv"], 0),
        (&["schema"], 0),
        (&["check", "--config", "missing.toml"], 2),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let ended = sandbox.command(args).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{args:?}");
    }
}

#[test]
fn a_result_may_go_to_a_folder_that_is_not_there_yet() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", workload::lines(&workload::executions(50, 1)));
    sandbox.weir(&["risk", "log.jsonl", "-o", "reports/today/risk.csv"]).exits(0);
    assert!(sandbox.read("reports/today/risk.csv").starts_with("activity,other,"));
}

#[test]
fn progress_shows_on_a_terminal_and_is_wiped_before_the_result() {
    let sandbox = Sandbox::default();
    let piece = workload::lines(&workload::executions(1, 1)).trim_end().to_owned() + &" ".repeat(1 << 20) + "\n";
    sandbox.write("file.jsonl", piece.repeat(16));
    Outcome::of(Command::new("mkfifo").arg(sandbox.path("pipe"))).exits(0);
    sandbox.write("screen", "");

    // `script` gives the command a pseudo-terminal, and records what appears on it.
    let mut script = Command::new("script");
    script.args([
        "--quiet",
        "--flush",
        "--return",
        "--command",
        r#"stty cols 80 rows 24; "$PROGRAM" risk pipe file.jsonl"#,
        "screen",
    ]);
    script.env("PROGRAM", artifact("weir")).env("TERM", "xterm").env("SHELL", "/bin/sh").current_dir(sandbox.path(""));
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut pipe = File::options().write(true).open(sandbox.path("pipe")).unwrap();
    let screen = || String::from_utf8_lossy(&std::fs::read(sandbox.path("screen")).unwrap()).into_owned();
    std::thread::sleep(std::time::Duration::from_millis(600));

    // The pipe is read first, and passes for part of the file until it has given more than that holds.
    for wanted in ["/16.00 MiB, ", " MiB read, at "] {
        eventually(wanted, || {
            pipe.write_all(piece.as_bytes()).unwrap();
            screen().contains(wanted).then_some(())
        });
    }
    drop(pipe);
    let _keyboard = script.stdin.take();
    assert!(script.wait().unwrap().success());
    let screen = screen();
    let (_, after_wiping) = screen.rsplit_once("\x1b[2K").unwrap();
    assert!(after_wiping.contains("executions: ") && !after_wiping.contains("MiB"), "{after_wiping:?}");
}
