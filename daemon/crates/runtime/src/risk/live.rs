//! The daemon's matrices, as any thread may ask for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use weir_expr::Period;
use weir_pipeline::{Coverage, RowCounts, why_no_executions, why_no_overlaps};
use weir_risk::{ALL_TIME, Ends, History, Matrix, Scope, Window, window_until};
use weir_schemas::Time;
use weir_store::Position;

use super::RiskSettings;
use crate::health::Problems;
use crate::sync::Locked;

/// What is read from history is reused for this many times as long as reading it took.
const REUSE_FACTOR: u32 = 10;
const NEW_MAPPING: &str = "; give a new --data-dir too, as records that were already read keep their mapping";
const ONLY_SERVED: &str = "snapshots have only the matrices of all time and of risk.windows";

/// The latest counts, and what has been worked out from their history.
pub struct LiveRisk {
    settings: RiskSettings,
    progress: Mutex<RiskProgress>,
    counted: Mutex<Option<Arc<Counted>>>,
    /// By window. `None` is the whole, of which only estimates come from history.
    cache: Mutex<BTreeMap<Option<Period>, CachedWindow>>,
    /// Held while history is read. One window is read at a time, which bounds the memory.
    reading_history: Mutex<()>,
    /// Why nothing more is counted, if that is so.
    parked: Mutex<Option<String>>,
    /// The only windows that there are, if they come from a snapshot.
    served: Mutex<Option<BTreeMap<Option<Period>, Window>>>,
}

/// How far the risk consumer has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct RiskProgress {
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
    /// What became of them.
    pub rows: RowCounts,
}

/// The counter at one moment.
pub struct Counted {
    pub version: Version,
    pub matrices: BTreeMap<Scope, Matrix>,
    pub history: Arc<History>,
    pub coverage: Coverage,
}

/// What the matrices of every window depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// The events that have been counted.
    pub events: u64,
    /// Where windows end: at the newest end that is not in the future.
    pub window_end: Time,
}

