use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tempfile::TempDir;
use weir_schemas::{Row, Time};

use super::*;
use crate::run::{Report, Verdict};

/// A folder with a ranking, in which commands run.
struct Night {
    folder: TempDir,
    ranking: String,
}

impl Night {
    fn new(groups: &[&[&str]], scripts: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let test =
            |(id, script): &(&str, &str)| json!({ "id": id, "command": format!("cd {:?}; {script}", folder.path()) });
        let groups: Vec<Value> = groups.iter().map(|tests| json!({ "tests": tests, "seconds": 10 })).collect();
        let ranking = json!({ "groups": groups, "catalogue": scripts.iter().map(test).collect::<Vec<_>>() });
        Self { ranking: write(folder.path(), "ranking.json", ranking.to_string()), folder }
    }

    fn run(&self, flags: &[&str]) -> Result<(Exit, Vec<Report>)> {
        run(&self.ranking, flags)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

fn run(ranking: &str, flags: &[&str]) -> Result<(Exit, Vec<Report>)> {
    let console = console(Vec::new(), Format::Json);
    let exit = command(&console, &[&["run-groups", ranking], flags].concat())?;
    Ok((exit, Report::from_batch(&console.tables.take()[0])?))
}

fn verdicts(reports: &[Report]) -> Vec<(&str, Verdict)> {
    reports.iter().map(|report| (report.test.as_str(), report.verdict)).collect()
}

/// Answers one request on loopback, and gives its address and then the request's first line.
fn serve(status: &'static str, body: String) -> (String, std::thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream).lines().map(|line| line.unwrap());
        let mut head: Vec<String> = head.take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        head.remove(0)
    });
    (address, server)
}

#[test]
fn a_race_is_told_from_a_broken_test() {
    // The holder keeps its lock until the victim has met it, so the group ends only if they run at once.
    let holder = "touch lock; until [ -e met ]; do sleep 0.01; done; rm lock met";
    let victim =
        "[ $WEIR_MEMBER = 1 ] && exit; until [ -e lock ]; do sleep 0.01; done; touch met; echo 'lost <update>'; exit 3";
    let scripts = [("holder", holder), ("victim", victim), ("broken", "echo sorry >&2; false")];
    let night = Night::new(&[&["holder", "victim", "broken"]], &scripts);
    let junit = write(night.folder.path(), "junit.xml", "");
    let (exit, reports) = night.run(&["--repeat", "2", "--junit", &junit, "--timeout", "20s"]).unwrap();

    assert_eq!(exit, Exit::Findings);
    let expected = [("holder", Verdict::Passed), ("victim", Verdict::Race), ("broken", Verdict::Broken)];
    assert_eq!(verdicts(&reports), expected);
    let message = "fails only with others: exit status 3 in 2 of 2 runs beside holder, broken, and passed 3 runs alone";
    assert_eq!((reports[1].message.as_str(), reports[2].output.as_str()), (message, "sorry\n"));
    let junit = night.read("junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(
        ["tests", "failures", "errors"].map(|name| junit.root_element().attribute(name)),
        ["3", "1", "1"].map(Some)
    );
    assert!(junit.descendants().any(|node| node.text() == Some("lost <update>\n")));
}

#[test]
fn commands_with_no_gate_are_delayed_so_that_their_steps_meet_whatever_their_start_up() {
    // `late` takes 0.6 s to start up, and 0.6 s more to reach its step. `early` notes whether it finds that under way.
    let late = "sleep 1.2; touch $WEIR_ENTITY; sleep 0.6; rm $WEIR_ENTITY";
    let early = "[ -e $WEIR_ENTITY ] && echo $WEIR_REPEAT >> met; true";
    let night = Night::new(&[&["late", "early"]], &[("late", late), ("early", early)]);
    let mut ranking: Value = serde_json::from_str(&night.read("ranking.json")).unwrap();
    ranking["groups"][0]["adds"] = json!([{ "activity": "a", "other": "b" }]);
    for (test, (activity, start, seconds)) in [("a", 0.8, 0.2), ("b", 0.0, 0.0)].into_iter().enumerate() {
        ranking["catalogue"][test]["steps"] = json!([{ "activity": activity, "start": start, "seconds": seconds }]);
        ranking["catalogue"][test]["traced_seconds"] = json!(1.5 * start);
    }
    std::fs::write(&night.ranking, ranking.to_string()).unwrap();
    assert_eq!(night.run(&["--repeat", "3"]).unwrap().0, Exit::Fine);
    assert_has(night.read("met"), "3");
}

#[test]
fn a_test_that_is_flaky_alone_is_no_race() {
    let night = Night::new(&[&["flaky", "fine"]], &[("flaky", "echo >> runs; [ $(wc -l < runs) = 2 ]"), ("fine", "")]);
    assert_eq!(night.run(&[]).unwrap().1[0].verdict, Verdict::Broken);
}

#[test]
fn a_time_out_kills_everything_that_the_test_started() {
    let night = Night::new(&[&["hang"]], &[("hang", "sleep 60 & echo $! > pid; wait")]);
    let (_, reports) = night.run(&["--timeout", "2s"]).unwrap();
    assert_has(&reports[0].message, "timed out after 2s");
    let is_alive = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", night.read("pid").trim()));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    assert!((0..500).any(|_| !is_alive() || {
        std::thread::sleep(Duration::from_millis(10));
        false
    }));
}

