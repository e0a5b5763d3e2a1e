//! How a stream's updates change the stored findings.

use std::collections::HashMap;

use rusqlite::{Connection, params};
use weir_order::{Instance, Outcome};
use weir_schemas::{Finding, FindingStatus, Time};

use super::FindingCounts;
use super::groups::{Group, GroupSizes};
use super::row::FindingRow;

/// The position of a finding that a recomputation has not found again yet.
const UNCONFIRMED: i64 = -1;
/// That of one which no recomputation could find again.
const EXEMPT: i64 = -2;

/// What a stream concluded from one entry of the event log.
#[derive(Clone, Debug)]
pub struct FindingsUpdate {
    /// The entry's position. A finding that a later entry has changed is left alone.
    pub position: u64,
    /// The oldest position in history. A replay cannot withdraw a finding from before it, as it lacks its events.
    pub history_from: u64,
    /// The findings, and the instances that were replayed.
    pub outcome: Outcome,
    /// Only findings from this time on are news, to be pushed. `None` where a recomputation goes over old ground.
    pub news_from: Option<Time>,
}

/// Changes findings inside a transaction, and the counts with them.
pub struct Writer<'a> {
    pub connection: &'a Connection,
    pub counts: &'a mut FindingCounts,
    /// What the groups will have grown by.
    pub growth: &'a mut GroupSizes,
}

