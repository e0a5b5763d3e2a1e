//! What `weir plugins` and `weir check` say of plugins.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use weir_host::catalogue::{Catalogue, Installed};
use weir_host::config::Section;
use weir_host::setup::Setups;
use weir_runtime::clock;
use weir_schemas::Row;
use weir_sdk::Format;

use crate::output::{OutputFlags, aligned};
use crate::settings::Settings;

const RUNS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Show only this plugin
    name: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
}

weir_schemas::table! {
    struct Listed {
        name: String,
        version: String,
        origin: String,
        about: String,
        commands: Vec<String>,
        settings: String,
    }
}

/// `weir plugins`. The exit status is 1 if a library could not be loaded.
pub fn list(args: &Args, settings: &Settings) -> Result<ExitCode> {
    let catalogue = Catalogue::discover(&settings.plugin_config(), &Catalogue::default())?;
    let is_asked_for = |name: &String| args.name.as_ref().is_none_or(|asked| asked == name);
    let refused = Vec::from_iter(catalogue.refused.iter().filter(|(name, _)| is_asked_for(name)));
    refused.iter().for_each(|(name, why)| tracing::error!("plugin {name}: {why}"));

    let shown = catalogue.plugins.iter().filter(|(name, _)| is_asked_for(name));
    let shown = Vec::from_iter(shown.map(|(_, plugin)| (plugin, section_to_show(plugin, settings))));
    if let (Some(name), true) = (&args.name, shown.is_empty()) {
        bail!("there is no plugin {name}");
    }
    let shown = shown.iter();
    match args.output.format()? {
        Format::Table => {
            let text = Vec::from_iter(shown.map(|(plugin, section)| as_text(plugin, section))).join("\n");
            args.output.write_document(text.as_bytes())
        }
        Format::Json => {
            let json = Value::from_iter(shown.map(|(plugin, section)| as_json(plugin, section)));
            args.output.write_document(format!("{json:#}\n").as_bytes())
        }
        Format::Csv | Format::Parquet => {
            let rows = Vec::from_iter(shown.map(|(plugin, section)| as_row(plugin, section)));
            args.output.write_table(Listed::schema().into(), [Listed::to_batch(&rows)])
        }
    }?;
    Ok(ExitCode::from(u8::from(!refused.is_empty())))
}

/// Checks every plugin as the daemon would, and adds what each would run to `report`.
pub fn check(settings: &Settings, report: &mut String) -> Result<()> {
    let config = settings.plugin_config();
    let setups = Setups::new(&Catalogue::discover(&config, &Catalogue::default())?, &config)?;
    if !setups.refused.is_empty() {
        bail!(Vec::from_iter(setups.refused.iter().map(|(name, why)| format!("plugin {name}: {why}"))).join("\n"));
    }
    for setup in &setups.ready {
        let name = setup.name();
        let Installed { manifest, origin, .. } = &*setup.plugin;
        let stream = setup.check(&settings.risk.scopes).with_context(|| format!("plugins.{name}"))?;
        writeln!(
            report,
            "plugin    {name} {} ({origin}){}",
            manifest.version,
            stream.map_or("", |_| ", with a stream")
        )?;
        for job in &setup.plan.jobs {
            let Some(schedule) = setup.schedules.get(&job.name) else {
                writeln!(report, "  job     {}, on request", job.name)?;
                continue;
            };
            writeln!(report, "  job     {}, at \"{schedule}\" in {}; next runs:", job.name, setup.zone)?;
            for slot in schedule.after(clock::now()).take(RUNS_SHOWN) {
                writeln!(report, "          {}", setup.zone.at(slot).strftime("%a %Y-%m-%d %H:%M %:z"))?;
            }
        }
    }
    Ok(())
}

/// The plugin's section, without the values that its schema marks as secret.
fn section_to_show(plugin: &Installed, settings: &Settings) -> Section {
    let mut section = settings.plugins.get(&plugin.manifest.name).cloned().unwrap_or_default();
    for (key, value) in &mut section {
        if plugin.manifest.settings["properties"][key]["writeOnly"] == true {
            *value = "(hidden)".into();
        }
    }
    section
}

fn commands(plugin: &Installed) -> Vec<String> {
    plugin.manifest.commands.iter().map(|command| command.name.clone()).collect()
}

fn as_row(plugin: &Installed, section: &Section) -> Listed {
    Listed {
        name: plugin.manifest.name.clone(),
        version: plugin.manifest.version.clone(),
        origin: plugin.origin.to_string(),
        about: plugin.manifest.about.clone(),
        commands: commands(plugin),
        settings: json!(section).to_string(),
    }
}

fn as_json(plugin: &Installed, section: &Section) -> Value {
    let Listed { name, version, origin, about, commands, .. } = as_row(plugin, section);
    json!({
        "name": name,
        "version": version,
        "origin": origin,
        "about": about,
        "commands": commands,
        "settings": section,
        "schema": plugin.manifest.settings,
    })
}

fn as_text(plugin: &Installed, section: &Section) -> String {
    let Listed { name, version, origin, about, commands, .. } = as_row(plugin, section);
    let mut text = format!("{name} {version} ({origin})\n  {about}\n");
    if !commands.is_empty() {
        text += &format!("  commands: {}\n", commands.join(", "));
    }
    let schema = plugin.manifest.settings["properties"].as_object().cloned().unwrap_or_default();
    let keys = schema.keys().chain(section.keys().filter(|key| !schema.contains_key(*key)));
    let rows = Vec::from_iter(keys.map(|key| {
        let property = schema.get(key).unwrap_or(&Value::Null);
        let value = section.get(key).or(property.get("default")).filter(|value| !value.is_null());
        let meaning = property["description"].as_str().and_then(|text| text.split("\n\n").next()).unwrap_or_default();
        vec![key.clone(), value.map(Value::to_string).unwrap_or_default(), meaning.replace('\n', " ")]
    }));
    if !rows.is_empty() {
        let table = aligned(&[("setting", false), ("value", false), ("meaning", false)], rows);
        text.extend(table.lines().map(|line| format!("  {line}\n")));
    }
    text
}
