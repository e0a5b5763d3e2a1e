//! Mistakes in rules, and where they are said to be.

use weir_rules::Rules;

use crate::support::*;

/// Each case adds line 4 to a sound rule.
#[test]
fn a_mistake_is_named_with_its_line() {
    let sound = "name = 'r'\nsteps.first = {}\nsteps.last = { after = ['first'], final = true }\n";
    let step = |settings: &str| format!("steps.x = {{ after = ['first'], final = true, {settings} }}");
    for (line, expected) in [
        ("steps.x = { after = ['frist'], final = true }".into(), "there is no step `frist`; did you mean `first`?"),
        ("steps.x = { after = ['first', 'x'], final = false }".into(), "step `x` is unreachable"),
        ("steps.x = { after = ['last'], final = true }".into(), "step `x` is unreachable"),
        ("steps.x = { after = ['first'] }".into(), "step `x` leads to no final step"),
        ("steps.x = { final = true }".into(), "step `x` follows nothing, but the rule starts with `first`"),
        ("timezone = 'Riga'".into(), "\"Riga\" is not a time zone"),
        ("correlate = 'steps.first'".into(), "`correlate` finds the instance"),
        (step("witin = { first = '1s' }"), "unknown field `witin`"),
        (step("within = { first = '5' }"), "\"5\" is not a length of time"),
        (step("within = { x = '5s' }"), "`x` never comes before `x`"),
        (step("within = { first = '${limit}' }"), "there is no parameter `limit`"),
        (step("latest = '25:00'"), "\"25:00\" is not a time of day"),
        (step("latest = '08:00+02:00'"), "is not a time of day"),
        (step("warn = '1s'"), "needs `within`, `due` or `latest`"),
        (step("when = 'a =='"), "is not a CEL expression"),
        (step("when = 'lenght(a) > 1'"), "there is no function `lenght`"),
        (step("when = 'a == params.b'"), "there is no parameter `b`"),
        (step("when = 'a == \"${b}\"'"), "write a parameter as `params.name`"),
        (step("checks = { c = 'vars.sum > 0' }"), "there is no variable `sum`"),
        (step("checks = { c = 'has(steps.other)' }"), "there is no step `other`"),
        (step("schedule = '* * * * *'"), "step `x` is not the first"),
    ] {
        let faults = Rules::compile(&[file(&format!("{sound}{line}"))]).expect_err(&line).to_string();
        assert!(
            faults.contains(expected) && faults.lines().all(|fault| fault.starts_with("rules.toml:4: ")),
            "{line}: {faults}"
        );
    }
}

#[test]
fn mistakes_between_rules_are_found() {
    let child = |name: &str, parent: &str| {
        format!(
            "name = '{name}'\nsteps.s = {{ started_by = {{ {parent} }} }}\nsteps.t = {{ after = ['s'], final = true }}"
        )
    };
    for (other, expected) in [
        (PAYMENT.into(), "there is already a rule `payment`, at rules.toml:2"),
        (child("c", "rule = 'payments', step = 'received'"), "did you mean `payment`?"),
        (child("c", "rule = 'payment', step = 'sent'"), "there is no step `sent`"),
        (child("c", "rule = 'c', step = 't'"), "goes round in a circle"),
        (
            format!("correlate = 'id'\n{}", child("c", "rule = 'payment', step = 'received'")),
            "both must use `correlate`",
        ),
        (format!("for_each = [{{}}, {{}}]{}", PAYMENT.replace("payment", "p")), "gives two rules one name"),
        (String::new(), "the rule has no `name`"),
        ("name = 'r'\nsteps.only = {}".into(), "the rule has no final step"),
    ] {
        let faults = Rules::compile(&[file(PAYMENT), file(&other)]).expect_err(&other).to_string();
        assert!(faults.contains(expected), "{other}: {faults}");
    }
}

#[test]
fn the_largest_and_densest_rule_compiles_and_one_more_step_does_not() {
    let dense = |steps: usize| {
        let earlier = |step: usize| (0..step).map(|n| format!("s{n}")).collect::<Vec<_>>();
        let step = |n: usize| format!("steps.s{n} = {{ after_any = {:?}, final = {} }}\n", earlier(n), n + 1 == steps);
        file(&format!("name = 'r'\n{}", (0..steps).map(step).collect::<String>()))
    };
    assert!(Rules::compile(&[dense(64)]).is_ok());
    assert!(Rules::compile(&[dense(65)]).unwrap_err().to_string().contains("at most 64 steps"));
}

#[test]
fn a_picture_shows_steps_and_limits_as_text() {
    let svg = rules(&PAYMENT.replace("payment", "<b>")).iter().next().unwrap().svg();
    for shown in ["&lt;b&gt;", "registered", "by 5m after received"] {
        assert!(svg.contains(shown), "{shown} in {svg}");
    }
}
