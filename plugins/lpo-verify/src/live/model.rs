//! A net, and the cases that it is for.

use std::path::Path;

use crate::net::Net;
use crate::read::{self, ReadError};

/// The extensions of the models in a folder.
pub const EXTENSIONS: [&str; 4] = ["bpmn", "xml", "pnml", "pn"];

/// A net, and the events that are checked against it.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// What findings call it.
    pub name: String,
    /// The net.
    pub net: Net,
    /// Its process. Without one it takes the process of the net's id or name, and if it is the only such model, all.
    pub process: Option<String>,
    /// The version of the process that it is. Without one it takes every version.
    pub version: Option<String>,
    /// Activities, or patterns with `*`, that the net lacks and that are no violation.
    pub ignore: Vec<String>,
    /// Whether it came from an engine that also logs the start of each case.
    pub is_fetched: bool,
}

impl Model {
    /// The models in a file, named after it: the one for `process`, or else all.
    pub fn read(path: &Path, bytes: &[u8], process: Option<&str>, ignore: &[String]) -> Result<Vec<Self>, ReadError> {
        let nets = if process.is_some() { vec![read::net(path, bytes, process)?] } else { read::nets(path, bytes)? };
        let stem = stem(path);
        let is_alone = nets.len() == 1;
        let model = |net: Net| Self {
            name: if is_alone { stem.clone() } else { format!("{stem}/{}", net.id) },
            net,
            process: process.map(String::from),
            ignore: ignore.to_vec(),
            ..Self::default()
        };
        Ok(nets.into_iter().map(model).collect())
    }

    /// The models in the files of a folder. A file called `PROCESS.VERSION.bpmn` gives that version of that process.
    pub fn read_folder<'a>(
        files: impl IntoIterator<Item = (&'a Path, &'a [u8])>,
        ignore: &[String],
    ) -> Result<Vec<Self>, ReadError> {
        let mut all = Vec::new();
        let mut errors = Vec::new();
        for (path, bytes) in files.into_iter().filter(|&(path, bytes)| read::may_be_model(path, bytes)) {
            match Self::read_version(path, bytes, ignore) {
                Some(model) => all.push(model),
                None => match Self::read(path, bytes, None, ignore) {
                    Ok(models) => all.extend(models),
                    Err(error) => errors.push(error),
                },
            }
        }
        ReadError::of_all(errors).map_or(Ok(all), Err)
    }

    /// The model in a file that is named for its process and version.
    pub fn read_version(path: &Path, bytes: &[u8], ignore: &[String]) -> Option<Self> {
        let stem = stem(path);
        let (process, version) = stem.rsplit_once('.').filter(|(_, version)| version.starts_with(char::is_numeric))?;
        let model = Self::read(path, bytes, Some(process), ignore).ok()?.pop()?;
        (model.net.id == process).then(|| Self { version: Some(version.into()), ..model })
    }

    /// The process that it is for.
    pub fn process(&self) -> &str {
        self.process.as_deref().unwrap_or(&self.net.id)
    }

    /// Where it allows more than its diagram says.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.net.diagram.iter().flat_map(|diagram| &diagram.notes).map(|note| format!("{}: {note}", self.name))
    }

    /// The models, with those that share a process and have no version made into one that allows what any does.
    ///
    /// Fails unless each can then be told from the others.
    pub fn tell_apart(mut models: Vec<Self>) -> Result<Vec<Self>, String> {
        let unassigned = models.iter().filter(|model| model.process.is_none()).count();
        models.sort_by_key(|model| model.version.is_none());
        let mut distinct: Vec<Self> = Vec::new();
        for model in models {
            if unassigned > 1 && model.process.is_none() && model.net.diagram.is_none() {
                return Err(format!("there are several models, so `{}` needs a `process`", model.name));
            }
            let is_rival = |other: &Self| other.process() == model.process() && other.version == model.version;
            match distinct.iter().position(is_rival) {
                Some(index) => distinct[index] = std::mem::take(&mut distinct[index]).or(model)?,
                None if distinct.iter().all(|other| other.name != model.name) => distinct.push(model),
                None => return Err(format!("two models are called `{}`; give one a `name`", model.name)),
            }
        }
        Ok(distinct)
    }

    /// The same models with the numbers that end their names as versions, if some need one and all of those have one.
    pub fn numbered_by_name(models: &[Self]) -> Option<Vec<Self>> {
        let needs_version = |model: &Self| {
            let is_rival = |other: &&Self| other.process() == model.process() && other.version.is_none();
            model.version.is_none() && models.iter().filter(is_rival).count() > 1
        };
        let numbered = |model: &Self| {
            let version = if needs_version(model) { Some(number_in(&model.name)?) } else { model.version.clone() };
            Some(Self { version, ..model.clone() })
        };
        models.iter().any(needs_version).then(|| models.iter().map(numbered).collect())?
    }

    fn or(self, other: Self) -> Result<Self, String> {
        let process = other.process().to_owned();
        let clash = format!("`{}` and `{}` are both for the process `{process}`", self.name, other.name);
        let mut net = self.net.or(other.net).filter(|_| other.version.is_none()).ok_or(clash)?;
        let note = format!("a case may follow any of these; to give each its version, call it {process}.VERSION.bpmn");
        net.diagram
            .iter_mut()
            .filter(|diagram| !diagram.notes.contains(&note))
            .for_each(|d| d.notes.push(note.clone()));
        let name = if self.name == other.name { self.name } else { format!("{} or {}", self.name, other.name) };
        Ok(Self { name, net, ignore: [self.ignore, other.ignore].concat(), ..self })
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The number that ends the file's part of a model's name, as in `order-v2` or `order.2.bpmn20/billing`.
fn number_in(name: &str) -> Option<String> {
    let file = name.split('/').next()?.trim_end_matches(".bpmn20");
    let digits = &file[file.trim_end_matches(|letter: char| letter.is_ascii_digit()).len()..];
    digits.parse::<u64>().ok().map(|number| number.to_string())
}
