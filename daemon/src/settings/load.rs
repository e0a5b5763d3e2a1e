//! Lays the configuration file, the environment and flags over each other.
//!
//! The `config` crate parses and merges the layers. Each is checked as it is added, since only then is it known which
//! line or variable a mistake is in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use config::{Config, FileFormat, Format, Map, Value, ValueKind};
use serde::{Deserialize, Deserializer};
use weir_expr::text::{self, MAX_TOML_BYTES, without_value};

use super::{Settings, yaml};

pub const TOKEN_VARIABLE: &str = "WEIR_API_TOKEN";
/// Variables that are read elsewhere.
const NOT_SETTINGS: [&str; 2] = [TOKEN_VARIABLE, "WEIR_CONFIG"];
/// Far more levels than any setting has. Merging is recursive.
const MAX_VARIABLE_DEPTH: usize = 32;

/// Why layers do not make settings, and at which key.
pub(super) type Mistake = serde_path_to_error::Error<serde_json::Error>;

impl Settings {
    /// The defaults, overridden by `file`, then by the `WEIR_*` variables, then by those `flags` that are not null.
    pub fn load(file: Option<&Path>, flags: &[(&str, serde_json::Value)]) -> Result<Self> {
        let mut layers = file.map_or_else(|| Ok(Config::default()), read)?;
        let variables = variables(std::env::vars_os().filter_map(as_text))?;
        for variable in &variables {
            layers = variable.lay_over(&layers)?;
        }
        for (key, flag) in flags.iter().filter(|(_, flag)| !flag.is_null()) {
            layers = with_value(&layers, &[(*key).into()], Value::deserialize(flag)?)?;
        }
        let written = settings_of(layers.cache)?
            .map_err(|mistake| anyhow!("{}: {}", mistake.path(), explain(mistake.inner())))?;

        let mut settings = written.clone();
        if let Some(file) = file {
            let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
            settings.anchor(&folder);
            settings.folder = folder;
        }
        // A path in the environment means what it would in a flag.
        for variable in &variables {
            match variable.path[0].as_str() {
                "data_dir" => settings.data_dir.clone_from(&written.data_dir),
                "plugin_path" => settings.plugin_path.clone_from(&written.plugin_path),
                _ => {}
            }
        }
        Ok(settings)
    }
}

/// `path`, unless it is a URL, which would make a local folder with a name like `s3:`.
pub fn local_folder(path: PathBuf) -> Result<PathBuf, String> {
    let is_scheme = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
    };
    match path.to_string_lossy().split_once(":/") {
        // The rest of a URL may hold a password.
        Some((scheme, _)) if is_scheme(scheme) => {
            Err(format!("the data directory is a URL ({scheme}:), and must be a folder on a local or mounted disk"))
        }
        _ => Ok(path),
    }
}

