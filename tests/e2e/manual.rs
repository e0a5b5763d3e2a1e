//! The manual says what is so.

use std::path::PathBuf;
use std::process::Command;

use weir_tests::{Outcome, Sandbox, artifact, repository};

#[test]
fn the_commands_of_getting_started_print_what_it_shows() {
    let (sandbox, page) =
        (Sandbox::default(), std::fs::read_to_string(repository().join("docs/getting-started.md")).unwrap());
    let blocks: Vec<&str> = page.split("```").skip(1).step_by(2).collect();
    assert!(blocks.len() >= 8);
    let path = format!("{}:{}", artifact("weir").parent().unwrap().display(), std::env::var("PATH").unwrap());
    for pair in blocks.chunks(2) {
        let (script, shown) = (pair[0].strip_prefix("sh\n").unwrap(), pair[1].strip_prefix("text\n").unwrap());
        let outcome =
            Outcome::of(Command::new("bash").args(["-c", script]).env("PATH", &path).current_dir(sandbox.path("")));
        assert_eq!(outcome.exits(0).stdout, shown);
    }
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        pages.filter(|path| path.extension() == Some("md".as_ref())).chain([repository().join("README.md")]).collect();
    let anchor = |heading: &str| -> String {
        let kept = heading.trim_start_matches(['#', ' ']).chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() }).collect()
    };
    for page in &pages {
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
