//! The plugin's tests. Random ones are seeded, and held to the brute force in `oracle`.

mod bpmn;
mod commands;
mod dialects;
mod engines;
mod live;
mod live_properties;
mod logs;
mod oracle;
mod random;
mod scenario_properties;
mod scenarios;
mod shapes;

use std::path::Path;

use weir_lpo_verify::net::Net;
use weir_lpo_verify::read;

/// The company of Bergenthum, Desel, Juhás and Lorenz, "Can I Execute My Scenario In Your Net?", from its description.
const COMPANY: &str = include_str!("../files/company.pnml");

fn net(text: &str) -> Net {
    read::net(Path::new("model"), text.as_bytes(), None).expect("a valid model")
}

fn refusal(text: &str) -> String {
    read::nets(Path::new("model"), text.as_bytes()).expect_err("an invalid model").to_string()
}

/// A `.pn` file from lists with commas between their items.
fn pn(transitions: &str, places: &str, arcs: &str) -> String {
    format!(".type pn\n.transitions\n{transitions}\n.places\n{places}\n.arcs\n{arcs}\n").replace(',', "\n")
}
