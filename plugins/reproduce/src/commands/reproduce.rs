//! `weir reproduce`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use weir_expr::Period;
use weir_report::wording::counted;
use weir_report::{escape, junit};
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result, say};

use crate::client::{Address, Client};
use crate::har;
use crate::message::Exchange;
use crate::plan::{Freshness, Plan};
use crate::race::{Race, is_secret};
use crate::report::{Report, Verdict};
use crate::reproducer::Reproducer;
use crate::suspect::Suspect;
use crate::trial::MOST_OFFSETS;

const MAX_SUSPECTS_BYTES: usize = 64 << 20;
const MAX_RACE_BYTES: usize = 16 << 20;
/// The sweep for an unproven suspect, when there are proven ones to get to.
const BRIEF_OFFSETS: usize = 12;

const EXAMPLES: &str = "Examples:
  weir reproduce suspects.json --har suite.har --url http://127.0.0.1:8000 --dry-run
  weir reproduce http://127.0.0.1:9347 --har suite.har --url http://127.0.0.1:8000
  weir reproduce weir-races --url http://127.0.0.1:8000 --junit races.xml

It sends writes, so give it a test instance. Credentials come from WEIR_SECRET_AUTHORIZATION and WEIR_SECRET_COOKIE.";

/// Make suspects happen again on a test instance, from a recording of ordinary requests
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file from `weir suspects --format json`, or a daemon's URL; without --har, a saved race or a folder of them
    #[arg(value_name = "SUSPECTS")]
    source: String,
    /// A recording from `weir record`, a browser or a test tool
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    /// The service to send to
    #[arg(long, value_name = "URL")]
    url: Address,
    /// Send nothing, and list the requests of one run
    #[arg(long, conflicts_with = "junit")]
    dry_run: bool,
    /// Try only the first suspects
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// Send a suspect's two requests together at most this often
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    attempts: u32,
    /// Wait this long for a reply
    #[arg(long, value_name = "TIME", default_value = "10s")]
    timeout: Period,
    /// The folder for the races that are reproduced
    #[arg(long, value_name = "FOLDER", default_value = "weir-races")]
    save: PathBuf,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let reproducer = Reproducer {
        client: Client::new(args.url.clone(), args.timeout.duration()),
        environment: variables.filter(|(name, value)| is_secret(name) && !value.is_empty()).collect(),
        most_attempts: args.attempts as usize,
        folder: args.save.clone(),
    };
    let reports = match &args.har {
        Some(har) => {
            let suspects = args.suspects()?;
            let recording = read(har, har::MAX_BYTES, |bytes| Ok(har::read(&weir_expr::text::decode(bytes)?)?))?;
            if args.dry_run {
                return args.list(console, suspects.iter().map(|suspect| first_race(&recording, suspect)));
            }
            let is_brief = |suspect: &Suspect| !suspect.is_proven() && suspects.iter().any(Suspect::is_proven);
            let most_offsets = |suspect| if is_brief(suspect) { BRIEF_OFFSETS } else { MOST_OFFSETS };
            args.each(&suspects, |suspect| reproducer.try_suspect(&recording, suspect, most_offsets(suspect)))?
        }
        None if args.dry_run => return args.list(console, args.saved_races()?.into_iter().map(Ok)),
        None => args.each(&args.saved_races()?, |race| reproducer.try_saved(race))?,
    };

    match console.format() {
        Format::Table if reports.is_empty() => console.write_document(b"There are no suspects to reproduce.\n")?,
        Format::Table => {
            let lines = (1..).zip(&reports).flat_map(|(number, report)| report.lines(number));
            console.write_document(escape::lines(lines).as_bytes())?;
        }
        _ => console.write_table(&Report::to_batch(&reports))?,
    }
    let with = |verdict| reports.iter().find(|report| report.verdict == verdict);
    match (with(Verdict::Reproduced), with(Verdict::Inconclusive)) {
        (Some(_), _) => Ok(Exit::Findings),
        // A regression test that did not run must not pass.
        (None, Some(report)) if args.har.is_none() => Err(format!("{}: {}", report.title(), report.message).into()),
        (None, _) => Ok(Exit::Fine),
    }
}

