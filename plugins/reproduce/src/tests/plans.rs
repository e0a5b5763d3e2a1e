use rand::prelude::*;
use serde_json::Value::Null;

use super::*;
use crate::plan::{Draft, Freshness, Plan};
use crate::race::{Race, Values};
use crate::{fresh, har};

/// The races in the order in which they are tried, read back from their files.
fn races(har: &str, suspect: &Value) -> Result<Vec<Race>, String> {
    let exchanges = har::read(har)?;
    let suspect = serde_json::from_value(suspect.clone()).expect("a suspect");
    let plan = Plan::new(&exchanges, &suspect)?;
    let script = |drafts: &Vec<Draft>| plan.script(&drafts[0], &vec![Freshness::default(); drafts[0].steps().len()]);
    plan.pairings.iter().map(|drafts| Race::parse(&script(drafts).race.to_toml())).collect()
}

fn race(entries: &[Value], suspect: Value) -> Result<Race, String> {
    Ok(races(&recording(entries), &suspect)?.remove(0))
}

fn lines(race: &Race) -> Vec<String> {
    race.steps().map(|step| format!("{} {}", step.request, step.body).trim_end().into()).collect()
}

/// A user signs up, logs in and opens an account. Both get the `number`, as from two tables of an empty database.
fn new_customer(name: &str, number: u32) -> [Value; 3] {
    let user = json!({ "username": name, "password": "hunter22" });
    let token = format!("token-of-{name}-4711");
    let open = entry("POST /accounts", json!({ "currency": "EUR", "limit": 1 }), 201, json!({ "id": number }));
    [
        entry("POST /users", user.clone(), 201, json!({ "id": number })),
        entry("POST /login", user, 200, json!({ "token": token })),
        with(open, "request", "Authorization", &format!("Bearer {token}")),
    ]
}

fn by(name: &str, entry: Value) -> Value {
    with(entry, "request", "Authorization", &format!("Bearer token-of-{name}-4711"))
}

#[test]
fn requests_of_two_tests_go_onto_one_account_with_its_owners_token_however_ids_repeat() {
    // The second test has ids of its own, or an emptied database that gives the same again.
    for number in [2, 1] {
        let entries = [
            &new_customer("first", 1)[..],
            &[by("first", entry("POST /accounts/1/deposits", json!({ "amount": 1 }), 201, json!({ "id": 1 })))],
            &new_customer("second", number),
            &[
                by("second", entry(&format!("POST /accounts/{number}/verify"), Null, 200, json!({ "id": number }))),
                by("second", entry("POST /fees", json!({ "accountId": number, "amount": 2 }), 201, json!({ "id": 1 }))),
                by("second", entry(&format!("GET /accounts/{number}"), Null, 200, json!({ "id": number }))),
                by("second", entry("GET /rates", Null, 200, json!({ "EUR": 1 }))),
                entry("POST https://analytics.invalid/hits", json!({ "accountId": number }), 200, Null),
            ],
        ];
        let suspect = json!({ "activity": "bank/POST /accounts/:account_id/deposits", "other": "bank/POST /fees", "key": "account_id" });
        let race = race(&entries.concat(), suspect).unwrap();
        let expected = [
            r#"POST /users {"username":"${username}","password":"${password}"}"#,
            r#"POST /login {"username":"${username}","password":"${password}"}"#,
            r#"POST /accounts {"currency":"EUR","limit":1}"#,
            "POST /accounts/${account_id}/verify",
            r#"POST /accounts/${account_id}/deposits {"amount":1}"#,
            r#"POST /fees {"accountId":${account_id},"amount":2}"#,
            "GET /accounts/${account_id}",
        ];
        assert_eq!(lines(&race), expected);
        assert!(race.steps().skip(2).all(|step| step.headers["authorization"] == "Bearer ${token}"), "{race:#?}");
        assert_eq!([&race.before[1].take["token"], &race.before[2].take["account_id"]], ["/token", "/id"]);
        assert!(!race.to_toml().contains("hunter22") && !race.to_toml().contains("4711"));
    }
}

#[test]
fn one_request_is_sent_twice_as_it_is_and_then_with_only_the_key_shared() {
    let sign_up =
        entry("POST /api/users", json!({ "name": "ann", "email": "a1@example.org", "plan": "$5" }), 201, Null);
    let entries = [sign_up, entry("GET /api/users?name=ann", Null, 200, json!([]))];
    let suspect = json!({ "activity": "app/POST /users", "other": "app/POST /users", "key": "name" });
    let races = races(&recording(&entries), &suspect).unwrap();
    assert_eq!(races[0].together[0], races[0].together[1]);
    let expected = [
        r#"POST /api/users {"name":"${name}","email":"${email}","plan":"$$5"}"#,
        r#"POST /api/users {"name":"${name}","email":"${email_2}","plan":"$$5"}"#,
        "GET /api/users?name=${name}",
    ];
    assert_eq!(lines(&races[1]), expected);
}

