//! `include`, `exclude` and `rename`.

use regex::Regex;
use weir_expr::text::composed;
use weir_schemas::Event;

use super::{FilterError, FilterSettings};

#[derive(Debug)]
pub(super) struct Activities {
    include: Vec<Regex>,
    exclude: Vec<Regex>,
    rename: Vec<(Regex, String)>,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    Drop,
    Keep,
    Rename(String),
}

impl Activities {
    /// `None` if the settings leave every activity alone.
    pub fn new(settings: &FilterSettings) -> Result<Option<Self>, FilterError> {
        let patterns =
            |flag, texts: &[String]| texts.iter().map(|text| pattern(flag, text)).collect::<Result<Vec<_>, _>>();
        let include = patterns("include", &settings.include)?;
        let exclude = patterns("exclude", &settings.exclude)?;
        let rename = settings.rename.iter().map(|text| renaming(text)).collect::<Result<Vec<_>, _>>()?;
        Ok((include.len() + exclude.len() + rename.len() > 0).then_some(Self { include, exclude, rename }))
    }

    /// A pattern may name an activity as it was or as it is renamed, with its process or without.
    pub fn judge(&self, event: Event<'_>) -> Verdict {
        let old = event.activity();
        let replace = |name: String, (regex, text): &(Regex, String)| regex.replace_all(&name, text).into_owned();
        let new = Some(self.rename.iter().fold(old.to_owned(), replace)).filter(|new| !new.is_empty() && new != old);
        let mut names: Vec<String> = new.iter().cloned().chain([old.to_owned()]).collect();
        if let Some(process) = event.process() {
            names.extend(names.clone().iter().map(|name| format!("{process}/{name}")));
        }
        let any_matches =
            |patterns: &[Regex]| patterns.iter().any(|regex| names.iter().any(|name| regex.is_match(name)));
        if any_matches(&self.exclude) || !(self.include.is_empty() || any_matches(&self.include)) {
            return Verdict::Drop;
        }
        new.map_or(Verdict::Keep, Verdict::Rename)
    }
}

fn pattern(flag: &'static str, text: &str) -> Result<Regex, FilterError> {
    let text = &composed(text);
    let wildcards = || format!("(?s)^{}$", regex::escape(text).replace(r"\*", ".*").replace(r"\?", "."));
    let regex = if text.starts_with('^') { Regex::new(text) } else { Regex::new(&wildcards()) };
    regex.map_err(|error| FilterError::new(flag, text, error))
}

fn renaming(text: &str) -> Result<(Regex, String), FilterError> {
    let text = &composed(text);
    let (regex, replacement) = text
        .rsplit_once('=')
        .filter(|(regex, _)| !regex.is_empty())
        .ok_or_else(|| FilterError::new("rename", text, r"write it as REGEX=TEXT, such as \d+={id}"))?;
    Ok((Regex::new(regex).map_err(|error| FilterError::new("rename", text, error))?, replacement.into()))
}
