//! A web shop with orders, restocking and refunds, and three planted faults:
//!
//! - `reserve stock` often fails when it overlaps `update stock` of the same product, and is then tried again;
//! - about one order in 150 waits a minute or more before it is packed, and a quarter of those wait 20 minutes;
//! - about one order in 200 is packed and shipped without `charge card`.

use std::collections::{BTreeMap, VecDeque};

use rand::prelude::*;
use rand_distr::{Exp1, StandardNormal};
use serde_json::{Value, json};
use weir_schemas::Time;

const SECOND: f64 = 1e6;
/// Restocking is planned this far ahead of orders, so that an order can tell what it will run into.
const LOOKAHEAD: i64 = 60_000_000;
const PRODUCTS: [&str; 12] =
    ["kettle", "lamp", "mug", "rug", "clock", "vase", "chair", "mirror", "pillow", "shelf", "stool", "tray"];

pub struct Shop {
    rng: StdRng,
    next_order: Time,
    next_restock: Time,
    next_refund: Time,
    stock_updates: VecDeque<(&'static str, (Time, Time))>,
    /// Records by their end, and a serial number to keep ties apart.
    planned: BTreeMap<(Time, u64), Value>,
    records: u64,
    cases: u64,
}

/// A case being planned, and the time that it has reached.
struct Case {
    id: String,
    product: &'static str,
    now: Time,
}

impl Shop {
    pub fn open(time: Time) -> Self {
        let rng = StdRng::seed_from_u64(7);
        Self {
            rng,
            next_order: time,
            next_restock: time,
            next_refund: time,
            stock_updates: VecDeque::new(),
            planned: BTreeMap::new(),
            records: 0,
            cases: 0,
        }
    }

    /// The records of the executions that have ended by `now`, in that order.
    pub fn run_until(&mut self, now: Time) -> impl Iterator<Item = Value> + use<> {
        while self.next_restock <= now.plus(LOOKAHEAD) {
            self.restock(self.next_restock);
            self.next_restock = self.after_a_gap(self.next_restock, 5.0);
        }
        while self.next_order <= now {
            self.order(self.next_order);
            self.next_order = self.after_a_gap(self.next_order, 0.5);
        }
        while self.next_refund <= now {
            self.refund(self.next_refund);
            self.next_refund = self.after_a_gap(self.next_refund, 4.0);
        }
        self.stock_updates.retain(|&(_, (_, end))| end >= now);
        let later = self.planned.split_off(&(now.plus(1), 0));
        std::mem::replace(&mut self.planned, later).into_values()
    }

    fn order(&mut self, time: Time) {
        let mut case = self.case("order", time);
        self.step(&mut case, "place order", "orders", 0.3);
        self.step(&mut case, "check fraud", "scoring", 0.9);
        for _ in 0..5 {
            let (start, end) = self.next_interval(&mut case, 0.4);
            let mut updates = self.stock_updates.iter().filter(|&&(product, _)| product == case.product);
            let races = updates.any(|&(_, (from, to))| from <= end && start <= to);
            let fails = self.rng.random_bool(if races { 0.8 } else { 0.01 });
            self.record(&case, "reserve stock", "inventory", (start, end), fails);
            if !fails {
                break;
            }
        }
        if !self.rng.random_bool(1.0 / 200.0) {
            self.step(&mut case, "charge card", "payments", 1.2);
        }
        if self.rng.random_bool(1.0 / 150.0) {
            let minutes = if self.cases.is_multiple_of(4) { 20 } else { 1 };
            case.now = self.after_a_gap(case.now.plus(minutes * 60 * SECOND as i64), 20.0);
        }
        self.step(&mut case, "pack parcel", "warehouse", 2.0);
        self.step(&mut case, "ship parcel", "carrier", 0.7);
        self.step(&mut case, "send email", "mail", 0.2);
    }

    fn restock(&mut self, time: Time) {
        let mut case = self.case("restock", time);
        self.step(&mut case, "count shelf", "warehouse", 1.5);
        let update = self.step(&mut case, "update stock", "inventory", 0.6);
        self.stock_updates.push_back((case.product, update));
    }

    fn refund(&mut self, time: Time) {
        let mut case = self.case("refund", time);
        self.step(&mut case, "review return", "orders", 1.0);
        self.step(&mut case, "refund card", "payments", 0.8);
        self.step(&mut case, "send email", "mail", 0.2);
    }

    fn case(&mut self, kind: &str, now: Time) -> Case {
        self.cases += 1;
        // The first products sell best.
        let product = PRODUCTS[(self.rng.random::<f64>().powi(2) * PRODUCTS.len() as f64) as usize];
        Case { id: format!("{kind}-{}", self.cases), product, now }
    }

    fn step(&mut self, case: &mut Case, activity: &str, resource: &str, seconds: f64) -> (Time, Time) {
        let interval = self.next_interval(case, seconds);
        self.record(case, activity, resource, interval, false);
        interval
    }

    /// A short wait, then a log-normal duration around `seconds`.
    fn next_interval(&mut self, case: &mut Case, seconds: f64) -> (Time, Time) {
        let start = self.after_a_gap(case.now, 0.15);
        let spread: f64 = self.rng.sample(StandardNormal);
        case.now = start.plus((seconds * (0.4 * spread).exp() * SECOND) as i64);
        (start, case.now)
    }

    fn after_a_gap(&mut self, time: Time, mean_seconds: f64) -> Time {
        time.plus(1 + (self.rng.sample::<f64, _>(Exp1) * mean_seconds * SECOND) as i64)
    }

    fn record(&mut self, case: &Case, activity: &str, resource: &str, (start, end): (Time, Time), failed: bool) {
        let status = if failed { "failed" } else { "ok" };
        let record = json!({
            "case": case.id, "activity": activity, "start": start, "end": end, "resource": resource, "status": status,
            "product": case.product,
        });
        self.records += 1;
        self.planned.insert((end, self.records), record);
    }
}
