//! What a database span does, and to which tables.

use super::accesses::{Access, merge};
use super::sql::{self, Table};
use super::wire::Span;

/// The operations of SQL, Redis, MongoDB, Elasticsearch and DynamoDB that only read.
const READS: &str = "\
    select with get mget getrange strlen hget hmget hgetall hexists hkeys hvals hlen hscan exists scan keys type \
    ttl pttl lrange lindex llen smembers sismember smismember scard sscan sinter sunion sdiff srandmember zrange \
    zrevrange zrangebyscore zrevrangebyscore zscore zrank zrevrank zcard zcount zscan xrange xrevrange xread xlen \
    pfcount getbit bitcount find findone getmore aggregate distinct count search msearch query getitem \
    batchgetitem";
/// The operations that touch no data.
const HOUSEKEEPING: &str = "connect begin start commit rollback savepoint release ping auth hello show client pragma";
/// Elsewhere `SET` changes a setting of the session.
const KEY_VALUE_STORES: [&str; 3] = ["redis", "valkey", "memcached"];
/// No real table has a longer name, with that of its database.
const MAX_NAME_BYTES: usize = 512;

/// Attributes that the span lacks are empty.
#[derive(Default)]
pub(super) struct Query<'a> {
    pub system: &'a str,
    pub namespace: &'a str,
    pub collection: &'a str,
    pub operation: &'a str,
    pub text: &'a str,
    /// The span's own.
    pub name: &'a str,
    pub tables: Vec<Table>,
}

impl<'a> Query<'a> {
    /// Works out its tables, once the attributes are in.
    pub fn parsed(mut self) -> Self {
        self.tables = sql::tables(self.text);
        if self.tables.is_empty() && !self.is_housekeeping() {
            let locks = ["FOR UPDATE", "for update"].iter().any(|lock| self.text.contains(lock));
            self.tables
                .push(Table { name: self.collection.into(), is_written: locks || !is_among(self.verb(), READS) });
        }
        self
    }

    /// Its operation and its main table, if it has both.
    pub fn subject(&self) -> Option<[&str; 2]> {
        let table = if self.collection.is_empty() { &self.tables.first()?.name } else { self.collection };
        Some([self.verb(), table]).filter(|subject| !subject.contains(&""))
    }

    pub fn accesses(&self, span: &Span) -> Vec<Access> {
        let mut accesses = Vec::new();
        let fits = |table: &&Table| self.system.len() + self.namespace.len() + table.name.len() <= MAX_NAME_BYTES;
        for Table { name, is_written } in self.tables.iter().filter(fits) {
            let parts = [self.system, self.namespace, name].into_iter().filter(|part| !part.is_empty());
            let access = Access {
                resource: Vec::from_iter(parts).join("/"),
                table: name.clone(),
                read: (!is_written).then_some(span.end_time_unix_nano),
                written: is_written.then_some(span.start_time_unix_nano),
            };
            merge(&mut accesses, access);
        }
        accesses
    }

    fn is_housekeeping(&self) -> bool {
        let has_only_a_name = [self.operation, self.text, self.collection] == [""; 3];
        is_among(self.verb(), HOUSEKEEPING)
            || (self.verb().eq_ignore_ascii_case("set") && !KEY_VALUE_STORES.contains(&self.system))
            || (has_only_a_name && self.name.to_ascii_lowercase().contains("connect"))
    }

    fn verb(&self) -> &'a str {
        let texts = [self.operation, self.text, self.name];
        texts.into_iter().find_map(|text| text.split_ascii_whitespace().next()).unwrap_or("")
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}
