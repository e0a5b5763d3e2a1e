//! The keys of `[plugins.lpo-verify]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_expr::Period;
use weir_schemas::Severity;
use weir_sdk::{Input, Inputs, Result};

use crate::live::{Failures, Limits, Model, Options, Touching};

/// Checks every case against the model of its process.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// A PNML, `.pn` or BPMN file. `weir run --net` sets it.
    model: Option<PathBuf>,
    /// Further models, each for its own process.
    models: Vec<ModelSettings>,
    /// Activities that no model need have, such as `["audit *"]`.
    ignore: Vec<String>,
    /// How a step that ends stands to one that starts at the same instant.
    touching: Touching,
    /// What an execution that fails or is cancelled means.
    failures: Failures,
    /// The severity of a violation.
    severity: Severity,
    /// How long a case may be idle before it is reported as incomplete.
    expire_after: Period,
    /// The most open cases. Past that, the longest idle is closed.
    max_open: usize,
    /// How many closed cases are known by name. An older one that runs again from its start is taken for a new case.
    max_closed: usize,
    /// The most markings to visit for one step, before a case's verdict is `unknown`.
    budget: usize,
}

/// A model and its process.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ModelSettings {
    /// A PNML, `.pn` or BPMN file.
    path: PathBuf,
    /// The process whose cases it checks. By default, the id or name that the file gives it.
    process: Option<String>,
    /// What findings call it. By default, the file's name without its extension.
    name: Option<String>,
    /// Activities that this model need not have.
    #[serde(default)]
    ignore: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let Options { touching, failures, budget, severity, .. } = Options::default();
        let (model, models, ignore) = Default::default();
        let expire_after = Period::from_secs(30 * 86_400);
        let (max_open, max_closed) = (500_000, 1_000_000);
        Self { model, models, ignore, touching, failures, severity, expire_after, max_open, max_closed, budget }
    }
}

impl Settings {
    pub fn options(&self) -> Result<Options> {
        let &Self { touching, failures, severity, expire_after, max_open, max_closed, budget, .. } = self;
        let zeros =
            [("budget", budget == 0), ("max_open", max_open == 0), ("expire_after", expire_after.micros() == 0)];
        if let Some((key, _)) = zeros.iter().find(|(_, is_zero)| *is_zero) {
            return Err(format!("`{key}` must be more than zero").into());
        }
        let limits = Some(Limits { expire_after, open: max_open, closed: max_closed });
        Ok(Options { touching, failures, budget, severity, limits })
    }

    /// The files to read.
    pub fn inputs(&self) -> BTreeMap<String, Input> {
        self.files().map(|(input, model)| (input, Input::File { path: model.path })).collect()
    }

    pub fn read_models(&self, inputs: &Inputs) -> Result<Vec<Model>> {
        let mut models: Vec<Model> = Vec::new();
        for (input, ModelSettings { path, process, name, ignore }) in self.files() {
            let file = inputs.file(&input).ok_or_else(|| format!("{} was not read", path.display()))?;
            let mut read =
                Model::read(&file.path, &file.bytes, process.as_deref(), &[&ignore[..], &self.ignore].concat())?;
            match (name, &mut read[..]) {
                (Some(name), [model]) => model.name = name,
                (Some(name), several) => {
                    several.iter_mut().for_each(|model| model.name = format!("{name}/{}", model.net.id))
                }
                (None, _) => {}
            }
            models.append(&mut read);
        }
        check_distinct(&models)?;
        Ok(models)
    }

    fn files(&self) -> impl Iterator<Item = (String, ModelSettings)> {
        let short = self.model.iter().map(|path| ModelSettings { path: path.clone(), ..ModelSettings::default() });
        short.chain(self.models.iter().cloned()).zip(1..).map(|(model, number)| (format!("model-{number}"), model))
    }
}

/// Each model must be reachable by some process, and its findings must be its own.
fn check_distinct(models: &[Model]) -> Result<()> {
    let process = |model: &Model| model.process.clone().unwrap_or_else(|| model.net.id.clone());
    let unassigned = models.iter().filter(|model| model.process.is_none()).count();
    for (i, model) in models.iter().enumerate() {
        if unassigned > 1 && model.process.is_none() && model.net.diagram.is_none() {
            return Err(format!("there are several models, so `{}` needs a `process`", model.name).into());
        }
        if models[..i].iter().any(|other| other.name == model.name) {
            return Err(format!("two models are called `{}`; give one a `name`", model.name).into());
        }
        if let Some(other) = models[..i].iter().find(|other| process(other) == process(model)) {
            let (first, second) = (&other.name, &model.name);
            return Err(format!("`{first}` and `{second}` are both for the process `{}`", process(model)).into());
        }
    }
    Ok(())
}
