//! The keys of `[plugins.lpo-verify]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_expr::Period;
use weir_schemas::Severity;
use weir_sdk::{File, Input, Inputs, Result};

use super::files;
use crate::live::{EXTENSIONS, Failures, Limits, Model, Options, Ties, Touching};
use crate::read;

const DEPLOYED: &str = "deployed";

/// Checks every case against the model of its process.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// A PNML, `.pn` or BPMN file, or a folder of them. `weir run --net` sets it.
    model: Option<PathBuf>,
    /// Further models, each for its own process.
    models: Vec<ModelSettings>,
    /// The folder of the models that sources fetch from their engines. The daemon sets it.
    deployed: Option<PathBuf>,
    /// Activities that no model need have, such as `["audit *"]`.
    ignore: Vec<String>,
    /// How a step that ends stands to one that starts at the same instant.
    touching: Touching,
    /// In which order a Petri net takes steps of one instant.
    ties: Ties,
    /// What an execution that fails means.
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
    /// A PNML, `.pn` or BPMN file, or a folder of them.
    path: PathBuf,
    /// The process whose cases it checks. By default, the id or name that the file gives it.
    process: Option<String>,
    /// The version of the process that it is. By default, any.
    version: Option<Version>,
    /// What findings call it. By default, the file's name without its extension.
    name: Option<String>,
    /// Activities that this model need not have.
    #[serde(default)]
    ignore: Vec<String>,
}

/// A number, or any text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Version {
    Number(u64),
    Text(String),
}

impl Default for Settings {
    fn default() -> Self {
        let Options { touching, ties, failures, budget, severity, .. } = Options::default();
        let (model, models, deployed, ignore) = Default::default();
        let expire_after = Period::from_secs(30 * 86_400);
        let (max_open, max_closed) = (500_000, 1_000_000);
        Self {
            model,
            models,
            deployed,
            ignore,
            touching,
            ties,
            failures,
            severity,
            expire_after,
            max_open,
            max_closed,
            budget,
        }
    }
}

impl Settings {
    pub fn options(&self) -> Result<Options> {
        let &Self { touching, ties, failures, severity, expire_after, max_open, max_closed, budget, .. } = self;
        let zeros =
            [("budget", budget == 0), ("max_open", max_open == 0), ("expire_after", expire_after.micros() == 0)];
        if let Some((key, _)) = zeros.iter().find(|(_, is_zero)| *is_zero) {
            return Err(format!("`{key}` must be more than zero").into());
        }
        let limits = Some(Limits { expire_after, open: max_open, closed: max_closed });
        Ok(Options { touching, ties, failures, budget, severity, limits })
    }

    /// The files to read.
    pub fn inputs(&self) -> BTreeMap<String, Input> {
        let paths = self.files().map(|(input, model)| (input, model.path));
        let tree = |path| Input::Tree { path, extensions: EXTENSIONS.map(String::from).into() };
        paths
            .chain(self.deployed.clone().map(|path| (DEPLOYED.into(), path)))
            .map(|(input, path)| (input, tree(path)))
            .collect()
    }

    /// The models, and a note on each fetched one that cannot be used.
    pub fn read_models(&self, inputs: &Inputs) -> Result<(Vec<Model>, Vec<String>)> {
        let mut models: Vec<Model> = Vec::new();
        for (input, ModelSettings { path, process, version, name, ignore }) in self.files() {
            let files = Vec::from_iter(inputs.files(&input).map(|file| (file.path.as_path(), file.bytes.as_slice())));
            let mut read = files::models(&path, &files, process.as_deref(), &[&ignore[..], &self.ignore].concat())?;
            let is_alone = read.len() == 1;
            for model in &mut read {
                if let Some(name) = &name {
                    model.name = if is_alone { name.clone() } else { format!("{name}/{}", model.net.id) };
                }
                match &version {
                    Some(Version::Number(number)) => model.version = Some(number.to_string()),
                    Some(Version::Text(text)) => model.version = Some(text.clone()),
                    None => {}
                }
            }
            models.append(&mut read);
        }
        let mut models = Model::tell_apart(models)?;
        let mut notes = Vec::new();
        for File { path, bytes } in inputs.files(DEPLOYED) {
            match Model::read_version(path, bytes, &self.ignore) {
                Some(model) => models.push(Model { is_fetched: true, ..model }),
                None => notes
                    .extend(read::nets(path, bytes).err().map(|error| format!("{error}; its cases are not checked"))),
            }
        }
        Ok((models, notes))
    }

    fn files(&self) -> impl Iterator<Item = (String, ModelSettings)> {
        let short = self.model.iter().map(|path| ModelSettings { path: path.clone(), ..ModelSettings::default() });
        short.chain(self.models.iter().cloned()).zip(1..).map(|(model, number)| (format!("model-{number}"), model))
    }
}
