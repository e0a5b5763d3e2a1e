//! The tables of an SQL statement. Drivers' placeholders and cut-off text rule out a real parser, so this goes by keywords.

use super::accesses::MAX_TABLES;

/// The words with which a statement on tables begins.
const VERBS: [&str; 8] = ["select", "insert", "update", "delete", "with", "merge", "replace", "truncate"];
/// Functions in whose arguments `FROM` is followed by no table.
const FUNCTIONS: [&str; 5] = ["extract", "substring", "trim", "overlay", "position"];
/// Words that may stand between a keyword and its table.
const MODIFIERS: [&str; 5] = ["only", "table", "lateral", "ignore", "low_priority"];
/// More of a statement is not looked at.
const MAX_TOKENS: usize = 4096;

/// A table that a statement names.
#[derive(Debug, PartialEq)]
pub(super) struct Table {
    /// Without its schema, and in lower case unless it is quoted.
    pub name: String,
    pub is_written: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Sign(char),
}

/// Its tables, with those that it writes first. A lock for update counts as a write.
pub(super) fn tables(statement: &str) -> Vec<Table> {
    let tokens = Vec::from_iter(tokens(statement).take(MAX_TOKENS));
    if !tokens.iter().find(|&&token| token != Token::Sign('(')).is_some_and(|first| first.is_any(&VERBS)) {
        return Vec::new();
    }
    let mut tables = Vec::new();
    let mut in_function = Vec::new();
    let mut subqueries = Vec::new();
    let mut locks = false;
    for (place, &token) in tokens.iter().enumerate() {
        if tables.len() >= MAX_TABLES {
            break;
        }
        let follows = |words: &[&str]| place > 0 && tokens[place - 1].is_any(words);
        let rest = &tokens[place + 1..];
        match token {
            Token::Sign('(') => in_function.push(follows(&FUNCTIONS)),
            Token::Sign(')') => _ = in_function.pop(),
            _ if token.is("for") => locks |= rest.first().is_some_and(|next| next.is_any(&["update", "no"])),
            _ if token.is("update") && follows(&["for", "key", "do", "then"]) => {}
            _ if matches!(rest, [word, Token::Sign('('), ..] if word.is("as")) => subqueries.push(token),
            _ if token.is_any(&["update", "into", "truncate"]) => {
                tables.extend(table(rest, true).map(|(table, _)| table))
            }
            _ if token.is("from") && (follows(&["distinct"]) || in_function.last() == Some(&true)) => {}
            _ if token.is_any(&["from", "join"]) => read_list(rest, follows(&["delete"]), &mut tables),
            _ => {}
        }
    }
    tables.truncate(MAX_TABLES);
    tables.retain(|table| !subqueries.iter().any(|name| name.is(&table.name) || *name == Token::Quoted(&table.name)));
    tables.iter_mut().for_each(|table| table.is_written |= locks);
    tables.sort_by_key(|table| !table.is_written);
    tables
}

/// Tables with commas between them, each perhaps with an alias.
fn read_list(mut tokens: &[Token<'_>], is_written: bool, tables: &mut Vec<Table>) {
    while let Some((table, rest)) = table(tokens, is_written) {
        if rest.first() == Some(&Token::Sign('(')) {
            return;
        }
        tables.push(table);
        tokens = match rest {
            [Token::Sign(','), rest @ ..] | [Token::Word(_), Token::Sign(','), rest @ ..] => rest,
            [word, _, Token::Sign(','), rest @ ..] if word.is("as") => rest,
            _ => return,
        };
    }
}

/// The table with which `tokens` begin, and what follows it.
fn table<'t, 'a>(mut tokens: &'t [Token<'a>], is_written: bool) -> Option<(Table, &'t [Token<'a>])> {
    loop {
        let (name, rest) = match tokens {
            [first, rest @ ..] if first.is_any(&MODIFIERS) => (None, rest),
            [_, Token::Sign('.'), rest @ ..] => (None, rest),
            [Token::Word(name), rest @ ..] => (Some(name.to_lowercase()), rest),
            [Token::Quoted(name), rest @ ..] => (Some((*name).to_owned()), rest),
            _ => return None,
        };
        if let Some(name) = name {
            return Some((Table { name, is_written }, rest));
        }
        tokens = rest;
    }
}

impl Token<'_> {
    fn is(self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    fn is_any(self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }
}

/// Comments are dropped, and a string is one sign.
fn tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start();
            let first = text.chars().next()?;
            let after_first = &text[first.len_utf8()..];
            let until = |close: &str| after_first.split_once(close).unwrap_or((after_first, ""));
            let (token, rest) = match first {
                '-' if after_first.starts_with('-') => (None, until("\n").1),
                '/' if after_first.starts_with('*') => (None, until("*/").1),
                '\'' => (Some(Token::Sign(first)), until("'").1),
                '"' | '`' | '[' => {
                    let (name, rest) = until(if first == '[' { "]" } else { &text[..1] });
                    (Some(Token::Quoted(name)), rest)
                }
                _ if is_in_word(first) => {
                    let (word, rest) = text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()));
                    (Some(Token::Word(word)), rest)
                }
                _ => (Some(Token::Sign(first)), after_first),
            };
            text = rest;
            if token.is_some() {
                return token;
            }
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn tables_are_found_as_orms_and_people_write_them() {
        for (statement, expected) in [
            ("UPDATE stock SET qty=%(qty)s WHERE stock.sku = %(sku_1)s", "+stock"),
            (
                r#"SELECT "s"."qty" FROM "public"."Stock" AS s, items i, x LEFT JOIN `order` ON 1"#,
                "Stock items x order",
            ),
            ("insert into ledger (sku) select sku from stock on conflict (sku) do update set n = 1", "+ledger stock"),
            ("INSERT INTO t (a) VALUES (?) ON DUPLICATE KEY UPDATE a = 1", "+t"),
            ("/* from app */ DELETE FROM ONLY carts WHERE note = 'from x' -- join y", "+carts"),
            ("SELECT qty FROM [dbo].[stock] WHERE sku = $1 FOR UPDATE SKIP LOCKED", "+stock"),
            ("WITH recent AS (SELECT * FROM orders) SELECT * FROM recent", "orders"),
            ("WITH gone AS (DELETE FROM queue RETURNING *) SELECT 1 FROM gone", "+queue"),
            ("SELECT extract(year FROM day), a IS DISTINCT FROM b FROM (SELECT * FROM sales) s", "sales"),
            ("SELECT * FROM generate_series(1, 3)", ""),
            ("SET from 1", ""),
            ("SELECT * FROM \"cut of", "cut of"),
        ] {
            let describe = |table: super::Table| format!("{}{}", if table.is_written { "+" } else { "" }, table.name);
            assert_eq!(
                Vec::from_iter(super::tables(statement).into_iter().map(describe)).join(" "),
                expected,
                "{statement}"
            );
        }
    }
}
