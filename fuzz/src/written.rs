//! The files and settings that people write.

use std::path::Path;

use weir_expr::{Period, Schedule, text};
use weir_forkjoin::{Options, Source};
use weir_lpo_verify::{read, scenario};
use weir_pipeline::{Filter, FilterSettings};
use weir_prioritise::{Catalogue, Times};
use weir_rules::{RuleFile, Rules};
use weir_schemas::{Events, NewEvent, Time};
use weir_sdk::File;

/// A length of time, or a cron schedule.
pub fn schedule(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(period) = text.parse::<Period>() {
        assert_eq!(period.to_string().parse().ok(), Some(period), "a period does not read back as it is shown");
        return true;
    }
    let Ok(schedule) = text.parse::<Schedule>() else { return false };
    let schedule = schedule.in_zone("Europe/Paris".parse().expect("a known zone"));
    // The night on which that zone's clocks go forward.
    let now = Time(1_774_744_200_000_000);
    assert!(schedule.next(now).is_none_or(|next| next > now) && schedule.previous(now) <= Some(now));
    true
}

/// A `where`, which is CEL or `key=value`.
pub fn condition(bytes: &[u8]) -> bool {
    let settings = FilterSettings { conditions: vec![String::from_utf8_lossy(bytes).into()], ..Default::default() };
    let attributes = Some(r#"{"amount":120.5,"bank":"LV01","order":{"lines":[1,2]}}"#);
    let event = NewEvent { activity: "pay", start: Some(Time(0)), time: Time(5), attributes, ..NewEvent::default() };
    Filter::new(&settings).is_ok_and(|filter| !filter.before_pairing(&Events::from_iter([event])).is_empty())
}

pub fn rules(bytes: &[u8]) -> bool {
    text::decode(bytes).is_ok_and(|text| Rules::compile(&[RuleFile { name: "rules".into(), text }]).is_ok())
}

/// PNML, BPMN or `.pn`.
pub fn model(bytes: &[u8]) -> bool {
    read::nets(Path::new("model"), bytes).is_ok()
}

/// JSON, VipTool's XML or `.run`, which is then verified.
pub fn scenario(bytes: &[u8]) -> bool {
    let net = read::net(Path::new("model"), include_bytes!("../samples/model/booking.pn"), None).expect("a sound net");
    read::scenario(Path::new("scenario"), bytes).is_ok_and(|run| scenario::verify(&net, &run).is_ok())
}

/// A catalogue in any format, or a JUnit report.
pub fn catalogue(bytes: &[u8]) -> bool {
    let [plain, toml] = ["tests", "tests.toml"].map(|path| File { path: path.into(), bytes: bytes.into() });
    Times::read([&plain]).is_ok() || [plain, toml].iter().any(|file| Catalogue::read(file, &Times::default()).is_ok())
}

pub fn java(bytes: &[u8]) -> bool {
    let report = weir_forkjoin::analyse(&[Source::new("T.java", bytes)], Options::default());
    !report.expect("threads can be started").tasks.is_empty()
}
