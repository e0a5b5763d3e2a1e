//! The names that fields go by when no flag names them.

use weir_expr::text::composed;

use crate::mapping::Role;
use crate::preset::history;

/// Whose names to expect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DefaultNames {
    /// Those of weir, pm4py, Disco and bupaR.
    Usual,
    /// The standard's keys, before any attribute that happens to be called `activity` or `time`.
    Xes,
    /// Those of Camunda 7 and Flowable.
    History,
}

impl DefaultNames {
    /// The candidates for `role`, [`simplified`] and best first.
    pub(super) fn of(self, role: Role) -> &'static [&'static str] {
        match (self, role) {
            (Self::History, _) => history::names(role),
            (Self::Xes, Role::Case) => &["caseconceptname"],
            (Self::Xes, Role::Activity) => &["conceptname", "activity"],
            (Self::Xes, Role::Start) => &["starttimestamp", "timestart"],
            (Self::Xes, Role::End) => &["completetimestamp", "endtimestamp", "timecomplete"],
            (Self::Xes, Role::Time) => &["timetimestamp", "timestamp"],
            (Self::Xes, Role::Lifecycle) => &["lifecycletransition"],
            (Self::Xes, Role::Instance) => &["conceptinstance"],
            (Self::Xes, Role::Resource) => &["orgresource", "resource"],
            (Self::Xes, Role::Process | Role::Duration) => &[],
            (_, Role::Case) => &["case", "caseid", "caseconceptname", "casename", "traceid"],
            (_, Role::Activity) => &["activity", "conceptname", "activityname", "activityid"],
            (_, Role::Start) => &["start", "starttimestamp", "starttime", "timestart", "startedat", "startdate"],
            (_, Role::End) => &[
                "end",
                "completetimestamp",
                "endtimestamp",
                "endtime",
                "complete",
                "completetime",
                "timecomplete",
                "endedat",
                "completedat",
                "finishedat",
                "enddate",
            ],
            (_, Role::Duration) => &["duration", "durationms", "durationmillis", "durationseconds", "elapsed"],
            (_, Role::Time) => &["time", "timetimestamp", "timestamp", "eventtime", "datetime"],
            (_, Role::Lifecycle) => &["lifecycle", "lifecycletransition", "lifecycleid"],
            (_, Role::Instance) => &["instance", "conceptinstance", "activityinstanceid", "activityinstance"],
            (_, Role::Resource) => &["resource", "orgresource", "resources", "resourceid"],
            (_, Role::Process) => &["process"],
            (_, Role::Status) => &["status"],
            (_, Role::Id) => &["id", "eventid", "identityid"],
        }
    }
}

/// A name without letter case, spaces or punctuation: `Case ID`, `case_id` and `caseId` are all `caseid`.
pub(crate) fn simplified(name: &str) -> String {
    composed(name).chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of a name, in lower case: `order.lineItem_id` has four.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        let begins_word = character.is_uppercase() && spaced.ends_with(char::is_lowercase);
        spaced.extend(begins_word.then_some(' ').into_iter().chain([character]));
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
