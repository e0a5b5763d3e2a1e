//! The queries on an engine's tables, and their rows.

use std::collections::HashMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::database::postgresql::Postgres;

pub const EDGES: &str = include_str!("edges.sql");
/// A deletion need give no reason. An instance that was modified has the same state, but its scope was completed.
const IS_DELETED_IN_CAMUNDA: &str = "state_ like '%TERMINATED' and not exists (select from act_hi_actinst a \
    where a.proc_inst_id_ = p.id_ and a.parent_act_inst_id_ = p.id_ and a.act_inst_state_ = 1)";
const DEFINITION: &str =
    "select key_ as key, version_ as number, tenant_id_ as tenant from act_re_procdef where id_ = $1::text";
const MODEL: &str = "select translate(encode(bytes_, 'base64'), e'\\n', '') from act_re_procdef d join act_ge_bytearray b \
    on b.deployment_id_ = d.deployment_id_ and b.name_ = d.resource_name_ where d.id_ = $1::text";

/// An engine that keeps its history in tables called `ACT_HI_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Flowable 6 or 7.
    Flowable,
    /// Camunda 7.
    Camunda7,
}

/// The start or end of a row.
#[derive(Deserialize)]
pub struct Edge {
    pub id: String,
    pub is_instance: bool,
    pub is_end: bool,
    pub time: DateTime,
}

/// An execution of an activity, or a whole instance. Times are the engine's local ones.
#[derive(Deserialize)]
pub struct HistoryRow {
    pub id: String,
    pub is_instance: bool,
    /// Whether the cursor had passed its time before it was written.
    pub is_late: bool,
    pub instance: String,
    pub definition: String,
    pub activity: Option<String>,
    pub kind: Option<String>,
    pub assignee: Option<String>,
    pub start: DateTime,
    pub end: Option<DateTime>,
    /// What `sequence` counts within, if not the whole instance.
    pub thread: Option<String>,
    pub sequence: Option<i64>,
    pub is_cancelled: Option<bool>,
    pub reason: Option<String>,
}

/// One failure of a job.
#[derive(Deserialize)]
pub struct Failure {
    pub id: String,
    pub instance: String,
    pub definition: String,
    pub activity: Option<String>,
    pub error: Option<String>,
    /// None if it has only just been seen, and the engine keeps no time for it.
    pub time: Option<DateTime>,
}

#[derive(Deserialize)]
pub struct Instance {
    id: String,
    /// The first in its chain of callers, which may be itself.
    pub root: String,
    /// Its own, or else that of the nearest caller that has one.
    pub business_key: Option<String>,
    /// In the order in which they replace each other.
    pub assignments: Option<Vec<Assignment>>,
}

/// A value that a variable was given.
#[derive(Deserialize)]
pub struct Assignment {
    pub name: String,
    /// None if it holds from the instance's start.
    pub since: Option<DateTime>,
    pub value: Value,
}

#[derive(Deserialize)]
pub struct Definition {
    pub key: String,
    pub number: Value,
    pub tenant: Option<String>,
}

/// An engine's database.
pub struct Tables {
    pub engine: Engine,
    pub database: Postgres,
}

impl Tables {
    /// The rows of `edges`, and the others that their transactions wrote with times up to `passed`.
    pub fn rows(&mut self, edges: &[Edge], passed: Option<&str>) -> Result<Vec<HistoryRow>, String> {
        let (thread, sequence, is_cancelled, is_deleted) = match self.engine {
            Engine::Flowable => ("null::text", "transaction_order_", "delete_reason_ <> 'MI_END'", "false"),
            Engine::Camunda7 => ("execution_id_", "sequence_counter_", "act_inst_state_ = 2", IS_DELETED_IN_CAMUNDA),
        };
        let query = include_str!("rows.sql").replace("{thread}", thread).replace("{sequence}", sequence);
        let query = query.replace("{is_cancelled}", is_cancelled).replace("{is_deleted}", is_deleted);
        let ids = |is_instance: bool| {
            let own = edges.iter().filter(|edge| edge.is_instance == is_instance).map(|edge| &edge.id);
            json!(std::collections::BTreeSet::from_iter(own)).to_string()
        };
        self.ask(&query, &[Some(&ids(false)), Some(&ids(true)), passed])
    }

    /// Without `since`, all that the engine still knows of.
    pub fn failures(&mut self, since: Option<&str>) -> Result<Vec<Failure>, String> {
        let query = match self.engine {
            Engine::Flowable => include_str!("flowable_failures.sql"),
            Engine::Camunda7 => include_str!("camunda7_failures.sql"),
        };
        self.ask(query, &[since])
    }

    pub fn instances(
        &mut self,
        ids: &[&str],
        variables: &[String],
        zone: &str,
    ) -> Result<HashMap<String, Instance>, String> {
        let [ids, variables] = [json!(ids), json!(variables)].map(|list| list.to_string());
        let rows: Vec<Instance> =
            self.ask(include_str!("instances.sql"), &[Some(&ids), Some(&variables), Some(zone)])?;
        Ok(rows.into_iter().map(|row| (row.id.clone(), row)).collect())
    }

    /// None if it has been deleted.
    pub fn definition(&mut self, id: &str) -> Result<Option<Definition>, String> {
        Ok(self.ask(DEFINITION, &[Some(id)])?.pop())
    }

    pub fn model(&mut self, definition: &str) -> Result<Vec<u8>, String> {
        let rows: Vec<HashMap<String, String>> = self.ask(MODEL, &[Some(definition)])?;
        let text = rows.iter().flat_map(HashMap::values).next().map_or("", String::as_str);
        STANDARD.decode(text).map_err(|error| error.to_string())
    }

    fn ask<T: DeserializeOwned>(&mut self, query: &str, parameters: &[Option<&str>]) -> Result<Vec<T>, String> {
        let rows = self.database.objects(query, parameters)?.into_iter().map(serde_json::from_value);
        rows.collect::<Result<_, _>>().map_err(|error| format!("the engine's tables are not as expected: {error}"))
    }
}
