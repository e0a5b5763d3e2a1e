//! Plays a test's instantiation and animation. It is handed reports and the time, and hands back orders.

use std::collections::{BTreeMap, HashMap};

use weir_expr::text::composed;
use weir_report::wording::counted;
use weir_schemas::{Status, Time};

use super::player::Player;
use super::protocol::{Order, Report};
use crate::instance::{Data, Run};
use crate::judge::{Objection, Verdict};
use crate::suite::{self, Animation, Test};

pub struct Stage<'t> {
    test: &'t Test,
    players: Vec<Player<'t>>,
    by_name: HashMap<String, usize>,
    unfinished: usize,
    /// What falls due, by time and then in the order planned.
    cues: BTreeMap<(Time, u64), (usize, Cue<'t>)>,
    planned: u64,
    applied: Vec<bool>,
    objections: Vec<Objection>,
    pub orders: Vec<Order>,
}

enum Cue<'t> {
    Start,
    Suspend(i64, Box<Cue<'t>>),
    Resume,
    /// Signal, complete or fail as the animation says, for the nth run of its activity.
    Act {
        task: String,
        nth: usize,
        waits: bool,
        animation: Option<&'t Animation>,
    },
}

impl<'t> Stage<'t> {
    /// Instances are named `prefix` and a number.
    pub fn new(test: &'t Test, prefix: &str, now: Time) -> Self {
        let (players, by_name, cues, objections, orders) = Default::default();
        let applied = vec![false; test.animate.len()];
        let mut stage = Self { test, players, by_name, unfinished: 0, cues, planned: 0, applied, objections, orders };
        for schema in &test.instances {
            for nth in 0..schema.count {
                let place = stage.players.len();
                let player = Player::new(test, schema, prefix, place + 1, nth + 1 == schema.count);
                stage.by_name.insert(player.case.clone(), place);
                stage.players.push(player);
                if nth == 0 || schema.order == suite::Order::Parallel {
                    let wait =
                        schema.interval.micros().saturating_mul(nth as i64).saturating_add(schema.delay.micros());
                    stage.plan(now.plus(wait), place, Cue::Start);
                }
            }
        }
        stage.unfinished = stage.players.len();
        stage
    }

    pub fn is_over(&self) -> bool {
        self.unfinished == 0
    }

    pub fn next_cue(&self) -> Option<Time> {
        self.cues.first_key_value().map(|(&(time, _), _)| time)
    }

    /// Acts on the cues that are due.
    pub fn advance(&mut self, now: Time) {
        while let Some(due) = self.cues.first_entry().filter(|due| due.key().0 <= now) {
            let (place, cue) = due.remove();
            match self.players[place].suspended_until {
                _ if self.players[place].is_finished => {}
                Some(until) if !matches!(cue, Cue::Resume) => self.plan(until, place, cue),
                _ => self.perform(place, cue, now),
            }
        }
    }

    /// Takes a report about an instance. An error means that the driver makes no sense.
    pub fn hear(&mut self, report: Report, now: Time) -> Result<(), String> {
        let place = |name: &str| {
            let started = self.by_name.get(name).copied().filter(|&place| self.players[place].instance.whole.is_some());
            started.ok_or_else(|| format!("the driver speaks of an instance {name:?} that was never started"))
        };
        match report {
            Report::Started { instance, task, activity, inputs, waits } => {
                let activity = composed(&activity).into_owned();
                let run = Run { activity, start: Some(now), inputs, task: Some(task), ..Run::default() };
                self.started(place(&instance)?, run, waits)?;
            }
            Report::Ended { instance, task, status, outputs } => {
                let place = place(&instance)?;
                let player = &mut self.players[place];
                let run =
                    player.active.remove(&task).ok_or(format!("the driver ends a task {task:?} that is not active"))?;
                let run = &mut player.instance.runs[run];
                (run.end, run.status, run.outputs) = (Some(now), status, outputs);
            }
            Report::Finished { instance, status, data, error, case } => {
                let place = place(&instance)?;
                let player = &mut self.players[place];
                (player.error, player.case) = (error, case.unwrap_or(instance));
                self.finish(place, Some((status, data)), now);
            }
            Report::Error { message } => return Err(format!("the driver gave up: {message}")),
            Report::Ready | Report::Pong => {}
        }
        Ok(())
    }

