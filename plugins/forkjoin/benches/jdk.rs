//! Times the analysis of a source tree beside parsing it with tree-sitter alone, on the same threads.
//!
//! `cargo bench -p weir-forkjoin -- FOLDER`, where the folder holds, say, the JDK's unpacked `src.zip`.

use std::path::PathBuf;
use std::time::Instant;

use rayon::prelude::*;
use weir_forkjoin::{Options, Source, analyse, read_sources};
use weir_sdk::Result;

/// How many times as long as parsing the analysis may take.
const TARGET: f64 = 1.5;

fn main() -> Result<()> {
    let folders: Vec<PathBuf> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).map(PathBuf::from).collect();
    if folders.is_empty() {
        eprintln!("skipped: name a folder of Java sources");
        return Ok(());
    }
    let (sources, _) = read_sources(&folders)?;

    let start = Instant::now();
    let report = analyse(&sources, Options::default())?;
    let analysis = start.elapsed().as_secs_f64();
    println!("analysis of {} files, {} tasks: {analysis:.2} s", sources.len(), report.tasks.len());

    let needed: Vec<&Source> =
        sources.iter().filter(|source| report.parsed.iter().any(|path| path == source.path())).collect();
    let [all, _] = [("all", sources.iter().collect()), ("the needed", needed)].map(|(which, files)| {
        let parsing = seconds_to_parse(&files);
        println!("parsing {which} {} files: {parsing:.2} s, ratio {:.2}", files.len(), analysis / parsing);
        parsing
    });
    if analysis > TARGET * all { Err(format!("the ratio for all files is over {TARGET}").into()) } else { Ok(()) }
}

fn seconds_to_parse(files: &[&Source]) -> f64 {
    let parser = || {
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&tree_sitter_java::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        parser
    };
    let start = Instant::now();
    files.par_iter().for_each_init(parser, |parser, file| drop(parser.parse(file.text(), None)));
    start.elapsed().as_secs_f64()
}
