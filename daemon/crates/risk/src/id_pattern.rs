//! Finds the ids in activity names that have made too many activities.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

const NUMBER: &str = r"\d+";
const WORD: &str = r"[^/\s:=#.,?&()]+";
/// Only the first words of a name are tried by themselves, so that long names cost little.
const MAX_WORDS: usize = 16;

static NUMBERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(NUMBER).expect("a valid pattern"));
static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(WORD).expect("a valid pattern"));

/// The form that many activities share, but for their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdPattern {
    /// Such as `GET /order/{id}`.
    pub name: String,
    /// What matches each of them, such as `GET /order/\d+`.
    pub regex: String,
    /// How many there are.
    pub count: usize,
}

impl IdPattern {
    /// The form that most of `activities` share, if a tenth of them do.
    pub(crate) fn among<'a>(activities: impl ExactSizeIterator<Item = &'a str>) -> Option<Self> {
        let least = (activities.len() / 10).max(2);
        let mut counts: HashMap<Form, usize> = HashMap::default();
        activities.flat_map(forms).for_each(|form| *counts.entry(form).or_default() += 1);
        let (form, count) = counts.into_iter().min_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)))?;
        let escaped = Vec::from_iter(form.fixed.iter().map(|text| regex::escape(text)));
        let id = if form.kind == Kind::Numbers { NUMBER } else { WORD };
        (count >= least).then(|| Self { name: form.fixed.join("{id}"), regex: escaped.join(id), count })
    }

    /// The value of `--rename` that makes them one.
    pub fn rename(&self) -> String {
        format!("^{}$={}", self.regex, self.name.replace('$', "$$").replace('=', " "))
    }
}

impl fmt::Display for IdPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rename = self.rename().replace('\'', r"'\''");
        write!(f, "{} activities are named like {:?}, and --rename '{rename}' makes them one", self.count, self.name)
    }
}

/// A name with some of its parts taken for ids.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Form<'a> {
    kind: Kind,
    /// What lies around them.
    fixed: Vec<&'a str>,
}

/// What is taken for an id, the narrowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Numbers,
    WordsWithDigits,
    OneWord,
}

fn forms(name: &str) -> impl Iterator<Item = Form<'_>> {
    let form = move |kind, ids: Vec<Range<usize>>| {
        let starts = [0].into_iter().chain(ids.iter().map(|id| id.end));
        let ends = ids.iter().map(|id| id.start).chain([name.len()]);
        Form { kind, fixed: starts.zip(ends).map(|(start, end)| &name[start..end]).collect() }
    };
    let numbers = NUMBERS.find_iter(name).map(|number| number.range()).collect();
    let with_digits = WORDS.find_iter(name).filter(|word| NUMBERS.is_match(word.as_str())).map(|word| word.range());
    let single = WORDS.find_iter(name).take(MAX_WORDS).map(move |word| form(Kind::OneWord, vec![word.range()]));
    let all =
        [form(Kind::Numbers, numbers), form(Kind::WordsWithDigits, with_digits.collect())].into_iter().chain(single);
    all.filter(|form| form.fixed.len() > 1 && form.fixed.iter().any(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suggested_rename_merges_the_activities_with_ids_and_no_other() {
        let letters = |i: usize| String::from_iter([i % 26, i / 26].map(|letter| char::from(b'a' + letter as u8)));
        let kinds: [(&dyn Fn(usize) -> String, &str); 4] = [
            (&|i| format!("GET /order/{i}"), "GET /order/{id}"),
            (&|i| format!("GET /v2/cart/{:x}-0b/item/{i}", i * 977), "GET /{id}/cart/{id}/item/{id}"),
            (&|i| format!("greet({}) for $", letters(i)), "greet({id}) for $"),
            (&|i| format!("job-{i}"), "job-{id}"),
        ];
        for (name, merged) in kinds {
            let names = Vec::from_iter((0..100).map(name).chain(["charge".into(), "GET /health".into()]));
            let pattern = IdPattern::among(names.iter().map(String::as_str)).unwrap();
            assert_eq!((pattern.name.as_str(), pattern.count), (merged, 100));

            let rename = pattern.rename();
            let (regex, text) = rename.rsplit_once('=').unwrap();
            let mut renamed =
                Vec::from_iter(names.iter().map(|name| Regex::new(regex).unwrap().replace_all(name, text)));
            renamed.dedup();
            assert_eq!(renamed, [merged, "charge", "GET /health"]);
        }
        assert_eq!(IdPattern::among(["order", "charge", "ship"].into_iter()), None);
    }
}
