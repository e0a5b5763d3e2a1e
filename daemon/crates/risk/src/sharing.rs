//! How likely two activities are to meet on a resource, were they to run at unrelated times.
//!
//! Two executions overlap in proportion to the sum of their lengths. So that sum is added up over the pairs that the
//! same-resource scope would count if they did overlap.

use foldhash::HashMap;

use crate::span::Span;
use crate::spans::Use;

/// Past this many pairs of activities it gives up, and chance is worked out as in the other scopes.
const MAX_PAIRS: usize = 5_000_000;

#[derive(Debug, Default)]
pub struct Sharing {
    labels: Vec<String>,
    /// By row and column, the mean of that sum over all pairs of their executions.
    lengths: HashMap<(u32, u32), f64>,
}

/// The uses of one resource by one activity.
#[derive(Default)]
struct Users {
    activity: u32,
    all: Sum,
    readers: Sum,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    count: f64,
    length: f64,
}

impl Sharing {
    pub fn of(mut uses: Vec<Use>, executions: &[Span], labels: &[String]) -> Self {
        let mut lengths = HashMap::default();
        uses.sort_unstable_by_key(|used| {
            (used.resource, used.span.case, used.span.activity, used.span.start, used.span.end)
        });
        for of_resource in uses.chunk_by(|a, b| a.resource == b.resource) {
            let cases = of_resource.chunk_by(|a, b| a.span.shares_case(&b.span));
            if cases.clone().nth(1).is_none() {
                continue;
            }
            let users = users(of_resource);
            if lengths.len().max(users.len().pow(2)) > MAX_PAIRS {
                return Self::default();
            }
            add(&mut lengths, &users, 1.0);
            cases.for_each(|of_case| add(&mut lengths, &self::users(of_case), -1.0));
        }
        let mut counts = vec![0.0; labels.len()];
        executions.iter().for_each(|span| counts[span.activity as usize] += 1.0);
        lengths.retain(|&(row, column), length| {
            *length /= f64::max(counts[row as usize] * counts[column as usize], 1.0);
            *length > 0.0
        });
        Self { labels: labels.to_vec(), lengths }
    }

    /// Each row and column, with its mean length.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        let label = |activity: u32| self.labels[activity as usize].as_str();
        self.lengths.iter().map(move |(&(row, column), &length)| (label(row), label(column), length))
    }
}

impl Sum {
    fn add(&mut self, span: &Span) {
        self.count += 1.0;
        // Even executions that take no time meet now and then.
        self.length += (span.end - span.start + 1) as f64;
    }

    /// The lengths of both, over all pairs of one of these with one of the `other`.
    fn with(self, other: Self) -> f64 {
        self.count * other.length + other.count * self.length
    }
}

fn users(uses: &[Use]) -> Vec<Users> {
    let mut users: Vec<Users> = Vec::new();
    for Use { span, only_reads, .. } in uses {
        let place = users.partition_point(|users| users.activity < span.activity);
        if users.get(place).is_none_or(|users| users.activity != span.activity) {
            users.insert(place, Users { activity: span.activity, ..Users::default() });
        }
        users[place].all.add(span);
        if *only_reads {
            users[place].readers.add(span);
        }
    }
    users
}

fn add(lengths: &mut HashMap<(u32, u32), f64>, users: &[Users], sign: f64) {
    for row in users {
        for column in users {
            let length = row.all.with(column.all) - row.readers.with(column.readers);
            *lengths.entry((row.activity, column.activity)).or_default() += sign * length;
        }
    }
}