/// What was read from history for one version of the counts.
#[derive(Clone)]
struct CachedWindow {
    version: Version,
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
            cache: Mutex::default(),
            reading_history: Mutex::default(),
            parked: Mutex::default(),
            served: Mutex::default(),
        }
    }

    /// Which matrices are kept.
    pub fn settings(&self) -> &RiskSettings {
        &self.settings
    }

    /// How far the consumer has got.
    pub fn progress(&self) -> RiskProgress {
        *self.progress.locked()
    }

    /// Why nothing more is counted, if that is so.
    pub fn parked(&self) -> Option<String> {
        self.parked.locked().clone()
    }

    /// What is wrong, by part.
    pub fn problems(&self) -> Problems {
        Problems::from_iter(self.parked().map(|why| ("matrix".into(), format!("parked until a restart: {why}"))))
    }

    /// It changes whenever a matrix may have.
    pub fn version(&self) -> Option<Version> {
        Some(self.counted().ok()?.version)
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
        matrix.with_context(|| format!("the scope {scope} is not kept; add it to risk.scopes and restart"))
    }

    /// Whether its matrices come from another process's snapshots, and so cannot be counted anew.
    pub fn is_served(&self) -> bool {
        self.served.locked().is_some()
    }

    /// Every scope over `window`. Unless it must be `fresh`, what was slow to read from history may be a little old.
    pub fn window(&self, window: Option<Period>, fresh: bool) -> Result<Window> {
        if let Some(served) = &*self.served.locked() {
            return served.get(&window).cloned().context(ONLY_SERVED);
        }
        let mut lock = None;
        loop {
            let counted = self.counted()?;
            let window = window.filter(|&window| !counted.history.fits_in(&counted.ends(window)));
            let is_usable = |cached: &CachedWindow| {
                cached.version == counted.version || (!fresh && Instant::now() < cached.reuse_until)
            };
            let known = self.cache.locked().get(&window).filter(|cached| is_usable(cached)).cloned();
            let cached = match known {
                Some(cached) => cached,
                None if lock.is_some() => self.read_window(&counted, window)?,
                None => {
                    // Whoever holds the lock may be reading this very window, so look again afterwards.
                    lock = Some(self.reading_history.locked());
                    continue;
                }
            };
            return Ok(self.complete(&counted, window, &cached.window));
        }
    }

    /// Every scope for the executions that have one of these `ends`. It is read from history each time.
    pub fn between(&self, ends: &Ends) -> Result<Window> {
        ensure!(!self.is_served(), ONLY_SERVED);
        let _alone = self.reading_history.locked();
        let mut found = self.counted()?.history.matrices(ends)?;
        self.weigh(&mut found.matrices);
        Ok(found)
    }

    /// The ends of the executions in `window`, by default all time.
    pub fn ends(&self, window: Option<Period>) -> Result<Ends> {
        let counted = self.counted()?;
        Ok(window.map_or(ALL_TIME, |window| counted.ends(window)))
    }

    /// Like [`Self::window`], but at once, from what has been read before.
    pub fn known_window(&self, window: Option<Period>) -> Option<Window> {
        if let Some(served) = &*self.served.locked() {
            return served.get(&window).cloned();
        }
        let counted = self.counted().ok()?;
        let window = window.filter(|&window| !counted.history.fits_in(&counted.ends(window)));
        let read = self.cache.locked().get(&window).map(|cached| cached.window.clone());
        Some(self.complete(&counted, window, &read.or(window.is_none().then(Window::default))?))
    }

    /// Why the first scope's matrix is empty, if it is.
    pub fn why_empty(&self) -> Option<String> {
        self.why_empty_in(self.settings.scope())
    }

    /// Why the matrix of `scope` over all time is empty, if it is.
    pub fn why_empty_in(&self, scope: Scope) -> Option<String> {
        let counted = self.counted().ok()?;
        let RiskProgress { events, rows, .. } = self.progress();
        if events > 0 && rows.applied == 0 {
            return Some(format!("the filter drops every event ({events} in all)"));
        }
        if let Coverage { executions: 0, too_long, instants, unfinished, .. } = counted.coverage {
            let blames_mapping = too_long == 0 && instants + unfinished > 0;
            return Some(why_no_executions(counted.coverage) + if blames_mapping { NEW_MAPPING } else { "" });
        }
        let others = counted.matrices.iter().map(|(&scope, matrix)| (scope, matrix.overlapping_pairs()));
        counted.matrices.get(&scope)?.is_empty().then(|| why_no_overlaps(scope, others))
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut RiskProgress)) {
        change(&mut self.progress.locked());
    }

    /// Shows the `windows` of a snapshot that was `written` elsewhere. `history` has only the latest executions.
    pub(crate) fn serve(
        &self,
        windows: BTreeMap<Option<Period>, Window>,
        history: History,
        coverage: Coverage,
        rows: RowCounts,
        written: Time,
    ) {
        let events = rows.applied + rows.filtered + rows.repeats;
        let version = Version { events, window_end: history.newest().unwrap_or(written).min(written) };
        let matrices = windows.get(&None).map(|whole| whole.matrices.clone()).unwrap_or_default();
        *self.served.locked() = Some(windows);
        *self.counted.locked() = Some(Arc::new(Counted { version, matrices, history: history.into(), coverage }));
        self.update(|progress| *progress = RiskProgress { events, rows, saved_at: Some(written), ..*progress });
    }

    pub(super) fn park(&self, why: String) {
        *self.parked.locked() = Some(why);
    }

    /// `counted` is called only for a new `version`, as building matrices is not free.
    pub(super) fn publish(&self, version: Version, counted: impl FnOnce() -> Counted) {
        if self.version() != Some(version) {
            let mut counted = counted();
            self.weigh(&mut counted.matrices);
            *self.counted.locked() = Some(Arc::new(counted));
        }
    }

    fn weigh(&self, matrices: &mut BTreeMap<Scope, Matrix>) {
        matrices.values_mut().for_each(|matrix| *matrix = matrix.clone().weighted(self.settings.weights));
    }

    fn counted(&self) -> Result<Arc<Counted>> {
        self.counted.locked().clone().context("the matrix is not loaded yet")
    }

    fn read_window(&self, counted: &Counted, window: Option<Period>) -> Result<CachedWindow> {
        let began = Instant::now();
        let mut found = match window {
            Some(window) => counted.history.matrices(&counted.ends(window))?,
            None => {
                Window { matrices: [(self.settings.scope(), counted.history.estimates()?)].into(), truncated: false }
            }
        };
        self.weigh(&mut found.matrices);
        let rest = began.elapsed() * REUSE_FACTOR;
        let cached = CachedWindow { version: counted.version, reuse_until: Instant::now() + rest, window: found };
        if window.is_none_or(|window| self.settings.windows.contains(&window)) {
            self.cache.locked().insert(window, cached.clone());
        }
        Ok(cached)
    }

    /// The matrices of `window`, given what was `read` from history. Over all time, that is only the estimates.
    fn complete(&self, counted: &Counted, window: Option<Period>, read: &Window) -> Window {
        if window.is_some() {
            return read.clone();
        }
        let estimates = read.matrices.get(&self.settings.scope()).cloned().unwrap_or_default();
        let matrices =
            counted.matrices.iter().map(|(&scope, matrix)| (scope, matrix.clone().with_estimates_of(&estimates)));
        Window { matrices: matrices.collect(), truncated: false }
    }
}

impl Counted {
    fn ends(&self, window: Period) -> Ends {
        window_until(self.version.window_end, window.micros())
    }
}
