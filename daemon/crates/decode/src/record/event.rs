//! What a row's fields mean.

use std::borrow::Cow;

use weir_schemas::{Lifecycle, NewEvent, Status, Time};

use super::words::{Lifecycles, Outcome, Statuses};
use super::{DecodedBuilder, Kind, Plan, Row, json, write_cell};
use crate::error::{RecordError, quoted};
use crate::limits::{check_count, check_depth};
use crate::mapping::Role;
use crate::time::{TimeReader, read_duration};
use crate::{Mapping, Reason};

/// What exports write in a cell that has no time.
const NO_TIME: [&str; 9] = ["na", "n/a", "nan", "nat", "null", "none", "\\n", "-", "unknown"];
/// The first of January of the year 1, which Go and .NET write for a time that is not set.
const UNSET_TIME: Time = Time(-62_135_596_800_000_000);
/// The outcome of a row that says nothing of it.
pub(super) const FINE: Outcome = Outcome::Ended(Status::Ok);

pub(super) struct EventWriter {
    pub times: TimeReader,
    /// Roles whose named field no record has had yet.
    pub unseen: Vec<Role>,
    attributes: String,
    pub lifecycles: Lifecycles,
    pub statuses: Statuses,
}

impl EventWriter {
    pub fn new(mapping: &Mapping, times: TimeReader) -> Self {
        let unseen = mapping.named().map(|(role, _)| role).collect();
        let statuses = Statuses::new(mapping, mapping.status.is_some());
        Self { times, unseen, attributes: String::new(), lifecycles: Lifecycles::new(mapping), statuses }
    }

    #[inline]
    pub fn write(
        &mut self,
        plan: &Plan,
        row: &mut Row,
        record: &str,
        output: &mut DecodedBuilder,
    ) -> Result<(), RecordError> {
        if !plan.paths.is_empty() {
            plan.follow_paths(row, record);
        }
        if let Some(problem) = &plan.problem {
            // What has not run may have no place for its times.
            let status = plan.column(Role::Status).filter(|_| plan.finds(Role::Activity, row, record));
            let outcome = status.and_then(|column| self.statuses.read(row.get(column, record).1));
            if matches!(outcome, Some(Outcome::NeverRan | Outcome::Unfinished)) && plan.column(Role::Start).is_none() {
                output.skipped += 1;
                return Ok(());
            }
            return Err(RecordError::new(Reason::MissingField, problem));
        }
        if plan.marks_missing_values {
            plan.clear_missing_values(row, record);
        }
        if !self.unseen.is_empty() {
            self.unseen.retain(|&role| !plan.finds(role, row, record));
        }
        let mut fields = Fields { plan, row, record, texts: [""; Role::ALL.len()] };
        fields.gather()?;

        let activity = fields.text(Role::Activity).ok_or_else(|| fields.empty(Role::Activity))?;
        let (lifecycle, outcome) =
            fields.text(Role::Lifecycle).map_or((Lifecycle::End, FINE), |word| self.lifecycles.read(word));
        let (outcome, keeps_status) = read_status(fields.texts[Role::Status as usize], outcome, &mut self.statuses)?;
        let (lifecycle, status) = match outcome {
            Outcome::Ended(status) => (lifecycle, status),
            Outcome::Unfinished if fields.text(Role::Lifecycle).is_some() => (lifecycle, Status::Ok),
            Outcome::Unfinished if fields.time(Role::Start, &mut self.times)?.is_some() => {
                (Lifecycle::Start, Status::Ok)
            }
            Outcome::Unfinished | Outcome::NeverRan => {
                output.skipped += 1;
                return Ok(());
            }
        };
        let Timing { lifecycle, start, time } = fields.place_in_time(lifecycle, &mut self.times)?;
        let event = NewEvent {
            process: fields.text(Role::Process),
            case: fields.text(Role::Case),
            activity,
            lifecycle,
            start,
            time,
            instance: fields.text(Role::Instance),
            status,
            id: fields.text(Role::Id),
            attributes: fields.attributes(keeps_status, &mut self.attributes),
            ..NewEvent::default()
        };
        event.attributes.map_or(Ok(()), check_depth)?;
        if let Some(columns) = &plan.history {
            let assignee = fields.text(Role::Resource);
            let events = columns.events(event, |column| row.get(column, record).1);
            output.skipped += u64::from(events.iter().all(Option::is_none));
            events.into_iter().flatten().for_each(|event| output.events.push_using(event, assignee, []));
            return Ok(());
        }
        match fields.text(Role::Resource) {
            Some(list) if list.starts_with('[') && fields.holds_resources(list) => {
                output.events.push_using(event, resources(list)?.iter().map(Cow::as_ref), []);
            }
            resource => output.events.push_using(event, resource, []),
        }
        Ok(())
    }
}

