use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::InputState;
use crate::testing::{Received, Running};

fn source(glob: &Path, more: Value) -> Result<DirectorySource, SettingsError> {
    let mut settings = json!({"paths": [glob], "created": "new", "modified": "changed", "deleted": "gone"});
    more.as_object().into_iter().flatten().for_each(|(key, value)| settings[key] = value.clone());
    DirectorySource::new(serde_json::from_value(settings).expect("well-formed settings"))
}

/// The activity and case of each event, sorted.
fn changes(received: &Received) -> Vec<String> {
    let events = received.batches.iter().flat_map(|batch| batch.iter());
    let mut changes: Vec<_> =
        events.map(|event| format!("{} {}", event.activity(), event.case().unwrap_or_default())).collect();
    changes.sort();
    changes
}

#[test]
fn what_changed_while_stopped_is_caught_up_on() {
    let inbox = tempfile::tempdir().unwrap();
    let mut received = Received::default();
    let mut source = source(inbox.path(), json!({"from": "latest"})).unwrap();
    ["kept", "edited", "removed"].iter().for_each(|name| fs::write(inbox.path().join(name), "1").unwrap());
    received.run_once(&mut source).unwrap();
    fs::write(inbox.path().join("edited"), "12").unwrap();
    fs::write(inbox.path().join("added"), "").unwrap();
    fs::remove_file(inbox.path().join("removed")).unwrap();
    received.run_once(&mut source).unwrap();
    received.run_once(&mut source).unwrap();
    assert_eq!(changes(&received), ["changed edited", "gone removed", "new added"]);
}

#[test]
fn an_event_has_its_case_and_attributes_from_the_name_and_the_time_of_arrival() {
    let inbox = tempfile::tempdir().unwrap();
    let mut received = Received::default();
    let path = inbox.path().join("north-17.xml");
    fs::write(&path, "<a/>").unwrap();
    fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::write(inbox.path().join("17.sig"), "").unwrap();
    let exists = json!({"signed": inbox.path().join("{case}.sig"), "archived": inbox.path().join("old/{name}")});
    let settings = json!({"pattern": r"^(?<bank>\w+)-(?<case>\d+)\.xml$", "exists": exists, "process": "pay"});
    received.run_once(&mut source(inbox.path(), settings).unwrap()).unwrap();

    assert_eq!(changes(&received), ["new 17"]);
    let event = received.batches[0].get(0);
    let attributes = json!({"name": "north-17.xml", "path": path, "size": 4, "change": "created", "bank": "north", "archived": false, "signed": true});
    assert_eq!(serde_json::from_str::<Value>(event.attributes().unwrap()).unwrap(), attributes);
    assert!(event.process() == Some("pay") && event.time().seconds() > 1e9);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_gone_before_the_next_look_is_not_missed() {
    let inbox = tempfile::tempdir().unwrap();
    fs::create_dir(inbox.path().join("north")).unwrap();
    let mut running = Running::start(source(&inbox.path().join("**/*.xml"), json!({})).unwrap(), Received::default());
    running.until(|received| received.caught_up);
    for name in ["ignored.tmp", "a.xml", "north/b.xml"] {
        fs::write(inbox.path().join(name), "").unwrap();
        fs::remove_file(inbox.path().join(name)).unwrap();
    }
    fs::write(inbox.path().join("c.xml"), "stays").unwrap();
    running.until(|received| received.cases().len() >= 5);
    assert_eq!(changes(&running.stop()), ["gone a.xml", "gone b.xml", "new a.xml", "new b.xml", "new c.xml"]);
}

#[test]
#[cfg(target_os = "linux")]
fn such_a_file_has_the_times_at_which_it_came_and_went_and_not_that_of_the_look() {
    let inbox = tempfile::tempdir().unwrap();
    let mut running = Running::start(source(inbox.path(), json!({"every": "2s"})).unwrap(), Received::default());
    running.until(|received| received.caught_up);
    fs::write(inbox.path().join("a"), "").unwrap();
    fs::remove_file(inbox.path().join("a")).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let before_the_look = jiff::Timestamp::now().as_microsecond();
    running.until(|received| received.cases().len() == 2);
    assert!(running.stop().batches.iter().flat_map(|batch| batch.times()).all(|&time| time < before_the_look));
}

#[test]
fn a_missing_directory_is_an_outage_and_not_a_deletion() {
    let root = tempfile::tempdir().unwrap();
    let inbox = root.path().join("in");
    let away = root.path().join("away");
    fs::create_dir(&inbox).unwrap();
    fs::write(inbox.join("a"), "").unwrap();
    let mut received = Received::default();
    received.run_once(&mut source(&inbox, json!({})).unwrap()).unwrap();
    fs::rename(&inbox, &away).unwrap();
    let mut running = Running::start(source(&inbox, json!({})).unwrap(), received);
    running.until(|received| received.all_inputs(|state| matches!(state, InputState::Unreachable(_))));
    fs::rename(&away, &inbox).unwrap();
    running.until(|received| received.caught_up);
    assert_eq!(changes(&running.stop()), ["new a"]);
}

#[test]
fn an_exists_check_on_an_unknown_field_is_refused() {
    let refusal = source(Path::new("in"), json!({"exists": {"moved": "/in/{nmae}"}})).err().unwrap();
    assert_eq!(refusal.to_string(), "exists.moved: events have no field \"nmae\"");
}