impl Args {
    fn suspects(&self) -> Result<Vec<Suspect>> {
        let mut suspects = if weir_fetch::is_url(&self.source) {
            weir_fetch::get(&self.source, "/api/v1/suspects", |bytes| Suspect::read_all(&bytes))?
        } else {
            read(Path::new(&self.source), MAX_SUSPECTS_BYTES, Suspect::read_all)?
        };
        if suspects.len() > self.top as usize {
            say(&format!("trying the first {} of {} suspects; --top takes more", self.top, suspects.len()));
            suspects.truncate(self.top as usize);
        }
        Ok(suspects)
    }

    fn saved_races(&self) -> Result<Vec<Race>> {
        let source = Path::new(&self.source);
        if weir_fetch::is_url(&self.source) || self.source.ends_with(".json") {
            return Err("suspects need a recording of requests; give --har FILE".into());
        }
        let mut paths = vec![source.to_owned()];
        if source.is_dir() {
            paths = fs::read_dir(source)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
            paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
            paths.sort();
        }
        if paths.is_empty() {
            return Err(format!("{} has no .toml files", source.display()).into());
        }
        let parse = |bytes: &[u8]| Ok(Race::parse(&weir_expr::text::decode(bytes)?)?);
        paths.iter().map(|path| read(path, MAX_RACE_BYTES, parse)).collect()
    }

    /// Tries each item, and keeps the JUnit report up to date.
    fn each<'a, T>(&self, items: &'a [T], try_one: impl Fn(&'a T) -> Result<Report>) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        // Written first too, so that a bad path shows before anything is sent.
        self.write_junit(&reports)?;
        for item in items {
            let clock = Instant::now();
            let report = try_one(item)?;
            match report.verdict {
                Verdict::Inconclusive => say(&format!("warning: {}: {}", report.title(), report.message)),
                verdict => say(&format!("{}: {}", report.title(), verdict.as_str())),
            }
            reports.push(Report { seconds: clock.elapsed().as_secs_f64(), ..report });
            self.write_junit(&reports)?;
        }
        Ok(reports)
    }

    fn write_junit(&self, reports: &[Report]) -> Result<()> {
        let suite = junit::Suite { name: "races".into(), cases: reports.iter().map(Report::case).collect() };
        self.junit.as_deref().map_or(Ok(()), |path| weir_sdk::write_side_file(path, junit::document(&[suite])))
    }

    /// The dry run: each race, or why there is none.
    fn list(&self, console: &dyn Console, races: impl Iterator<Item = Result<Race, String>>) -> Result<Exit> {
        let races = Vec::from_iter(races);
        if console.format() == Format::Json {
            let json = |race: &Result<Race, String>| match race {
                Ok(race) => serde_json::json!(race),
                Err(message) => serde_json::json!({ "verdict": Verdict::Inconclusive.as_str(), "message": message }),
            };
            let document = serde_json::to_string_pretty(&Vec::from_iter(races.iter().map(json)))?;
            return console.write_document((document + "\n").as_bytes()).map(|()| Exit::Fine);
        }
        let attempts = counted(self.attempts, "attempt");
        let mut lines = vec![format!("Each run would send these to {}, in at most {attempts}:", self.url.origin)];
        for (number, race) in (1..).zip(races) {
            let Ok(race) = race.map_err(|message| lines.push(format!("{number}. Nothing: {message}."))) else {
                continue;
            };
            lines.push(format!("{number}. {} and {} on one {}", race.activity, race.other, race.key));
            lines.extend(race.fresh.iter().map(|(name, like)| format!("   made up  ${{{name}}}, like {like}")));
            for (when, steps) in [("before", &race.before[..]), ("together", &race.together), ("after", &race.after)] {
                lines.extend(
                    steps.iter().map(|step| format!("   {when:8} {} {}", step.request, step.body).trim_end().into()),
                );
            }
        }
        console.write_document(escape::lines(lines).as_bytes()).map(|()| Exit::Fine)
    }
}

/// The race that would be tried first.
fn first_race(recording: &[Exchange], suspect: &Suspect) -> Result<Race, String> {
    let plan = Plan::new(recording, suspect)?;
    let draft = &plan.pairings[0][0];
    Ok(plan.script(draft, &vec![Freshness::default(); draft.steps().len()]).race)
}

fn read<T>(path: &Path, limit: usize, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = weir_sdk::read_file(path, limit).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    parse(&bytes).map_err(|error| format!("{}: {error}", path.display()).into())
}