    /// The instances that were started, and what was wrong with the run, apart from its assertions.
    pub fn close(mut self) -> (Vec<Player<'t>>, Vec<Objection>) {
        // One that was given up has its objection already.
        let is_given_up = |player: &Player<'_>| {
            player.is_finished && player.instance.whole.as_ref().is_some_and(|whole| whole.end.is_none())
        };
        for player in self.players.iter().filter(|player| !is_given_up(player)) {
            let name = Some(player.instance.name.as_str());
            self.objections.extend(player.wrong_outcome().map(|message| Objection::new(Verdict::Fail, name, message)));
        }
        // Without its fault or signal, a test would pass having tried nothing.
        let steps = self.test.animate.iter().map(|step| step.get_ref()).zip(&self.applied);
        let idle = steps.filter(|&(step, &applied)| step.interferes() && !applied);
        let mut doubts =
            Vec::from_iter(idle.map(|(step, _)| format!("the animation of `{}` never applied", step.activity)));
        let unstarted = self.players.extract_if(.., |player| player.instance.whole.is_none()).count();
        doubts.extend((unstarted > 0).then(|| format!("{} never started", counted(unstarted, "instance"))));
        self.objections.extend(doubts.into_iter().map(|doubt| Objection::new(Verdict::Inconclusive, None, doubt)));
        (self.players, self.objections)
    }

    fn started(&mut self, place: usize, run: Run, waits: bool) -> Result<(), String> {
        let (player, task, now) = (&mut self.players[place], run.task.clone().unwrap_or_default(), run.began());
        if player.active.insert(task.clone(), player.instance.runs.len()).is_some() {
            return Err(format!("the driver starts a task {task:?} that is already active"));
        }
        let nth = *player.runs_of.entry(run.activity.clone()).and_modify(|runs| *runs += 1).or_insert(1);
        let applies = |step: &Animation| {
            let can_act = waits || step.signal.is_some() || step.suspend.is_some();
            can_act && step.activity.matches(&run.activity) && step.run.is_none_or(|only| only == nth)
        };
        let found = self.test.animate.iter().map(|step| step.get_ref()).enumerate().find(|(_, step)| applies(step));
        found.iter().for_each(|&(index, _)| self.applied[index] = true);
        player.instance.runs.push(run);

        let animation = found.map(|(_, step)| step);
        let mut cue = Cue::Act { task, nth, waits, animation };
        if let Some(length) = animation.and_then(|step| step.suspend) {
            cue = Cue::Suspend(length.micros(), Box::new(cue));
        }
        self.plan(now.plus(animation.map_or(0, |step| step.delay.micros())), place, cue);
        Ok(())
    }

    fn perform(&mut self, place: usize, cue: Cue<'t>, now: Time) {
        let player = &mut self.players[place];
        let instance = player.instance.name.clone();
        let outcome = match cue {
            Cue::Start => player.start(now).map(|order| self.orders.push(order)),
            Cue::Suspend(length, then) => {
                player.suspended_until = Some(now.plus(length));
                self.orders.push(Order::Suspend { instance: instance.clone() });
                self.plan(now.plus(length), place, Cue::Resume);
                self.plan(now.plus(length), place, *then);
                Ok(())
            }
            Cue::Resume => {
                player.suspended_until = None;
                self.orders.push(Order::Resume { instance: instance.clone() });
                Ok(())
            }
            Cue::Act { task, nth, waits, animation } => {
                let signal = animation.and_then(|step| step.signal.clone());
                self.orders.extend(signal.map(|name| Order::Signal { instance: instance.clone(), name }));
                let is_ours = waits && !animation.is_some_and(|step| step.hold);
                let answer = if is_ours { player.answer(task, nth, animation) } else { Ok(None) };
                answer.map(|order| self.orders.extend(order))
            }
        };
        if let Err((verdict, message)) = outcome {
            self.objections.push(Objection::new(verdict, Some(&instance), message));
            self.finish(place, None, now);
        }
    }

    /// With no `ending`, the instance is given up.
    fn finish(&mut self, place: usize, ending: Option<(Status, Data)>, now: Time) {
        let player = &mut self.players[place];
        if std::mem::replace(&mut player.is_finished, true) {
            return;
        }
        self.unfinished -= 1;
        if let Some((whole, (status, data))) = player.instance.whole.as_mut().zip(ending) {
            (whole.end, whole.status, whole.outputs) = (Some(now), status, data);
        }
        if player.schema.order == suite::Order::Sequence && !player.is_last_of_schema {
            let due = now.plus(player.schema.interval.micros());
            self.plan(due, place + 1, Cue::Start);
        }
    }

    fn plan(&mut self, due: Time, place: usize, cue: Cue<'t>) {
        self.planned += 1;
        self.cues.insert((due, self.planned), (place, cue));
    }
}
