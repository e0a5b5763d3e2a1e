//! The files that people write. /dev/zero stands for one of any size.

use std::fs::File;

use weir_tests::{Outcome, Sandbox};

use super::{assert_refused, capped, nested, run};

const RULE: &str = "name = 'r'\nsteps.a.final = true\n";

#[test]
fn a_file_without_end() {
    for (line, limit) in [
        ("check --config /dev/zero", "4 MiB"),
        ("verify /dev/zero log", "1 MiB"),
        ("conform /dev/zero log", "256 MiB"),
        ("rank log --tests /dev/zero", "64 MiB"),
        ("rank log --test-log log --times /dev/zero", "256 MiB"),
        ("run-groups /dev/zero", "256 MiB"),
        ("test /dev/zero --log log", "16 MiB"),
        ("check --config weir.toml", "1 MiB"),
    ] {
        assert_refused(line, "weir.toml", "api_token.file = '/dev/zero'", &format!("over the limit of {limit}"));
    }
}

#[test]
fn toml() {
    let deep = format!("a = {}", nested("[", "]"));
    for line in ["check --config a.toml", "verify a.toml log", "rank log --tests a.toml", "test a.toml --log log"] {
        assert_refused(line, "a.toml", &deep, "recursion");
        assert_refused(line, "a.toml", format!("a = '{}'", "x".repeat(5 << 20)), "over the limit of");
    }
}

#[test]
fn rules() {
    let refused = |text: String, message| assert_refused("verify r.toml log", "r.toml", text, message);
    let list = |item: &str, count| vec![item; count].join(",");
    refused(RULE.to_owned() + &String::from_iter((0..64).map(|n| format!("steps.s{n} = {{}}\n"))), "at most 64 steps");
    refused(format!("{RULE}for_each = [{}]", list("{}", 1001)), "at most 1000 rules");
    refused(format!("{RULE}for_each = [{}]\nparams.p = '{}'", list("{}", 999), "x".repeat(900_000)), "over 128 MiB");
    refused(
        format!("{RULE}params.p = '{}'\nsteps.a.message = '{}'", "x".repeat(400_000), "${p}".repeat(99_999)),
        "64 KiB",
    );
    refused(format!("{RULE}steps.a.when = '{}true{}'", "(".repeat(4000), ")".repeat(4000)), "more than 32 levels");
    refused(format!("{RULE}steps.a.when = '{}1'", "1 + ".repeat(3000)), "the limit is 8192");
    let mistaken = run("verify r.toml log", "r.toml", format!("{RULE}steps.b.after = [{}]", list("\n'x'", 100_000)));
    assert_eq!(mistaken.exits(2).stderr.matches("there is no step").count(), 100);
}

#[test]
fn an_expression_that_loops_too_long() {
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let loops = (0..7).fold("true".to_owned(), |body, depth| format!("{ten}.all(n{depth},{body})"));
    assert_refused(&format!("risk one --where {loops}"), "one", super::EVENT, "iteration");
}

#[test]
fn models() {
    let refused = |text: String, message| assert_refused("conform model log", "model", text, message);
    let entity = format!("<!DOCTYPE pnml [<!ENTITY a '{}'>]>", "a".repeat(100_000));
    refused(format!("{entity}<pnml>{}</pnml>", "&a;".repeat(100_000)), "declares an entity");
    refused(format!("<pnml>{}</pnml>", "<a/>".repeat(8_000_001)), "over 8000000 lines, elements and list items");
    refused(".type pn\n.places\np 1000000000000000001".into(), "over the limit of 1000000000000000000");
    let process = |body: String| format!("<definitions><process id='p'>{body}</process></definitions>");
    let levels = String::from_iter((0..10_000).map(|n| format!("<subProcess id='s{n}'>")));
    refused(process(levels + &"</subProcess>".repeat(10_000)), "nested over 32 deep");
    refused(process(String::from_iter((0..20_001).map(|n| format!("<task id='t{n}'/>")))), "over 20000 elements");
}

#[test]
fn catalogues() {
    let refused = |text: String, message| assert_refused("rank log --tests t.json", "t.json", text, message);
    refused(nested("[", "]"), "recursion limit");
    refused(format!("[{}0]", "0,".repeat(4_000_001)), "over 4000000 lines, elements and list items");
}

#[test]
fn suites() {
    let suite = |features: String, test: &str| {
        format!("[features]\n{features}\n[[tests]]\nname = 't'\nfeature = 'f0'\nassert = ['true']\n{test}")
    };
    let features = |count| String::from_iter((0..count).map(|n| format!("f{n} = {{}}\n")));
    assert_refused("test s --log log", "s", suite(features(2001), ""), "over 2000 features");
    let crowd = suite(features(1), "instances = [{ count = 100001 }]");
    assert_refused("test s --log log", "s", crowd, "from 1 to 100000 instances");
    let flooded =
        run("test s", "s", format!("driver = ['cat', '/dev/zero']\n{}", suite(features(1), "activities = ['a']")));
    assert!(format!("{flooded:?}").contains("a line of over 16 MiB"), "{flooded:?}");
}

#[test]
fn a_plugins_input_files() {
    let sandbox = Sandbox::default();
    sandbox.write("weir.toml", "plugins.prioritise.tests = 'tests.csv'");
    File::create(sandbox.path("tests.csv")).and_then(|sparse| sparse.set_len(2 << 30)).unwrap();
    Outcome::of(&mut capped(&sandbox, &["check", "--config", "weir.toml"])).exits(2).says(&["past 1 GiB"]);
}

#[test]
fn java() {
    let task = |body: String| format!("class T extends RecursiveAction {{ int x; void compute() {{ {body} }} }}");
    assert_refused("forkjoin T.java", "T.java", task("x++;".repeat(1 << 20)), "up to 4 MiB");
    let deep = run("forkjoin T.java", "T.java", task(nested("{", "}"))).exits(0);
    assert!(deep.stdout.contains("too deeply nested"), "{deep:?}");
}