#[test]
fn a_browsers_cookie_form_token_and_redirect_are_carried_over_and_its_own_secrets_are_not() {
    let page = entry("GET /new", Null, 200, json!(r#"<form><input type="hidden" name="csrf" value="c5rf-9"></form>"#));
    let form = |request: &str, status| {
        let form = with(
            entry(request, json!("csrf=c5rf-9&api_key=k3y-of-mine"), status, Null),
            "request",
            "Cookie",
            "sid=s3ss10n; sso=mine",
        );
        with(with(form, "request", "Content-Type", "application/x-www-form-urlencoded"), "request", "X-Api-Key", "mine")
    };
    let entries = [
        with(page, "response", "Set-Cookie", "theme=dark\nsid=s3ss10n; HttpOnly"),
        with(form("POST /polls", 303), "response", "Location", "https://recorded.invalid/polls/7"),
        form("POST /polls/7/votes", 303),
    ];
    let vote = "app/POST /polls/<int:poll>/votes";
    let race = race(&entries, json!({ "activity": vote, "other": vote, "key": "poll" })).unwrap();
    assert_eq!(lines(&race)[2], "POST /polls/${poll}/votes csrf=${csrf}&api_key=${WEIR_SECRET_API_KEY}");
    assert_eq!([&race.together[0].headers["cookie"], &race.before[1].take["poll"]], ["sid=${sid}", "location:2"]);
    assert!(["mine", "s3ss10n", "c5rf", "recorded"].iter().all(|secret| !race.to_toml().contains(secret)), "{race:#?}");
}

#[test]
fn a_credential_stays_out_of_the_file_under_any_name() {
    let entries = [
        with(entry("POST /notes", Null, 201, json!({ "id": 1 })), "request", "Authorization", "Bearer mine-123"),
        entry("PUT /notes/1?t=mine-123", json!({ "by": "mine-123" }), 200, Null),
    ];
    let race = race(&entries, json!({ "activity": "PUT /notes/:id", "other": "PUT /notes/:id", "key": "id" }));
    assert!(race.as_ref().is_ok_and(|race| !race.to_toml().contains("mine")), "{race:#?}");
}

#[test]
fn a_damaged_recording_gives_a_race_or_a_message() {
    let deposit = by("é", entry("POST /accounts/1/deposits?a=%ff&b", json!({ "é": ["\\", 1.5] }), 201, json!("7")));
    let whole = Vec::from_iter(recording(&[&new_customer("é", 1)[..], &[deposit]].concat()).chars());
    let activity = "POST /accounts/:id/deposits";
    let suspect = json!({ "activity": activity, "other": activity, "key": "id" });
    let rng = &mut StdRng::seed_from_u64(1);
    let mut planned = 0;
    for _ in 0..500 {
        let mut damaged = whole.clone();
        damaged[rng.random_range(..whole.len())] = *whole.choose(rng).unwrap();
        planned += usize::from(races(&String::from_iter(damaged), &suspect).is_ok());
    }
    assert!((100..400).contains(&planned), "{planned}");
}

#[test]
fn what_is_missing_is_named() {
    let entries = [entry("POST /orders", json!({ "sku": "a" }), 201, Null)];
    for (other, key, cause) in [
        ("shop/POST /refunds", "sku", "no request for shop/POST /refunds"),
        ("shop/POST /orders", "customer", "has a parameter or field called \"customer\""),
        ("restock", "sku", "\"restock\" is no HTTP request"),
    ] {
        let error = race(&entries, json!({ "activity": "shop/POST /orders", "other": other, "key": key })).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let error = har::read(r#"{"log": {"entries": [{"request": {"method": "GET", "url": "/", "headers": "secret"}}]}}"#);
    assert!(
        error.as_ref().is_err_and(|it| it.contains("log.entries[0].request.headers") && !it.contains("secret")),
        "{error:?}"
    );
}

#[test]
fn a_saved_race_stays_on_its_service_and_values_stay_text() {
    let file = |request: &str| {
        let step = format!("[[together]]\nrequest = '{request}'\nbody = '{{\"a\":\"${{a}}\"}}'\n");
        Race::parse(&format!("activity = 'x'\nother = 'x'\nkey = 'a'\nfresh.a = 'a'\n{step}{step}"))
    };
    assert!(file("GET @elsewhere.invalid/").unwrap_err().contains("not a method and a path"));
    assert!(file("GET /${HOME}").unwrap_err().contains("${HOME}"));
    let request =
        file("PUT /${a}?$$").unwrap().together[0].fill(&Values::from([("a".into(), "/\"${a}".into())])).unwrap();
    assert_eq!([request.target, request.body], ["/%2F%22%24%7Ba%7D?$", r#"{"a":"/\"${a}"}"#]);
}

#[test]
fn a_fresh_value_has_the_form_of_the_recorded_one() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (sample, form) in [
        ("7", r"1\d{8}"),
        ("ann", "ann[a-z]{8}"),
        ("SKU-12", r"SKU-\d{8}"),
        ("user-3fa85f@example.org", r"user-[0-9a-f]{6}@example\.org"),
        ("3fa85f64-5717-4562-b3fc-2c963f66afa6", "3fa85f64-5717-4562-b3fc-[0-9a-f]{12}"),
    ] {
        let [one, other] = [(); 2].map(|()| fresh::like(sample, rng));
        assert!(one != other && crate::names::pattern(&format!("^{form}$")).is_match(&one), "{one}");
    }
}