struct Fields<'a> {
    plan: &'a Plan,
    row: &'a Row,
    record: &'a str,
    /// By role. A number is taken as it is written, so a long id keeps every digit.
    texts: [&'a str; Role::ALL.len()],
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn gather(&mut self) -> Result<(), RecordError> {
        for &(role, column) in &self.plan.parts {
            let (kind, text) = self.row.get(column, self.record);
            if kind == Kind::Json && text.starts_with(['{', '[']) && !may_be_nested(role, text) {
                // Many records have an object that is merely called `process`.
                if role == Role::Process && !self.plan.process_is_named {
                    continue;
                }
                return Err(not_one_value(role, text));
            }
            self.texts[role as usize] = text;
        }
        Ok(())
    }

    #[inline(always)]
    fn text(&self, role: Role) -> Option<&'a str> {
        Some(self.texts[role as usize]).filter(|text| !text.is_empty())
    }

    /// Whether `list` is an array, or a cell that spells one, rather than a name such as `[main]`.
    fn holds_resources(&self, list: &str) -> bool {
        let is_json = |column| self.row.get(column, self.record).0 == Kind::Json;
        list == "[]" || list.starts_with("[\"") || self.plan.column(Role::Resource).is_some_and(is_json)
    }

    #[inline(always)]
    fn time(&self, role: Role, times: &mut TimeReader) -> Result<Option<Time>, RecordError> {
        read_time(self.texts[role as usize], times).map_err(|fault| self.in_field(role, &fault))
    }

    /// Whether the field of the start is the only one with a time, and the lifecycle says what happened then.
    fn has_one_time(&self) -> bool {
        self.text(Role::Lifecycle).is_some() && self.plan.column(Role::End).or(self.plan.column(Role::Time)).is_none()
    }

    #[inline(always)]
    fn duration(&self) -> Result<Option<i64>, RecordError> {
        let text = self.text(Role::Duration).filter(|text| !says_no_time(text));
        let micros = text.map(|text| read_duration(text, self.plan.duration_unit)).transpose();
        micros.map_err(|fault| self.in_field(Role::Duration, &fault))
    }

    #[inline(always)]
    fn place_in_time<'l>(&self, lifecycle: Lifecycle<'l>, times: &mut TimeReader) -> Result<Timing<'l>, RecordError> {
        if self.plan.is_untimed {
            return Ok(Timing { lifecycle, start: None, time: Time::ordinal(0) });
        }
        // Both are read before either fails, as each may show whether days or months come first.
        let start = self.time(Role::Start, times);
        let end = match self.time(Role::End, times) {
            Ok(None) => self.time(Role::Time, times),
            end => end,
        };
        let (start, end) = match (start?, end?) {
            (Some(start), None) => match self.duration()? {
                None if lifecycle == Lifecycle::End && self.has_one_time() => (None, Some(start)),
                micros => (Some(start), micros.map(|micros| start.plus(micros))),
            },
            (None, Some(end)) if lifecycle == Lifecycle::End => {
                (self.duration()?.map(|micros| end.plus(-micros)), Some(end))
            }
            both => both,
        };
        let has_lifecycle = self.text(Role::Lifecycle).is_some();
        place_in_time(lifecycle, has_lifecycle, start, end)?
            .ok_or_else(|| self.empty(if self.plan.column(Role::End).is_some() { Role::End } else { Role::Time }))
    }

    #[inline(always)]
    fn attributes<'o>(&self, with_status: bool, out: &'o mut String) -> Option<&'o str> {
        if self.plan.attributes.is_empty() && !with_status {
            return None;
        }
        out.clear();
        let status = self.plan.column(Role::Status).filter(|_| with_status);
        for &column in self.plan.attributes.iter().chain(status.as_slice()) {
            let (kind, text) = self.row.get(column, self.record);
            if let Some(name) = self.plan.names().get(column).filter(|_| kind != Kind::Null) {
                json::write_key(out, name);
                match kind {
                    Kind::Text => json::write_string(out, text),
                    Kind::Cell => write_cell(out, text, self.plan.decimal_comma),
                    Kind::Json | Kind::Null => out.push_str(text),
                }
            }
        }
        json::close_object(out)
    }

    #[cold]
    fn empty(&self, role: Role) -> RecordError {
        self.in_field(role, &RecordError::new(Reason::MissingField, format_args!("there is no {role}; see --{role}")))
    }

    #[cold]
    fn in_field(&self, role: Role, fault: &RecordError) -> RecordError {
        let name = self.plan.name(role).unwrap_or(role.as_str());
        RecordError::new(fault.reason(), format_args!("field {}: {}", quoted(name), fault.message()))
    }
}

