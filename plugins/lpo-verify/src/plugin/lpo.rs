//! `weir lpo`.

use std::path::{Path, PathBuf};

use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use super::answer::{self, Answer, EventRow};
use super::{files, suite};
use crate::net::Net;
use crate::scenario::{Scenario, Verdict, verify};
use crate::{picture, read};

/// The most events to draw. A larger picture is of no use, and slow to make.
const MAX_DRAWN: usize = 20_000;

const EXAMPLES: &str = "Examples:
  weir lpo order.pnml rush.json --pictures out
  weir lpo order.bpmn scenarios/ --junit lpo.xml";

/// Check whether a scenario, a partial order of events, can be executed in a net
///
/// If it can, says whether it is minimal and which arcs are redundant. If not, gives an executable prefix, the events
/// that are blocked after it, and the place that lacks tokens. Exits with 1 if it cannot, or if a suite has a failure.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A PNML, .pn or BPMN file
    net: PathBuf,
    /// A JSON, VipTool or .run file, or a folder of required and forbidden ones
    scenario: PathBuf,
    /// The process to use, if the file has several
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// Draw the net, the scenario and its process in this folder, as SVG and DOT
    #[arg(long, value_name = "FOLDER")]
    pictures: Option<PathBuf>,
    /// Run the scenarios as a test suite, and write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// A net and where it came from.
pub(super) struct Subject {
    pub net: Net,
    pub title: String,
}

pub(super) fn run(arguments: Arguments, console: &dyn Console) -> Result<Exit> {
    let Arguments { net: net_path, scenario: path, process, pictures, junit } = &arguments;
    let net = read::net(net_path, &files::read(net_path)?, process.as_deref())?;
    let subject = Subject { net, title: files::title(net_path) };
    if path.is_dir() || junit.is_some() {
        return suite::run(&subject, path, pictures.as_deref(), junit.as_deref(), console);
    }
    let (scenario, verdict) = subject.judge(path, pictures.as_deref())?;
    let net = &subject.net;
    match console.format() {
        Format::Table => console.write_document(answer::text(net, &scenario, &verdict).as_bytes())?,
        Format::Json => {
            let json = serde_json::to_string(&Answer::new(net, &scenario, &verdict))? + "\n";
            console.write_document(json.as_bytes())?;
        }
        Format::Csv | Format::Parquet => {
            console.write_table(&EventRow::to_batch(&answer::rows(net, &scenario, &verdict)))?
        }
    }
    Ok(if verdict.is_executable() { Exit::Fine } else { Exit::Findings })
}

impl Subject {
    /// Reads and verifies a scenario, and draws it if there is a folder for `pictures`.
    pub fn judge(&self, path: &Path, pictures: Option<&Path>) -> Result<(Scenario, Verdict)> {
        let scenario = read::scenario(path, &files::read(path)?)?;
        if pictures.is_some() && scenario.events.len() > MAX_DRAWN {
            return Err(format!("{}: over {MAX_DRAWN} events are too many for --pictures", path.display()).into());
        }
        let verdict = verify(&self.net, &scenario).map_err(|error| format!("{}: {error}", path.display()))?;
        if let Some(folder) = pictures {
            let title = files::title(path);
            let process =
                format!("{title}: a process of {}", if verdict.is_executable() { "the net" } else { "the prefix" });
            files::write_picture(folder, "net", &picture::net(&self.net, &self.title, Some(&verdict)))?;
            files::write_picture(folder, "lpo", &picture::scenario(&scenario, &title, &verdict))?;
            files::write_picture(folder, "process", &picture::process(&self.net, &scenario, &process, &verdict))?;
        }
        Ok((scenario, verdict))
    }
}