#[test]
fn the_budget_skips_what_it_cuts_and_blames_nothing() {
    let night = Night::new(&[&["quick", "slow"], &["quick", "quick"]], &[("quick", "true"), ("slow", "sleep 60")]);
    let (exit, reports) = night.run(&["--budget", "2s"]).unwrap();
    let expected = vec![("quick", Verdict::Passed), ("slow", Verdict::Skipped), ("quick", Verdict::Skipped)];
    assert_eq!((exit, verdicts(&reports)), (Exit::Fine, expected));
    assert_has(night.run(&["--budget", "0s"]).unwrap_err(), "before any test had ended");
}

#[test]
fn only_the_end_of_long_output_is_kept() {
    let night = Night::new(&[&["loud"]], &[("loud", "seq 100000; false")]);
    let output = night.run(&[]).unwrap().1.remove(0).output;
    assert!(output.len() == 32 << 10 && output.ends_with("99999\n100000\n"));
}

#[test]
fn names_reach_a_command_as_text_in_any_quotes() {
    let id = "a b'; touch x; \" $(touch x) `touch x` * {group}";
    let night = Night::new(&[&[id]], &[]);
    let in_folder = |line: &str| format!("cd {:?}; {line}", night.folder.path());
    let template = in_folder(r#"printf '%s\n' {id} "<{id}>" '<{id}>' {group} > out; sh -c 'echo "$1"' _ {id} >> out"#);
    assert_eq!(night.run(&["--command-template", &template]).unwrap().0, Exit::Fine);
    assert_eq!(night.read("out"), format!("{id}\n<{id}>\n<{id}>\n1\n{id}\n"));

    for line in
        ["sh -c 'echo {id}'", "bash -ec \"echo {id}\"", "eval echo {id}", "echo echo {id} | sh", "echo $(( {id} ))"]
    {
        assert_has(night.run(&["--command-template", &in_folder(line)]).unwrap_err(), "to another shell as code");
    }
    assert!(!night.folder.path().join("x").exists());
    assert_has(night.run(&["--command-template", "run {name}"]).unwrap_err(), "unknown placeholder");
    assert_has(night.run(&[]).unwrap_err(), "there is no command for");
}

#[test]
fn a_catalogues_command_comes_before_the_template_and_the_rankings() {
    let night = Night::new(&[&["a", "b"]], &[("a", "false"), ("b", "false")]);
    let tests =
        write(night.folder.path(), "t.json", r#"[{"id":"a","activities":["x"],"command":["test","a b","=","a b"]}]"#);
    assert_eq!(night.run(&["--tests", &tests, "--command-template", "sh -c 'test {id} = b'"]).unwrap().0, Exit::Fine);
}

#[test]
fn a_stale_ranking_is_refused() {
    let night = Night::new(&[&["a", "a"]], &[("a", "true")]);
    let file = std::fs::File::options().write(true).open(&night.ranking).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(48 * 3600)).unwrap();
    assert_has(night.run(&[]).unwrap_err(), "the ranking is stale: it is 2d old and --max-age is 1d12h");
    assert_eq!(night.run(&["--max-age", "3d"]).unwrap().1[0].runs, 2);

    let copied = json!({ "created": Time(0), "groups": [{ "tests": ["a"] }] });
    assert_has(run(&write(night.folder.path(), "copy.json", copied.to_string()), &[]).unwrap_err(), "stale");
    assert_has(run(&write(night.folder.path(), "other.json", "{}"), &[]).unwrap_err(), "has no groups");
}

#[test]
fn a_ranking_comes_from_a_daemon_and_errors_hold_no_secret() {
    let ranking = json!({ "created": Time::MAX, "groups": [{ "tests": ["a", "b"] }] });
    let (address, server) = serve("200 OK", ranking.to_string());
    assert_eq!(run(&format!("http://{address}"), &["--command-template", "true"]).unwrap().1.len(), 2);
    assert_eq!(server.join().unwrap(), "GET /api/v1/ranking HTTP/1.1");

    let (address, _) = serve("404 Not Found", "no run yet".into());
    let error = run(&format!("http://me:secret@{address}/secret?token=secret"), &[]).unwrap_err().to_string();
    assert!(error.ends_with(&format!("http://{address}: the answer is 404 Not Found: no run yet")), "{error}");
}

#[test]
fn commands_that_come_from_the_network_are_not_run() {
    let catalogue = json!([{ "id": "a", "command": "true" }]);
    let ranking = json!({ "created": Time::MAX, "groups": [{ "tests": ["a"] }], "catalogue": catalogue });
    let (address, _) = serve("200 OK", ranking.to_string());
    assert_has(run(&format!("http://{address}"), &[]).unwrap_err(), "there is no command for \"a\"");
}

#[test]
fn the_github_matrix_has_a_job_for_each_group_that_fits() {
    let night = Night::new(&vec![&["a", "b"][..]; 300], &[("a", "true"), ("b", "true")]);
    let jobs = |flags: &[&str]| {
        let console = console(Vec::new(), Format::Table);
        command(&console, &[&["run-groups", &night.ranking, "--github-matrix"], flags].concat()).unwrap();
        serde_json::from_str::<Value>(&printed(&console)).unwrap()["include"].take()
    };
    assert_eq!(jobs(&["--budget", "25s"]), json!([{ "group": 1, "seconds": 10.0 }, { "group": 2, "seconds": 10.0 }]));
    assert_eq!(jobs(&[]).as_array().unwrap().len(), 256);
    assert_eq!(night.run(&["--group", "7"]).unwrap().1.iter().map(|report| report.group).collect::<Vec<_>>(), [7, 7]);
    assert_has(night.run(&["--group", "301"]).unwrap_err(), "there is no group 301");
}