/// Where an event lies in time.
pub(super) struct Timing<'a> {
    pub lifecycle: Lifecycle<'a>,
    pub start: Option<Time>,
    pub time: Time,
}

/// The timing of a row with these fields, or `None` if it lacks the time that it needs.
#[inline(always)]
pub(super) fn place_in_time(
    lifecycle: Lifecycle<'_>,
    has_lifecycle: bool,
    start: Option<Time>,
    end: Option<Time>,
) -> Result<Option<Timing<'_>>, RecordError> {
    Ok(match (lifecycle, start, end) {
        (Lifecycle::End, Some(start), Some(end)) => {
            check_order(start, end)?;
            Some(Timing { lifecycle, start: Some(start), time: end })
        }
        // An export lists what is still running with an empty end.
        (Lifecycle::End, Some(time), None) if !has_lifecycle => {
            Some(Timing { lifecycle: Lifecycle::Start, start: None, time })
        }
        (Lifecycle::Start, Some(time), _) | (_, _, Some(time)) | (Lifecycle::Other(_), Some(time), None) => {
            Some(Timing { lifecycle, start: None, time })
        }
        _ => None,
    })
}

/// The time in a field, unless the field is empty or says that there is none.
#[inline(always)]
pub(super) fn read_time(text: &str, times: &mut TimeReader) -> Result<Option<Time>, RecordError> {
    // Protobuf cannot tell zero from a number that is not set.
    if says_no_time(text) || (text == "0" && !times.counts_from_zero()) {
        return Ok(None);
    }
    times.read(text).map(|time| Some(time).filter(|&time| time != UNSET_TIME))
}

#[inline(always)]
fn says_no_time(text: &str) -> bool {
    text.len() <= 7 && (text.is_empty() || NO_TIME.iter().any(|word| text.eq_ignore_ascii_case(word)))
}

/// The outcome of a row whose status field holds `word`, and whether the field says more than that and so is also an
/// attribute.
#[inline(always)]
pub(super) fn read_status(
    word: &str,
    by_lifecycle: Outcome,
    statuses: &mut Statuses,
) -> Result<(Outcome, bool), RecordError> {
    if word.is_empty() {
        return Ok((by_lifecycle, false));
    }
    let outcome = statuses.read(word);
    let says_more = !matches!(outcome, Some(Outcome::Ended(status)) if word.eq_ignore_ascii_case(status.as_str()));
    match outcome {
        None if statuses.is_named => Err(unknown_status(word)),
        Some(Outcome::Unfinished) if by_lifecycle != FINE => Ok((by_lifecycle, says_more)),
        None | Some(FINE) => Ok((by_lifecycle, says_more)),
        Some(outcome) => Ok((outcome, says_more)),
    }
}

#[cold]
fn unknown_status(word: &str) -> RecordError {
    let advice = "add it to --end-words, --failed-words, --cancelled-words or --skipped-words";
    let message = format!("the status {} is not ok, failed or cancelled; {advice}", quoted(word));
    RecordError::new(Reason::BadValue, message)
}

#[inline]
pub(crate) fn check_order(start: Time, end: Time) -> Result<(), RecordError> {
    if end < start {
        return Err(RecordError::new(
            Reason::EndsBeforeStart,
            format_args!("it ends at {end}, before it starts at {start}"),
        ));
    }
    Ok(())
}

/// The distinct names in a JSON array.
fn resources(list: &str) -> Result<Vec<Cow<'_, str>>, RecordError> {
    let not_names = || RecordError::new(Reason::BadValue, format_args!("{} is not a list of resources", quoted(list)));
    let items = json::items(list).ok_or_else(not_names)?;
    check_count(items.len())?;
    let items = items.into_iter().filter(|&item| item != "null" && item != "\"\"");
    let mut names = items.map(json::scalar).collect::<Option<Vec<_>>>().ok_or_else(not_names)?;
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// Resources come in lists, and a `status` may be data of the user's own.
fn may_be_nested(role: Role, json: &str) -> bool {
    role == Role::Status || (role == Role::Resource && json.starts_with('['))
}

#[cold]
fn not_one_value(role: Role, json: &str) -> RecordError {
    let message = format!("the {role} is {}, not a single value; give --{role} a path into it", quoted(json));
    RecordError::new(Reason::BadValue, message)
}
