//! Metrics of rules. Their labels come from the rules files, and never from events.

use weir_rules::{Latency, RuleStatistics};
use weir_runtime::rules::LiveRules;

use super::{Collect, Scrape};

impl Collect for LiveRules {
    fn collect(&self, scrape: &mut Scrape) {
        let rules = self.statistics();
        let by_rule = |figure: fn(&RuleStatistics) -> u64| rules.iter().map(move |rule| ([&rule.rule], figure(rule)));

        let open = by_rule(|rule| rule.open).map(|(labels, count)| (labels, count as f64));
        scrape.gauges("rule_open_instances", "Instances that have begun and not finished.", ["rule"], open);

        let overdue = by_rule(|rule| rule.overdue).map(|(labels, count)| (labels, count as f64));
        scrape.gauges(
            "rule_overdue_instances",
            "Open instances that wait for a step past its deadline.",
            ["rule"],
            overdue,
        );

        let finished = rules.iter().flat_map(|rule| {
            let counts = [("in_time", rule.finished - rule.late), ("late", rule.late)];
            counts.map(|(timeliness, count)| ([rule.rule.as_str(), timeliness], count))
        });
        let help = "Instances that finished, by whether they missed a deadline on the way.";
        scrape.counters("rule_finished_total", help, ["rule", "timeliness"], finished);

        let outcomes = rules.iter().flat_map(|rule| {
            let counts = [
                ("started", rule.started),
                ("finished", rule.finished),
                ("cancelled", rule.cancelled),
                ("expired", rule.expired),
            ];
            counts.map(|(outcome, count)| ([rule.rule.as_str(), outcome], count))
        });
        let help = "Instances that started, finished, were cancelled, or were given up for their age or number.";
        scrape.counters("rule_instances_total", help, ["rule", "outcome"], outcomes);

        let matches =
            rules.iter().flat_map(|rule| rule.matches.iter().map(|(step, count)| ([&rule.rule, step], *count)));
        scrape.counters("rule_step_events_total", "Events that matched a step.", ["rule", "step"], matches);

        let help = "Events that named no instance, or on which an expression failed.";
        scrape.counters("rule_errors_total", help, ["rule"], by_rule(|rule| rule.errors));

        let latencies = rules.iter().flat_map(|rule| {
            rule.latencies.iter().map(|link| ([&rule.rule, &link.from, &link.to], &link.counts[..], link.seconds))
        });
        let help = "Event time from one step of an instance to the next.";
        scrape.histograms("rule_step_latency_seconds", help, ["rule", "from", "to"], &Latency::BOUNDS, latencies);
    }
}
