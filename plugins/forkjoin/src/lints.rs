//! Misuses of the framework, judged over all paths of a task.

use std::collections::BTreeMap;

use crate::effects::Subtasks;
use crate::java::{Method, Site, TaskKind};
use crate::report::{LintKind, Location};
use crate::run::{Ending, Manner, Run, Spawn, World};

/// The message of each lint, by its place and kind.
pub type Lints = BTreeMap<(Site, LintKind), String>;

pub fn never_joined<'a>(
    world: &mut World<'a>,
    subtasks: &mut Subtasks<'a>,
    runs: &[Run<'a>],
    locate: impl Fn(Site) -> Location,
    lints: &mut Lints,
) {
    for run in runs.iter().filter(|run| run.ending == Ending::Returned && !run.threw) {
        for spawn in run.spawns.iter().filter(|spawn| spawn.end() == usize::MAX && !run.escaped.contains(&spawn.task)) {
            let is_completer =
                world.class_of(spawn.task).and_then(|class| world.lookup.task_kind(class)) == Some(TaskKind::Completer);
            // A task that was made elsewhere, and forks itself when it is told to, is for its maker to join.
            let is_anothers = !world.terms.is_new(spawn.task)
                && spawn.node.called() == Some("fork")
                && spawn.node.child("object").is_none();
            if is_completer
                || is_anothers
                || run.spawns.iter().any(|other| subtasks.effects(world, other.child).awaited.contains(&spawn.task))
            {
                continue;
            }
            let message = format!(
                "{} is not joined {}, so its result and any exception are lost",
                handle(spawn),
                leaving(run, spawn.node.site(), &locate)
            );
            lints.entry((spawn.node.site(), LintKind::NeverJoined)).or_insert(message);
        }
    }
}

/// Finds the joins that on every path leave nothing to run beside the task that they wait for.
pub fn serial_joins(runs: &[Run<'_>], locate: impl Fn(Site) -> Location, lints: &mut Lints) {
    let mut verdicts: BTreeMap<_, Option<(Site, LintKind, String)>> = BTreeMap::new();
    for run in runs.iter().filter(|run| !run.threw) {
        for (index, spawn) in run.spawns.iter().enumerate().filter(|(_, spawn)| spawn.manner == Manner::Forked) {
            let Some(join) = spawn.joined.map(|step| &run.steps[step]) else { continue };
            let alone =
                !run.spawns.iter().enumerate().any(|(position, other)| position != index && other.overlaps(spawn));
            let verdict = if spawn.serial {
                let message = "the stream is lazy, so it joins each task before it forks the next; \
                               collect the forked tasks first";
                Some((spawn.node.site(), LintKind::SerialStream, message.into()))
            } else {
                let message = || {
                    let (task, fork) = (handle(spawn), locate(spawn.node.site()).seen_from(&locate(join.site).file));
                    let advice = "so nothing runs in parallel; do the other work first";
                    format!("{task} is joined right after its fork at {fork}, {advice}")
                };
                (spawn.idle && alone).then(|| (join.site, LintKind::JoinRightAfterFork, message()))
            };
            let known = verdicts.entry((spawn.node.id(), join.node.id())).or_insert_with(|| verdict.clone());
            *known = known.take().and(verdict);
        }
    }
    lints.extend(verdicts.into_values().flatten().map(|(site, kind, message)| ((site, kind), message)));
}

pub fn missing_complete<'a>(
    world: &World<'a>,
    compute: Method<'a>,
    runs: &[Run<'a>],
    locate: impl Fn(Site) -> Location,
    lints: &mut Lints,
) {
    // An empty body marks a task that only relays its subtasks' signals.
    let is_relay = compute.body().is_some_and(|body| body.first().is_none());
    if is_relay || runs.iter().any(|run| run.completion.by_hand) {
        return;
    }
    let searches = runs.iter().any(|run| run.completion.completes_root);
    let children = || runs.iter().flat_map(|run| &run.spawns).map(|spawn| &world.children[spawn.child]);
    for run in runs.iter().filter(|run| run.ending == Ending::Returned) {
        let completion = &run.completion;
        let Some(lacking) = completion.lacking else { continue };
        // A field that every subtask inherits is null only if the whole computation was set up wrongly.
        let is_defensive = completion.null_fields.iter().any(|&(name, value)| {
            children().next().is_some() && children().all(|child| child.field(name) == Some(value))
        });
        if is_defensive || (searches && completion.polled) {
            continue;
        }
        let cause = match completion.signals {
            0 => "nothing calls tryComplete() or the like".into(),
            _ => format!("the pending count is {lacking} too high, or a tryComplete() is missing,"),
        };
        let site = run.returned_at.unwrap_or(run.steps[0].site);
        lints
            .entry((site, LintKind::MissingComplete))
            .or_insert(format!("{cause} {}, so the task never completes", leaving(run, site, &locate)));
    }
}

fn handle(spawn: &Spawn<'_>) -> String {
    let variable = spawn
        .node
        .child("object")
        .filter(|object| object.kind() == "identifier" && spawn.node.called() == Some("fork"));
    variable.map_or("the forked task".into(), |variable| format!("`{}`", variable.text()))
}

/// How `run` ends, for a message at `heading`.
fn leaving(run: &Run<'_>, heading: Site, locate: impl Fn(Site) -> Location) -> String {
    let at_return = |site| format!("before the return at {}", locate(site).seen_from(&locate(heading).file));
    run.returned_at.map_or("before compute() ends".into(), at_return)
}