pub(super) fn data_dir<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    local_folder(PathBuf::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn read(path: &Path) -> Result<Config> {
    let unread = || format!("cannot read {}", path.display());
    let text = text::decode(&weir_sdk::read_file(path, MAX_TOML_BYTES).with_context(unread)?).with_context(unread)?;
    let locate = |line: usize, message: &str| anyhow!("{}:{line}: {}", path.display(), explain(message));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let sections = if extension == "yaml" || extension == "yml" {
        let (sections, lines) = yaml::parse(&text).map_err(|error| locate(error.line, &error.message))?;
        if let Err(mistake) = settings_of(sections.clone().into())? {
            let message = mistake.inner().to_string();
            return Err(locate(lines.of(&mistake, unknown_key(&message)), &message));
        }
        sections
    } else {
        // `config` forgets where each value stood, and the parser beneath it does not.
        text::toml::<Settings>(&text).map_err(|error| locate(error.line, &error.message))?;
        FileFormat::Toml.parse(None, &text).map_err(|error| anyhow!(error)).with_context(unread)?
    };
    // `config` takes a top-level key for a path such as `a.b[9]`. By now each is known to be the name of a section.
    let mut file = Config::builder();
    for (name, section) in sections {
        file = file.set_default(name, section)?;
    }
    Ok(file.build()?)
}

/// The settings that merged layers hold. They go through JSON because `config`'s own reader would round `2.5` to a
/// whole number and quote values, which may be secrets, in its errors.
fn settings_of(layers: Value) -> Result<Result<Settings, Mistake>> {
    Ok(serde_path_to_error::deserialize(layers.try_deserialize::<serde_json::Value>()?))
}

/// serde's message without the value that it quotes, and with the key that may be meant.
fn explain(message: impl ToString) -> String {
    let message = without_value(&message.to_string());
    let Some(unknown) = unknown_key(&message) else { return message };
    // After the unknown key, the message lists the known ones in backquotes.
    match text::nearest(unknown, message.split('`').skip(3).step_by(2)) {
        Some(nearest) => format!("{message}; did you mean `{nearest}`?"),
        None => message,
    }
}

fn unknown_key(message: &str) -> Option<&str> {
    message.strip_prefix("unknown field `")?.split('`').next()
}

/// `layers` with `value` in place of what they have at `path`, which begins with the name of a section.
fn with_value(layers: &Config, path: &[String], value: Value) -> Result<Config> {
    // The path goes in as nested tables, because `config` has no way to write a key with a dot or a slash in one.
    let nest = |value: Value, key: &String| Value::from(Map::from_iter([(key.clone(), value)]));
    let lay = |layers: Config, value: Value| {
        Config::builder().add_source(layers).set_override(&path[0], path[1..].iter().rev().fold(value, nest))?.build()
    };
    // Tables are merged, so the old value is cleared first: `{ env = .. }` over `{ file = .. }` would be no secret.
    let cleared = lay(layers.clone(), ValueKind::Nil.into())?;
    Ok(lay(cleared, value)?)
}

/// A variable that names a setting, as `WEIR_RISK__FACTOR` does `risk.factor`.
struct Variable {
    name: String,
    /// The keys, in lower case.
    path: Vec<String>,
    text: String,
}

fn as_text((name, value): (std::ffi::OsString, std::ffi::OsString)) -> Option<(String, String)> {
    name.into_string().ok().zip(value.into_string().ok())
}

/// Those of `environment` that are settings, by name.
///
/// A variable that resembles no setting is passed over, since it may name a secret or come from Kubernetes.
fn variables(environment: impl Iterator<Item = (String, String)>) -> Result<Vec<Variable>> {
    let defaults = serde_json::to_value(Settings::default())?;
    let sections: Vec<&String> = defaults.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    let mut environment: Vec<_> = environment.filter(|(name, _)| !NOT_SETTINGS.contains(&name.as_str())).collect();
    environment.sort();

    let mut variables = Vec::new();
    for (name, text) in environment {
        let Some(keys) = name.strip_prefix("WEIR_") else { continue };
        let path: Vec<String> = keys.split("__").map(str::to_lowercase).collect();
        let section = &path[0];
        let resembles =
            |known: &&&String| strsim::levenshtein(known, section) <= 2 || section.starts_with(&format!("{known}_"));
        if path.len() > MAX_VARIABLE_DEPTH {
            bail!("{name} is no setting");
        } else if sections.contains(&section) {
            variables.push(Variable { name, path, text });
        } else if let Some(known) = sections.iter().find(resembles) {
            bail!("{name} is no setting; did you mean WEIR_{}? Keys nest with `__`", known.to_uppercase());
        } else if path.len() > 1 {
            bail!("{name} is no setting");
        }
    }
    Ok(variables)
}

impl Variable {
    /// `20` may be meant as a number or as text, so it is taken as whichever the setting accepts.
    fn lay_over(&self, layers: &Config) -> Result<Config> {
        let path = self.path_in(layers);
        let mut mistakes = Vec::new();
        for value in self.as_toml().into_iter().chain([self.text.clone().into()]) {
            let changed = with_value(layers, &path, value)?;
            match settings_of(changed.cache.clone())?.map_err(|mistake| explain(mistake.inner())) {
                // A later variable may give what is missing.
                Err(message) if !message.starts_with("missing field") => mistakes.push(message),
                _ => return Ok(changed),
            }
        }
        bail!("{}: {}", self.name, mistakes[0])
    }

    /// Its text as a TOML value, if it is one.
    fn as_toml(&self) -> Option<Value> {
        self.text.parse::<toml::Value>().ok()?;
        FileFormat::Toml.parse(None, &format!("value = {}", self.text)).ok()?.swap_remove("value")
    }

    /// A variable's name cannot hold `-`, `.` or small letters, so it matches a key that differs only in those.
    fn path_in(&self, layers: &Config) -> Vec<String> {
        let mut path = self.path.clone();
        let mut value = &layers.cache;
        for step in &mut path {
            let ValueKind::Table(table) = &value.kind else { break };
            let is_meant = |key: &String| key.to_lowercase().replace(['-', '.'], "_") == *step;
            let Some((key, inner)) = table.iter().find(|(key, _)| is_meant(key)) else { break };
            step.clone_from(key);
            value = inner;
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use weir_sources::Secret;

    use super::*;
    use crate::settings::SourceKind;

    const TOML: &str = r#"
        risk.resources = { "Shop/Pay v1.2" = ["DB.main"], "a[0]" = [] }

        [sources.My-App]
        type = "kafka"
        brokers = "b"
        topics = ["t"]
        properties = { "linger.ms" = 5, security.protocol = "SSL" }
        secrets."sasl.password" = { file = "password" }
    "#;

    const YAML: &str = r#"
        risk:
          resources: { Shop/Pay v1.2: [DB.main], "a[0]": [] }
        filter:
          # include: [nothing yet]
        sources:
          My-App:
            type: kafka
            brokers: b
            topics: [t]
            properties: { linger.ms: 5, security: { protocol: SSL } }
            secrets:
              sasl.password: { file: password }
    "#;

    fn with(name: &str, text: &str, environment: &[(&str, &str)]) -> Result<Settings> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join(name);
        std::fs::write(&file, text)?;
        let mut layers = read(&file)?;
        for variable in variables(environment.iter().map(|&(name, value)| (name.into(), value.into())))? {
            layers = variable.lay_over(&layers)?;
        }
        Ok(settings_of(layers.cache)??)
    }

    #[test]
    fn keys_keep_their_case_dots_and_slashes_in_both_formats() {
        let expected: Settings = toml::from_str(TOML).unwrap();
        assert_eq!(expected.risk.resources["Shop/Pay v1.2"], ["DB.main"]);
        assert_eq!(with("weir.toml", TOML, &[]).unwrap(), expected);
        assert_eq!(with("weir.yaml", YAML, &[]).unwrap(), expected);
    }

    #[test]
    fn variables_override_the_file_as_the_type_that_the_setting_takes() {
        let environment = [
            ("WEIR_RISK__FACTOR", "0.3"),
            ("WEIR_RISK__WINDOWS", r#"["1h"]"#),
            ("WEIR_DATA_DIR", "2026"),
            ("WEIR_SOURCES__MY_APP__LATENESS", "1m"),
            ("WEIR_SOURCES__MY_APP__GROUP", "7"),
            ("WEIR_SOURCES__MY_APP__PROPERTIES__LINGER_MS", "9"),
            ("WEIR_SOURCES__MY_APP__SECRETS__SASL_PASSWORD", "{ env = 'PASSWORD' }"),
        ];
        for (name, text) in [("weir.toml", TOML), ("weir.yml", YAML)] {
            let settings = with(name, text, &environment).unwrap();
            assert_eq!(settings.risk.factor, 0.3);
            assert_eq!(settings.risk.windows, ["1h".parse().unwrap()]);
            assert_eq!(settings.risk.resources.len(), 2);
            assert_eq!(settings.data_dir, Path::new("2026"));
            let source = &settings.sources["My-App"];
            assert_eq!(source.lateness, "1m".parse().ok());
            let SourceKind::Kafka(kafka) = &source.kind else { panic!("{source:?}") };
            assert_eq!(kafka.group, "7");
            assert_eq!(Vec::from_iter(kafka.properties.0.values()), ["9", "SSL"]);
            assert_eq!(kafka.secrets["sasl.password"], Secret::Env { env: "PASSWORD".into() });
        }
    }

    #[test]
    fn variables_alone_can_make_a_source() {
        let environment = [("WEIR_SOURCES__APP__PATHS", "['a']"), ("WEIR_SOURCES__APP__TYPE", "file")];
        let expected = with("weir.toml", "sources.app = { type = 'file', paths = ['a'] }", &[]).unwrap();
        assert_eq!(with("weir.toml", "", &environment).unwrap(), expected);
    }

    #[test]
    fn a_misspelt_variable_is_an_error_and_a_foreign_one_is_not() {
        for name in ["WEIR_DATADIR", "WEIR_RISK_FACTOR", "WEIR_RISK__FACTR", "WEIR_NO__SUCH", "WEIR_SNAPSHOTS__KEEP"] {
            assert!(with("weir.toml", "", &[(name, "0.5")]).unwrap_err().to_string().contains(name));
        }
        let foreign = [("WEIR_SERVICE_HOST", "x"), ("WEIR_KAFKA_PASSWORD", "y")];
        assert_eq!(with("weir.toml", "", &foreign).unwrap(), Settings::default());
    }
}
