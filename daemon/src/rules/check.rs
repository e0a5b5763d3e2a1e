//! What `weir check` says about rules, and its pictures of them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use weir_report::escape;
use weir_rules::{Rule, Rules};
use weir_schemas::Time;

/// A line for each rule.
pub fn describe(rules: &Rules, now: Time) -> String {
    let line = |rule: &Rule| {
        let ((file, line), steps) = (rule.place(), rule.step_names().collect::<Vec<_>>().join(", "));
        let next = rule.schedule().and_then(|schedule| schedule.next(now));
        let opens = next.map_or_else(String::new, |slot| format!("; next opens at {slot}"));
        format!("rule      {}\n", escape::terminal(&format!("{} ({file}:{line}): {steps}{opens}", rule.name())))
    };
    rules.iter().map(line).collect()
}

/// Draws one rule in `target` if that is an `.svg` file, and else each rule in a file of that folder.
pub fn draw(rules: &Rules, target: &Path) -> Result<()> {
    let write = |path: &Path, rule: &Rule| {
        fs::write(path, rule.svg()).with_context(|| format!("cannot write {}", path.display()))
    };
    ensure!(!rules.is_empty(), "--svg: there is no rule to draw; name a file with --rules");
    if target.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg")) {
        ensure!(rules.iter().len() == 1, "--svg: there are {} rules, so name a folder", rules.iter().len());
        return rules.iter().try_for_each(|rule| write(target, rule));
    }
    fs::create_dir_all(target).with_context(|| format!("cannot make {}", target.display()))?;
    let mut taken = HashSet::default();
    for rule in rules.iter() {
        let mut stem = rule.name().replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        while !taken.insert(stem.to_lowercase()) {
            stem.push('_');
        }
        write(&target.join(format!("{stem}.svg")), rule)?;
    }
    Ok(())
}
