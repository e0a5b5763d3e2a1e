//! A suite's results as one HTML file.

use std::collections::{HashMap, HashSet};

use weir_expr::Period;
use weir_report::graph::{Direction, Edge, Graph, Node, Shape, Tint};
use weir_report::{Element, escape, svg};
use weir_schemas::Time;

use super::{UNTESTED, reasons, rows, totals};
use crate::instance::{Instance, Run, State};
use crate::roadmap::{FeatureResult, Standing, TestResult};
use crate::suite::Suite;

/// The most timelines of one test, those objected to first, and the most runs in one.
const INSTANCES: usize = 200;
const RUNS: usize = 200;
const STYLE: &str = include_str!("page.css");

pub fn page(suite: &Suite, results: &[FeatureResult<'_>]) -> String {
    let name = escape::xml(&suite.name);
    let graph = if suite.features.is_empty() { String::new() } else { feature_graph(suite, results) };
    let features: String = results.iter().map(|feature| section(feature).to_string()).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>{name}</title><style>{STYLE}</style>\n\
         <h1>{name}</h1><p>{}</p>\n{graph}\n{features}\n</html>\n",
        totals(&rows(results))
    )
}

fn feature_graph(suite: &Suite, results: &[FeatureResult<'_>]) -> String {
    let tint = |standing| match standing {
        Standing::Pass => Tint::Green,
        Standing::Fail => Tint::Red,
        Standing::Inconclusive => Tint::Yellow,
        Standing::Blocked => Tint::Grey,
        Standing::Untested => Tint::Plain,
    };
    let mut graph = Graph::new("Features, each after those that it needs", Direction::Right);
    let mut nodes = HashMap::new();
    for (name, feature) in results.iter().filter_map(|feature| Some((feature.name?, feature))) {
        let node = graph.add(Node::new(name).shape(Shape::Rounded).note(feature.title).tint(tint(feature.standing)));
        nodes.insert(name, node);
        suite.features[name].needs.iter().for_each(|need| graph.connect(Edge::new(nodes[need.as_str()], node)));
    }
    let shown = Standing::ALL.iter().filter(|&&standing| results.iter().any(|feature| feature.standing == standing));
    shown.for_each(|&standing| graph.legend(tint(standing), standing.as_str()));
    graph.svg()
}

fn section(feature: &FeatureResult<'_>) -> Element {
    let heading = Element::new("h2").text(format!("{} {}", feature.name.unwrap_or("Tests"), feature.title));
    let untested = feature.tests.is_empty().then(|| Element::new("p").attr("class", "untested").text(UNTESTED));
    Element::new("section")
        .child(heading)
        .children(untested)
        .children(feature.tests.iter().map(|test| details(feature, test)))
}

fn details(feature: &FeatureResult<'_>, result: &TestResult<'_>) -> Element {
    let verdict = Element::new("b").attr("class", result.standing).text(result.standing);
    let summary = Element::new("summary").child(verdict).text(format!(" {}", result.test.name));
    let mut details = folded(summary, result.standing > Standing::Blocked);
    reasons(feature, result).into_iter().for_each(|reason| details.push(Element::new("p").text(reason)));
    let Some(trial) = &result.trial else { return details };
    if !trial.stderr.is_empty() {
        details.push(Element::new("pre").text(&trial.stderr));
    }
    let objected: HashSet<&str> =
        trial.objections.iter().filter_map(|objection| objection.instance.as_deref()).collect();
    let mut instances: Vec<&Instance> = trial.crowd.instances().iter().collect();
    instances.sort_by_key(|instance| !objected.contains(instance.name.as_str()));
    let shown = instances.into_iter().take(INSTANCES).enumerate();
    details.children(shown.map(|(place, instance)| {
        folded(Element::new("summary").text(&instance.name), place == 0).child(timeline(instance))
    }))
}

fn folded(summary: Element, is_open: bool) -> Element {
    let details = Element::new("details").child(summary);
    if is_open { details.attr("open", "") } else { details }
}

fn timeline(instance: &Instance) -> Element {
    const WIDTH: f64 = 640.0;
    const LANE: f64 = 18.0;
    let (runs, (first, last)) = (&instance.runs[..instance.runs.len().min(RUNS)], instance.span());
    let left = 12.0 + runs.iter().map(|run| svg::text_width(&run.activity)).fold(0.0, f64::max);
    let x = |time: Time| left + WIDTH * (time.0 - first.0) as f64 / (last.0 - first.0).max(1) as f64;
    let bottom = LANE * runs.len() as f64 + 4.0;

    let mut picture = svg::document(left + WIDTH + 8.0, bottom + LANE, &instance.name);
    for (lane, run) in runs.iter().enumerate() {
        let (top, from, to) = (LANE * lane as f64 + 4.0, x(run.began()), x(run.end.unwrap_or(last)));
        picture.push(svg::text((left - 6.0, top + 11.0), &run.activity).attr("text-anchor", "end"));
        picture.push(svg::rect((left, top), WIDTH + 3.0, LANE - 4.0).attr("fill", "#f4f5f7"));
        picture.push(
            svg::rect((from, top), (to - from).max(3.0), LANE - 4.0)
                .attr("fill", colour(run))
                .child(svg::tooltip(facts(run))),
        );
    }
    picture.child(
        svg::text((left + WIDTH, bottom + 12.0), Period::from_micros(last.0 - first.0)).attr("text-anchor", "end"),
    )
}

fn colour(run: &Run) -> &'static str {
    match run.state() {
        State::Completed => "#0b62c4",
        State::Failed => "#c0261c",
        State::Cancelled => "#9aa3b2",
        State::Active => "#e0a526",
    }
}

fn facts(run: &Run) -> String {
    let (inputs, outputs) = (serde_json::json!(run.inputs).to_string(), serde_json::json!(run.outputs).to_string());
    format!("{}: {}\nin: {inputs:.500}\nout: {outputs:.500}", run.activity, run.state())
}
