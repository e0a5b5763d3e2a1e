//! The daemon's matrices, as any thread may ask for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use weir_expr::Period;
use weir_risk::{Coverage, History, Matrix, Scope, Window};
use weir_schemas::Time;
use weir_store::Position;

use super::{RiskSettings, why_no_executions, why_no_overlaps};
use crate::sync::Locked;

/// What is read from history is reused for this many times as long as reading it took.
const REUSE: u32 = 10;

/// The latest counts, and what has been worked out from their history.
pub struct LiveRisk {
    settings: RiskSettings,
    progress: Mutex<Progress>,
    counted: Mutex<Option<Arc<Counted>>>,
    /// By window. `None` is the whole, of which only failure lift comes from history.
    studies: Mutex<BTreeMap<Option<Period>, Study>>,
    /// Studies run one at a time, which bounds their memory.
    studying: Mutex<()>,
}

/// How far the risk consumer has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The next entry to read.
    pub read: Position,
    /// The end of what the published matrices hold.
    pub counted: Position,
    /// The position of its newest checkpoint.
    pub saved: Position,
    /// When that checkpoint was last known to be current.
    pub saved_at: Option<Time>,
    /// The events before `counted`.
    pub events: u64,
    /// Those of them that the filter dropped.
    pub filtered: u64,
}

/// The ledger at one moment.
pub struct Counted {
    pub events: u64,
    pub matrices: BTreeMap<Scope, Matrix>,
    pub history: Arc<History>,
    pub coverage: Coverage,
}

#[derive(Clone)]
struct Study {
    events: u64,
    reuse_until: Instant,
    window: Window,
}

impl LiveRisk {
    /// Empty until a consumer publishes its counts.
    pub fn new(settings: RiskSettings) -> Self {
        Self {
            settings,
            progress: Mutex::default(),
            counted: Mutex::default(),
            studies: Mutex::default(),
            studying: Mutex::default(),
        }
    }

    /// Which matrices are kept.
    pub fn settings(&self) -> &RiskSettings {
        &self.settings
    }

    /// How far the consumer has got.
    pub fn progress(&self) -> Progress {
        *self.progress.locked()
    }

    /// How many executions are counted, and how many are left out.
    pub fn coverage(&self) -> Coverage {
        self.counted().map(|counted| counted.coverage).unwrap_or_default()
    }

    /// The executions that the matrices hold.
    pub fn history(&self) -> Result<Arc<History>> {
        Ok(self.counted()?.history.clone())
    }

    /// The matrix of `scope` (by default the first) over `window` (by default all time). It may have to read history.
    pub fn matrix(&self, scope: Option<Scope>, window: Option<Period>) -> Result<Matrix> {
        self.pick(&self.window(window, true)?, scope)
    }

    /// The matrix of `scope` among those of a window.
    pub fn pick(&self, window: &Window, scope: Option<Scope>) -> Result<Matrix> {
        let scope = scope.unwrap_or(self.settings.scope());
        let matrix = window.matrices.get(&scope).cloned();
        matrix.with_context(|| format!("the scope {scope} is not kept; add it to risk.scopes and run `weir rebuild`"))
    }

    /// Every scope over `window`. Unless it must be `fresh`, what was dear to read from history may be a little old.
    pub fn window(&self, window: Option<Period>, fresh: bool) -> Result<Window> {
        let mut turn = None;
        loop {
            let counted = self.counted()?;
            let window = window.filter(|window| !counted.history.fits_in(window.micros()));
            let will_do =
                |study: &Study| study.events == counted.events || (!fresh && Instant::now() < study.reuse_until);
            let known = self.studies.locked().get(&window).filter(|study| will_do(study)).cloned();
            let study = match known {
                Some(study) => study,
                None if turn.is_some() => self.study(&counted, window)?,
                None => {
                    // Whoever has the turn may be studying this very window, so look again afterwards.
                    turn = Some(self.studying.locked());
                    continue;
                }
            };
            return Ok(self.present(&counted, window, &study.window));
        }
    }

    /// Like [`Self::window`], but at once, from what has been read before.
    pub fn known_window(&self, window: Option<Period>) -> Option<Window> {
        let counted = self.counted().ok()?;
        let window = window.filter(|window| !counted.history.fits_in(window.micros()));
        let studied = self.studies.locked().get(&window).map(|study| study.window.clone());
        Some(self.present(&counted, window, &studied.or(window.is_none().then(Window::default))?))
    }

    /// Why the first scope's matrix is empty, if it is.
    pub fn why_empty(&self) -> Option<String> {
        let counted = self.counted().ok()?;
        let scope = self.settings.scope();
        let Progress { events, filtered, .. } = self.progress();
        if events > 0 && filtered == events {
            return Some(format!("the filter drops every event ({events} in all)"));
        }
        if counted.coverage.executions == 0 {
            return Some(why_no_executions(counted.coverage));
        }
        let others = counted.matrices.iter().map(|(&scope, matrix)| (scope, matrix.overlapping_pairs()));
        counted.matrices.get(&scope)?.is_empty().then(|| why_no_overlaps(scope, others))
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.locked());
    }

    /// `counted` is called only if there are new `events`, as building matrices is not free.
    pub(super) fn publish(&self, events: u64, counted: impl FnOnce() -> Counted) {
        if !self.counted().is_ok_and(|last| last.events == events) {
            let mut counted = counted();
            counted.matrices.values_mut().for_each(|matrix| *matrix = matrix.clone().weighted(self.settings.weights));
            *self.counted.locked() = Some(Arc::new(counted));
        }
    }

    fn counted(&self) -> Result<Arc<Counted>> {
        self.counted.locked().clone().context("the matrix is not loaded yet")
    }

    fn study(&self, counted: &Counted, window: Option<Period>) -> Result<Study> {
        let began = Instant::now();
        let mut found = match window {
            Some(window) => counted.history.window(window.micros())?,
            None => Window { matrices: [(self.settings.scope(), counted.history.lift()?)].into(), truncated: false },
        };
        found.matrices.values_mut().for_each(|matrix| *matrix = matrix.clone().weighted(self.settings.weights));
        let rest = began.elapsed() * REUSE;
        let study = Study { events: counted.events, reuse_until: Instant::now() + rest, window: found };
        if window.is_none_or(|window| self.settings.windows.contains(&window)) {
            self.studies.locked().insert(window, study.clone());
        }
        Ok(study)
    }

    fn present(&self, counted: &Counted, window: Option<Period>, studied: &Window) -> Window {
        if window.is_some() {
            return studied.clone();
        }
        let lift = studied.matrices.get(&self.settings.scope()).cloned().unwrap_or_default();
        let matrices = counted.matrices.iter().map(|(&scope, matrix)| (scope, matrix.clone().with_lift_of(&lift)));
        Window { matrices: matrices.collect(), truncated: false }
    }
}
