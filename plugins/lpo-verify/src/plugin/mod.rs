//! The plugin: a stream, a job that draws its models, and the commands `lpo` and `conform`.

mod answer;
mod conform;
mod files;
mod lpo;
mod settings;
mod suite;

use weir_schemas::Time;
use weir_sdk::{Command, Input, Inputs, Job, Output, Plan, Plugin, Result, Stream};

use crate::live::{Checker, DeviationCount};
use crate::picture;
use settings::Settings;

const DEVIATIONS: &str = "deviations";

pub(crate) struct LpoVerify;

impl Plugin for LpoVerify {
    const NAME: &str = "lpo-verify";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = Settings;

    fn plan(settings: &Settings) -> Result<Plan> {
        settings.options()?;
        let files = settings.inputs();
        if files.is_empty() {
            return Ok(Plan::default());
        }
        let job = Job { inputs: files.clone(), ..Job::new("models").schedule("*/5 * * * *") };
        let job = job.input(DEVIATIONS, Input::StreamTable { table: DEVIATIONS.into() });
        Ok(Plan { stream: Some(files), jobs: vec![job] })
    }

    fn open_stream(settings: &Settings, inputs: &Inputs) -> Result<Box<dyn Stream>> {
        let (models, notes) = settings.read_models(inputs)?;
        Ok(Box::new(Checker::new(models, settings.options()?).with_notes(notes)))
    }

    /// Draws each model with its deviations, and lists the pictures and the BPMN files in `models.json`.
    fn run_job(settings: &Settings, _job: &str, _now: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
        let deviations: Vec<DeviationCount> = inputs.rows(DEVIATIONS)?;
        let mut list = Vec::new();
        for (model, number) in settings.read_models(inputs)?.0.iter().zip(1..) {
            let own = || deviations.iter().filter(|deviation| deviation.model == model.name);
            let file = format!("model-{number}.svg");
            out.file(&file, picture::deviations(&model.net, &model.name, own()).svg());
            let violations: u64 = own().map(|deviation| deviation.cases).sum();
            let mut bpmn = Vec::new();
            for (source, part) in model.net.diagram.iter().flat_map(|diagram| &diagram.sources).zip(1..) {
                let file = format!("model-{number}-{part}.xml");
                out.file(&file, source.as_bytes());
                bpmn.push(file);
            }
            list.push(serde_json::json!({
                "name": model.name,
                "id": model.net.id,
                "picture": file,
                "bpmn": bpmn,
                "violations": violations,
            }));
        }
        out.file("models.json", serde_json::to_vec_pretty(&list)?);
        Ok(())
    }

    fn commands() -> Vec<Command> {
        vec![
            Command::new("lpo", lpo::run).writes_results(),
            Command::new("conform", conform::run).reads_logs().writes_results(),
        ]
    }
}
