//! Metrics of the daemon as a whole: its accounts, readiness, health and snapshots.

use weir_runtime::accounts::{Accounts, Totals};
use weir_runtime::health::Health;
use weir_runtime::readiness::Readiness;
use weir_runtime::snapshots::SnapshotStatus;
use weir_runtime::sync::Published;
use weir_schemas::Time;

use super::{Collect, Scrape};

impl Collect for Accounts {
    fn collect(&self, scrape: &mut Scrape) {
        let Totals { decoded: _, applied, duplicate, rejected, skipped, set_aside, buffered } = self.counters();
        let outcomes = [
            ("applied", applied),
            ("duplicate", duplicate),
            ("rejected", rejected),
            ("skipped", skipped),
            ("set-aside", set_aside),
        ];
        let help = "Records by what became of them. With the buffered ones, they add up to those decoded.";
        scrape.counters("records_total", help, ["outcome"], outcomes.map(|(outcome, count)| ([outcome], count)));
        scrape.gauge(
            "buffered_records",
            "Records in the event log that the matrix does not hold yet.",
            buffered as f64,
        );
    }
}

impl Collect for Readiness {
    fn collect(&self, scrape: &mut Scrape) {
        scrape.gauge("ready", "1 once the sources' backlog has been read and counted.", f64::from(self.is_ready()));
    }
}

impl Collect for Health {
    fn collect(&self, scrape: &mut Scrape) {
        scrape.gauge("problems", "Parts that are not working; /healthz names them.", self.problems().len() as f64);
    }
}

impl Collect for Published<SnapshotStatus> {
    fn collect(&self, scrape: &mut Scrape) {
        let help = "When the latest snapshot was last known to be current.";
        scrape.gauge("snapshot_timestamp_seconds", help, self.get().current_at.map(Time::seconds));
    }
}
