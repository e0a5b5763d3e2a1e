//! What the name and the look of a value say about it.

use std::sync::LazyLock;

use regex::Regex;

const IDENTIFIERS: [&str; 13] =
    ["id", "ids", "uuid", "guid", "pk", "key", "sku", "slug", "ref", "reference", "code", "number", "handle"];
/// Fields that usually hold the id of something else.
const REFERENCES: [&str; 14] = [
    "from",
    "to",
    "source",
    "target",
    "src",
    "dst",
    "destination",
    "owner",
    "parent",
    "sender",
    "receiver",
    "recipient",
    "payer",
    "payee",
];
/// Fields that a service often wants to be unique.
const UNIQUE: [&str; 7] = ["name", "username", "login", "email", "nickname", "slug", "sku"];
const SECRETS: [&str; 21] = [
    "apikey",
    "auth",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "csrf",
    "csrfmiddlewaretoken",
    "jwt",
    "otp",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "session",
    "signature",
    "token",
    "xsrf",
];
/// Fields that tell how a request was served, which any other request at that time changes.
const DIAGNOSTICS: [&str; 10] =
    ["duration", "elapsed", "latency", "millis", "ms", "pid", "thread", "took", "waited", "worker"];

/// The words of `unit_price`, `unitPrice` or `Unit-Price`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Lu}*[\p{Ll}\p{Lo}]+|\p{Lu}+|\d+"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a pattern of our own")
}

pub fn is_identifier(name: &str) -> bool {
    words(name).last().is_some_and(|word| IDENTIFIERS.contains(&word.as_str()))
}

pub fn is_reference(name: &str) -> bool {
    is_identifier(name) || has_word(name, &REFERENCES)
}

pub fn is_often_unique(name: &str) -> bool {
    has_word(name, &UNIQUE)
}

pub fn is_secret(name: &str) -> bool {
    let is_access_key = has_word(name, &["key"]) && has_word(name, &["x", "api", "access", "private", "subscription"]);
    has_word(name, &SECRETS) || (is_access_key && !has_word(name, &["idempotency"]))
}

pub fn is_diagnostic(name: &str) -> bool {
    has_word(name, &DIAGNOSTICS)
}

/// What a name is about, alike for `products`, `product` and `productId`. A bare `id` is about nothing.
pub fn subject(name: &str) -> Option<String> {
    let mut words = words(name);
    words.pop_if(|word| ["id", "ids", "uuid", "guid", "pk", "number"].contains(&word.as_str()));
    Some(words.pop()?.trim_end_matches(['s', 'e', 'i', 'y']).into())
}

pub fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a program made the value up, so that it cannot come twice by chance.
pub fn looks_generated(value: &str) -> bool {
    static MEASURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\d{4}-\d\d-\d\d(T|\s|$)|\d\d:\d\d|-?\d*[.,]\d+$)"));
    let is_long = value.len() >= if is_number(value) { 9 } else { 6 };
    is_long && value.contains(|c: char| c.is_ascii_digit()) && !MEASURE.is_match(value)
}

fn has_word(name: &str, list: &[&str]) -> bool {
    words(name).iter().any(|word| list.contains(&word.as_str()))
}
