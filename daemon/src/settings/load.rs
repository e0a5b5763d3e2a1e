//! Reads settings from the configuration file and the environment.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use toml::{Table, Value};
use weir_expr::text::{self, MAX_TOML_BYTES, TomlError, without_value};

use super::Settings;

pub const TOKEN_VARIABLE: &str = "WEIR_API_TOKEN";
/// Variables that are read elsewhere.
const NOT_SETTINGS: [&str; 2] = [TOKEN_VARIABLE, "WEIR_CONFIG"];

impl Settings {
    /// The defaults, overridden by `file` and then by the `WEIR_*` variables.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let (mut table, folder) = match file {
            Some(file) => (read(file)?, std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default()),
            None => Default::default(),
        };
        let overridden = overlay(&mut table, variables)?;
        let mut settings = Self::deserialize(table)?;
        // A path in the environment means what it would in a flag.
        let data_dir = overridden.contains(&"data_dir".into()).then(|| settings.data_dir.clone());
        let plugin_path = overridden.contains(&"plugin_path".into()).then(|| settings.plugin_path.clone());
        settings.anchor(&folder);
        settings.plugin_path = plugin_path.unwrap_or(settings.plugin_path);
        Ok(Self { data_dir: data_dir.unwrap_or(settings.data_dir.clone()), folder, ..settings })
    }
}

fn read(path: &Path) -> Result<Table> {
    let unread = || format!("cannot read {}", path.display());
    let text = text::decode(&weir_sdk::read_file(path, MAX_TOML_BYTES).with_context(unread)?).with_context(unread)?;
    let locate = |TomlError { line, message }| anyhow!("{}:{line}: {message}", path.display());
    // Only the file itself has lines to blame.
    text::toml::<Settings>(&text).map_err(locate)?;
    text::toml(&text).map_err(locate)
}

/// Sets `risk.factor` from `WEIR_RISK__FACTOR` and so on, and returns the top-level keys that were touched.
///
/// A variable that resembles no setting is passed over, since it may name a secret or come from Kubernetes.
fn overlay(table: &mut Table, variables: impl Iterator<Item = (String, String)>) -> Result<Vec<String>> {
    let sections = serde_json::to_value(Settings::default())?;
    let sections: Vec<&String> = sections.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    let mut variables: Vec<_> = variables.filter(|(name, _)| !NOT_SETTINGS.contains(&name.as_str())).collect();
    variables.sort();

    let mut touched = Vec::new();
    for (name, text) in variables {
        let Some(path) = name.strip_prefix("WEIR_").map(str::to_lowercase) else { continue };
        let path: Vec<&str> = path.split("__").collect();
        let resembles =
            |known: &&&String| strsim::levenshtein(known, path[0]) <= 2 || path[0].starts_with(&format!("{known}_"));
        if !sections.iter().any(|known| *known == path[0]) {
            match sections.iter().find(resembles) {
                Some(known) => {
                    bail!("{name} is no setting; did you mean WEIR_{}? Keys nest with `__`", known.to_uppercase())
                }
                None if path.len() > 1 => bail!("{name} is no setting"),
                None => continue,
            }
        }
        // `20` may be meant as a number or as text: whichever the setting takes.
        let mut refusal = None;
        for value in text.parse::<Value>().into_iter().chain([Value::String(text.clone())]) {
            let mut changed = table.clone();
            set(&mut changed, &path, value);
            match Settings::deserialize(changed.clone()) {
                Err(error) if !error.message().starts_with("missing field") => refusal = refusal.or(Some(error)),
                _ => {
                    (*table, refusal) = (changed, None);
                    break;
                }
            }
        }
        if let Some(error) = refusal {
            bail!("{name}: {}", without_value(error.message()));
        }
        touched.push(path[0].into());
    }
    Ok(touched)
}

/// A variable's name cannot hold `-` or capitals, so it matches a key of the file that differs only in those.
fn set(table: &mut Table, path: &[&str], value: Value) {
    let [first, rest @ ..] = path else { return };
    let key = table.keys().find(|key| key.to_lowercase().replace(['-', '.'], "_") == *first).cloned();
    let slot = table.entry(key.unwrap_or_else(|| (*first).into())).or_insert_with(|| Table::new().into());
    match slot {
        Value::Table(inner) if !rest.is_empty() => set(inner, rest, value),
        _ => *slot = rest.iter().rev().fold(value, |value, &key| Table::from_iter([(key.into(), value)]).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(file: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        let mut table = file.parse()?;
        overlay(&mut table, variables.iter().map(|&(name, value)| (name.into(), value.into())))?;
        Ok(Settings::deserialize(table)?)
    }

    #[test]
    fn variables_override_the_file_as_the_type_that_the_setting_takes() {
        let file = "[risk]\nfactor = 0.2\nmax_cells = 9\n[sources.My-App]\ntype = 'file'\npaths = ['a']";
        let variables =
            [("WEIR_RISK__FACTOR", "0.3"), ("WEIR_DATA_DIR", "2026"), ("WEIR_SOURCES__MY_APP__LATENESS", "1m")];
        let settings = with(file, &variables).unwrap();
        assert_eq!((settings.risk.factor, settings.risk.max_cells, settings.data_dir), (0.3, 9, "2026".into()));
        assert_eq!(settings.sources["My-App"].lateness, "1m".parse().ok());
    }

    #[test]
    fn a_misspelt_variable_is_an_error_and_a_foreign_one_is_not() {
        for name in ["WEIR_DATADIR", "WEIR_RISK_FACTOR", "WEIR_RISK__FACTR", "WEIR_NO__SUCH"] {
            assert!(with("", &[(name, "0.5")]).unwrap_err().to_string().contains(name));
        }
        assert_eq!(with("", &[("WEIR_SERVICE_HOST", "x"), ("WEIR_KAFKA_PASSWORD", "y")]).unwrap(), Settings::default());
    }
}
