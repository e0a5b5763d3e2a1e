//! Tests, mostly through the plugin's function table, and what they share.

mod catalogue;
mod evaluate;
mod job;
mod run_groups;
mod strategies;

use std::path::Path;

use serde_json::json;
use weir_schemas::Cell;
use weir_sdk::{Exit, Format, MemoryConsole, Result};

use crate::catalogue::{Catalogue, Test};
use crate::problem::Problem;
use crate::ranking::Ranking;
use crate::strategy::Options;

/// A symmetric matrix of pairs and their exposures.
fn matrix(pairs: &[(&str, &str, f64)]) -> Vec<Cell> {
    let cell = |activity: &str, other: &str, exposure| Cell {
        activity: activity.into(),
        other: other.into(),
        exposure,
        executions: 100,
        ..Cell::default()
    };
    let mut cells: Vec<Cell> = pairs.iter().flat_map(|&(u, v, e)| [cell(u, v, e), cell(v, u, e)]).collect();
    cells.dedup();
    cells
}

/// Tests by id, activities with spaces between, and seconds.
fn catalogue(tests: &[(&str, &str, f64)]) -> Catalogue {
    let test = |&(id, activities, seconds): &(&str, &str, f64)| {
        let activities = activities.split_whitespace().map(String::from).collect();
        Test { id: id.into(), activities, seconds, ..Test::default() }
    };
    Catalogue { tests: tests.iter().map(test).collect(), ..Catalogue::default() }
}

fn rank(matrix: &[Cell], catalogue: &Catalogue, options: Options) -> Ranking {
    let problem = Problem::new(matrix, catalogue).unwrap();
    Ranking::new(&problem, &options, options.groups(&problem).unwrap()).0
}

fn members(ranking: &Ranking) -> Vec<String> {
    ranking.groups.iter().map(|group| group.tests.join(" ")).collect()
}

/// Writes a file and gives its path.
fn write(folder: &Path, name: &str, text: impl AsRef<[u8]>) -> String {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().into()
}

fn write_catalogue(folder: &Path, catalogue: &Catalogue) -> String {
    write(folder, "tests.json", json!(catalogue.tests).to_string())
}

fn console(matrix: Vec<Cell>, format: Format) -> MemoryConsole {
    MemoryConsole { matrix, format, ..MemoryConsole::default() }
}

fn command(console: &MemoryConsole, words: &[&str]) -> Result<Exit> {
    crate::plugin().run_command(words[0], &words[1..], console)
}

fn printed(console: &MemoryConsole) -> String {
    String::from_utf8(console.document.take()).unwrap()
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
