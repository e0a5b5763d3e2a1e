//! The manual says what is so.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use weir_tests::{Outcome, Sandbox, artifact, repository};

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repository().join("docs")).expect("the manual").flatten().map(|entry| entry.path());
    docs.filter(|path| path.extension() == Some("md".as_ref())).chain([repository().join("README.md")]).collect()
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join("docs").join(name)).expect("a page of the manual")
}

/// The language and the content of each block of code.
pub fn blocks(text: &str) -> Vec<(&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// A script in a sandbox, with `weir` on its path.
pub fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let folder = artifact("weir").with_file_name("");
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").expect("a path"));
    let mut command = Command::new("bash");
    command.args(["-c", script]).env("PATH", path).env("no_proxy", "127.0.0.1").current_dir(sandbox.path(""));
    command
}

#[test]
fn the_commands_of_getting_started_print_what_it_shows() {
    let (sandbox, page) = (Sandbox::default(), page("getting-started.md"));
    let blocks = blocks(&page);
    assert!(blocks.len() >= 8);
    for pair in blocks.chunks(2) {
        let [("sh", script), ("text", shown)] = pair else { panic!("{pair:?}") };
        assert_eq!(Outcome::of(&mut shell(&sandbox, script)).exits(0).stdout, *shown);
    }
}

#[test]
fn the_example_of_the_library_gives_what_the_commands_give() {
    let [rule, log] =
        ["rule.toml", "orders.jsonl"].map(|name| format!("{}/tests/fixtures/format-1/{name}", repository().display()));
    let sandbox = Sandbox::default();
    let cells = sandbox.weir(&["risk", &log, "--format", "json"]).exits(0).json();
    let findings = sandbox.weir(&["verify", &rule, &log, "--format", "json"]).exits(1).json();

    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let mut expected = String::new();
    for cell in cells.as_array().unwrap() {
        let exposure = cell["exposure"].as_f64().unwrap();
        expected += &format!("{} meets {}: exposure {exposure:.2}\n", text(&cell["activity"]), text(&cell["other"]));
    }
    for finding in findings.as_array().unwrap() {
        expected += &format!("{}: {}\n", text(&finding["case"]), text(&finding["message"]));
    }
    assert!(expected.starts_with("charge meets charge: exposure"), "{expected}");
    assert_eq!(Outcome::of(Command::new(artifact("orders")).args([rule, log])).exits(0).stdout, expected);
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim_start_matches(['#', ' ']).chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() }).collect()
    };
    for page in &pages() {
        let text = std::fs::read_to_string(page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}

#[test]
fn each_command_is_shown_and_only_with_flags_that_it_has() {
    let sandbox = Sandbox::default();
    let overview = sandbox.weir(&["--help"]).stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let help = |name| match name {
        "source" => sandbox.weir(&[name, "reset", "--help"]).stdout,
        _ => sandbox.weir(&[name, "--help"]).stdout,
    };
    let helps: BTreeMap<&str, String> =
        names.filter(|name| !["", "help"].contains(name)).map(|name| (name, help(name))).collect();
    assert!(helps.len() > 15, "{overview}");

    let manual: String =
        pages().iter().map(|page| std::fs::read_to_string(page).unwrap().replace("\\\n", " ")).collect();
    for (name, help) in &helps {
        let opening = format!("weir {name}");
        let uses: Vec<&str> =
            manual.split(&opening).skip(1).filter(|rest| rest.starts_with([' ', '`', '\n'])).collect();
        assert!(!uses.is_empty(), "the manual does not show `{opening}`");
        for line in uses.iter().filter_map(|rest| rest.split(['`', '\n', '|', '#', '&']).next()) {
            for flag in line.split([' ', '[', ']', '=']).filter(|word| word.starts_with("--")) {
                assert!(help.split_whitespace().any(|word| word == flag), "`{opening}{line}`: there is no {flag}");
            }
        }
    }
}
