//! `weir demo`: a simulated shop, fed as JSON through the same decoder and pipeline as any other source.

mod shop;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use weir_decode::{Decoder, Mapping};
use weir_expr::Period;
use weir_host::catalogue::Catalogue;
use weir_risk::Scope;
use weir_runtime::clock;
use weir_sources::{Delivery, InputState, Link, Source, SourceError, SourceReport};

use self::shop::Shop;
use crate::settings::Settings;

/// The shop has been open this long when the demo starts, so that there is something to see at once.
const HEAD_START: Period = Period::from_secs(15 * 60);
const INPUT: &str = "simulation";
const MODEL: &str = "shop.bpmn";

/// The demo's settings, with everything that it stores in `folder`.
pub fn settings(folder: &Path) -> Result<Settings> {
    let mut settings = Settings { data_dir: folder.join("data"), folder: folder.into(), ..Settings::default() };
    settings.risk.scopes = Scope::ALL.into();
    settings.risk.windows = vec![Period::from_secs(5 * 60), Period::from_secs(60 * 60)];
    settings.history.max_size = bytesize::ByteSize::mib(256);
    settings.rules.paths = vec![folder.join("order.toml")];
    std::fs::write(&settings.rules.paths[0], include_str!("rules.toml"))?;
    for plugin in ["prioritise", "suspects"] {
        let every_minute = serde_json::json!({ "schedule": "* * * * *", "keep": 5 });
        settings.plugins.insert(plugin.into(), serde_json::from_value(every_minute)?);
    }
    std::fs::write(folder.join(MODEL), include_str!("shop.bpmn"))?;
    settings.plugins.insert("lpo-verify".into(), serde_json::from_value(serde_json::json!({ "model": MODEL }))?);
    // The demo also works in a build that lacks these plugins.
    let installed = Catalogue::discover(&settings.plugin_config(), &Catalogue::default())?.plugins;
    settings.plugins.retain(|name, _| installed.contains_key(name));
    settings.validate()?;
    Ok(settings)
}

pub fn source() -> Result<Box<dyn Source>> {
    Ok(Box::new(ShopSource(Decoder::new(&Mapping::default())?)))
}

struct ShopSource(Decoder);

impl Source for ShopSource {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let mut shop = Shop::open(clock::now().plus(-HEAD_START.micros()));
        let mut messages = self.0.messages();
        link.send(SourceReport::Inputs(vec![INPUT.into()]))?;
        for round in 0u64.. {
            for record in shop.run_until(clock::now()) {
                messages.push(Some(record.to_string().as_bytes()), || INPUT.into());
            }
            link.deliver(Delivery { input: INPUT.into(), decoded: messages.finish(), ..Delivery::default() })?;
            link.send(SourceReport::Progress { input: INPUT.into(), state: InputState::AtEnd, lag: 0 })?;
            if round == 0 {
                link.send(SourceReport::CaughtUp)?;
            }
            link.sleep(Duration::from_millis(250))?;
        }
        Ok(())
    }
}