impl Writer<'_> {
    pub fn record(&mut self, stream: &str, update: &FindingsUpdate, now: Time) -> rusqlite::Result<()> {
        let Outcome { findings, replayed } = &update.outcome;
        // A replay goes through every state of a finding again, and only the last is of interest.
        let last: HashMap<&str, usize> = findings.iter().enumerate().map(|(i, finding)| (&*finding.id, i)).collect();
        let withdrawable = update.history_from.cast_signed()..update.position.cast_signed();
        for instance in replayed {
            for stored in self.of_instance(stream, instance)? {
                if withdrawable.contains(&stored.position) && !last.contains_key(&*stored.finding.id) {
                    self.withdraw(stored, update.position, update.news_from.is_some())?;
                }
            }
        }
        let mut latest = findings.iter().enumerate().filter(|(i, finding)| last[&*finding.id] == *i);
        latest.try_for_each(|(_, finding)| self.upsert(stream, finding, update, now))
    }

    pub fn exempt(&mut self, stream: &str, instance: &Instance, until: Time) -> rusqlite::Result<()> {
        let sql = r#"UPDATE findings SET position = ? WHERE "case" = ? AND process IS ? AND stream = ? AND time <= ?"#;
        let values = params![EXEMPT, instance.case, instance.process, stream, until.0];
        self.connection.prepare_cached(sql)?.execute(values).map(drop)
    }

    pub fn mark_unconfirmed(&mut self, stream: &str) -> rusqlite::Result<()> {
        let reported = "UPDATE streams SET position = max(position, ifnull(
                        (SELECT max(position) FROM findings WHERE stream = ?1), 0)) WHERE name = ?1";
        self.connection.execute(reported, [stream])?;
        let remember = "INSERT OR IGNORE INTO announced_before
                        SELECT stream, id, change, iif(change > (SELECT min(delivered) FROM targets), NULL, status)
                        FROM findings WHERE stream = ? AND announced IS NOT NULL";
        self.connection.execute(remember, [stream])?;
        let sql = "UPDATE findings SET position = ? WHERE stream = ? AND position != ?";
        self.connection.execute(sql, params![UNCONFIRMED, stream, EXEMPT]).map(drop)
    }

    /// Makes news of the findings whose status a recomputation has changed in silence.
    pub fn announce_recomputed(&mut self, stream: &str) -> rusqlite::Result<()> {
        let changed = "SELECT change FROM announced_before AS before JOIN findings USING (stream, id, change)
                       WHERE stream = ? AND before.status IS NOT findings.status ORDER BY change";
        let mut select = self.connection.prepare(changed)?;
        let changes: Vec<i64> = select.query_map([stream], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut renumber = self.connection.prepare("UPDATE findings SET change = ? WHERE change = ?")?;
        for change in changes {
            renumber.execute([self.next_change(), change])?;
        }
        self.connection.execute("DELETE FROM announced_before WHERE stream = ?", [stream]).map(drop)
    }

    pub fn withdraw_unconfirmed(&mut self, stream: &str, since: Time, position: u64) -> rusqlite::Result<()> {
        let sql = "SELECT * FROM findings WHERE stream = ? AND position = ? AND time >= ? AND status != 'withdrawn'
                   AND change > ? ORDER BY change LIMIT 10000";
        let mut after = 0;
        loop {
            let rows = FindingRow::select(self.connection, sql, params![stream, UNCONFIRMED, since.0, after])?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = last.change;
            rows.into_iter().try_for_each(|stored| self.withdraw(stored, position, true))?;
        }
    }

    pub fn evict_past(&mut self, limit: i64) -> rusqlite::Result<()> {
        let surplus = self.counts.stored.values().sum::<i64>() - limit;
        if surplus <= 0 {
            return Ok(());
        }
        let mut evict = self.connection.prepare_cached(
            "DELETE FROM findings WHERE change IN (SELECT change FROM findings ORDER BY change LIMIT ?) RETURNING *",
        )?;
        for stored in evict.query_map([surplus], FindingRow::read)? {
            self.count(&stored?.finding, -1);
            self.counts.evicted += 1;
        }
        Ok(())
    }

    fn of_instance(&self, stream: &str, instance: &Instance) -> rusqlite::Result<Vec<FindingRow>> {
        let sql = r#"SELECT * FROM findings WHERE "case" = ? AND process IS ? AND stream = ?"#;
        FindingRow::select(self.connection, sql, params![instance.case, instance.process, stream])
    }

    fn upsert(&mut self, stream: &str, finding: &Finding, update: &FindingsUpdate, now: Time) -> rusqlite::Result<()> {
        let position = update.position.cast_signed();
        let announced = update.news_from.is_some_and(|from| finding.time >= from).then_some(now.0);
        let sql = "SELECT * FROM findings WHERE id = ? AND stream = ?";
        let Some(old) = FindingRow::select(self.connection, sql, [&finding.id, stream])?.pop() else {
            *self.counts.raised.entry((finding.rule.clone(), finding.kind)).or_default() += 1;
            let change = self.next_change();
            return self.put(&FindingRow {
                change,
                finding: finding.clone(),
                stream: stream.into(),
                position,
                announced,
            });
        };
        // One entry never reopens a finding that it resolved. If it seems to, recovery is repeating the entry.
        let is_repeat = old.position == position && old.finding.status == FindingStatus::Resolved;
        let is_unchanged = old.position != UNCONFIRMED && old.finding == *finding;
        if old.position > position || is_unchanged || (is_repeat && finding.status == FindingStatus::Open) {
            return Ok(());
        }
        self.count(&old.finding, -1);
        let is_news = update.news_from.is_some() && old.finding.status != finding.status;
        let change = if is_news { self.next_change() } else { old.change };
        let announced = announced.filter(|_| is_news && finding.status == FindingStatus::Open).or(old.announced);
        self.put(&FindingRow { change, finding: finding.clone(), stream: old.stream, position, announced })
    }

    fn withdraw(&mut self, mut stored: FindingRow, position: u64, is_news: bool) -> rusqlite::Result<()> {
        if stored.finding.status == FindingStatus::Withdrawn {
            return Ok(());
        }
        self.count(&stored.finding, -1);
        stored.finding.status = FindingStatus::Withdrawn;
        stored.position = position.cast_signed();
        if is_news {
            stored.change = self.next_change();
        }
        self.put(&stored)
    }

    fn next_change(&mut self) -> i64 {
        self.counts.last_change += 1;
        self.counts.last_change
    }

    fn put(&mut self, stored: &FindingRow) -> rusqlite::Result<()> {
        self.count(&stored.finding, 1);
        stored.write(self.connection)
    }

    fn count(&mut self, finding: &Finding, count: i64) {
        *self.counts.stored.entry((finding.rule.clone(), finding.kind, finding.status)).or_default() += count;
        self.counts.revision += 1;
        self.growth.add(Group::of(finding), count);
    }
}
