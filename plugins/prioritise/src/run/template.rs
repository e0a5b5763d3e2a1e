//! A command line with placeholders.
//!
//! No name is ever pasted into the line. Each placeholder becomes a reference to an environment variable, which a shell
//! expands after it has finished parsing.

use std::str::FromStr;

const PLACEHOLDERS: [(&str, &str); 7] = [
    ("{id}", "WEIR_TEST"),
    ("{test}", "WEIR_TEST"),
    ("{activities}", "WEIR_ACTIVITIES"),
    ("{entity}", "WEIR_ENTITY"),
    ("{group}", "WEIR_GROUP"),
    ("{member}", "WEIR_MEMBER"),
    ("{repeat}", "WEIR_REPEAT"),
];

/// Words after which a shell reads the arguments as a script.
const EVALUATORS: [&str; 6] = ["eval", "ssh", "watch", "parallel", "trap", "let"];

/// A line of shell that runs whichever test its environment names.
#[derive(Clone, Debug)]
pub struct Template {
    script: String,
    /// The variables that end up where they are read as code after all, as in `sh -c "run {id}"`.
    evaluated: Vec<&'static str>,
}

impl Template {
    /// The script, unless it would have one of these values read as code.
    pub fn script(&self, id: &str, activities: &str) -> Result<String, String> {
        let is_plain = |value: &str| value.chars().all(|c| c.is_alphanumeric() || "_-.,:/@+".contains(c));
        for (variable, value) in [("WEIR_TEST", id), ("WEIR_ACTIVITIES", activities)] {
            if self.evaluated.contains(&variable) && !is_plain(value) {
                return Err(format!(
                    "the command template would hand {value:?} to another shell as code; \
                     have that shell read \"${variable}\", or pass the placeholder to it as an argument"
                ));
            }
        }
        Ok(self.script.clone())
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let mut template = Self { script: String::new(), evaluated: Vec::new() };
        let (mut lexer, mut rest) = (Lexer::default(), line);
        let is_piped = line.split('|').skip(1).any(is_bare_shell);
        while let Some(next) = rest.chars().next() {
            let is_literal = lexer.is_escaped || template.script.ends_with('$');
            match PLACEHOLDERS.iter().find(|(placeholder, _)| !is_literal && rest.starts_with(placeholder)) {
                Some((placeholder, variable)) => {
                    template.script += &lexer.reference(variable);
                    template.evaluated.extend((is_piped || lexer.is_code()).then_some(variable));
                    lexer.take('_');
                    rest = &rest[placeholder.len()..];
                }
                None if !is_literal && lexer.quote.is_none() && is_misspelt(rest) => {
                    let known = PLACEHOLDERS.map(|(placeholder, _)| placeholder).join(", ");
                    return Err(format!("unknown placeholder at `{rest}`; there are {known}"));
                }
                None => {
                    template.script.push(next);
                    lexer.take(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        match lexer.quote {
            Some(quote) => Err(format!("a {quote} is never closed")),
            None if line.trim().is_empty() => Err("the command is empty".into()),
            None => Ok(template),
        }
    }
}

/// Whether a stage of a pipeline is a shell with no script, which therefore runs its input.
fn is_bare_shell(stage: &str) -> bool {
    let mut words = stage.split([';', '&', ')']).next().unwrap_or_default().split_whitespace();
    let program = words.next().and_then(|program| program.rsplit('/').next());
    matches!(program, Some("sh" | "bash" | "dash" | "ksh" | "zsh")) && words.all(|word| word.starts_with('-'))
}

/// Whether the text starts with a word in braces.
fn is_misspelt(text: &str) -> bool {
    let word = text.strip_prefix('{').and_then(|rest| rest.split_once('}')).map(|(word, _)| word);
    word.is_some_and(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || "_.".contains(c)))
}

/// Follows a shell's quotes and words, far enough to know what a placeholder is inside of.
#[derive(Default)]
struct Lexer {
    quote: Option<char>,
    is_escaped: bool,
    word: String,
    /// Whether the word follows a flag such as `-c`.
    follows_script_flag: bool,
    /// Whether an evaluator or arithmetic has begun.
    is_evaluated: bool,
}

impl Lexer {
    fn take(&mut self, c: char) {
        match (std::mem::take(&mut self.is_escaped), self.quote, c) {
            (true, ..) => self.word.push(c),
            (_, None | Some('"'), '\\') => self.is_escaped = true,
            (_, None, '"' | '\'') => self.quote = Some(c),
            (_, Some(quote), _) if c == quote => self.quote = None,
            (_, None, _) if c.is_whitespace() || ";&|".contains(c) => self.end_word(),
            _ => self.word.push(c),
        }
        self.is_evaluated |= self.word.ends_with("$((");
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        self.is_evaluated |= word.rsplit(['/', '(', '`']).next().is_some_and(|name| EVALUATORS.contains(&name));
        match word.strip_prefix('-') {
            Some(flags) => self.follows_script_flag |= flags == "-command" || flags.len() < 5 && flags.contains('c'),
            None => self.follows_script_flag &= word.is_empty(),
        }
    }

    fn is_code(&self) -> bool {
        self.follows_script_flag || self.is_evaluated
    }

    /// The variable as one word, or part of one, whatever quotes are open.
    fn reference(&self, variable: &str) -> String {
        match self.quote {
            None => format!("\"${{{variable}}}\""),
            Some('"') => format!("${{{variable}}}"),
            Some(_) => format!("'\"${{{variable}}}\"'"),
        }
    }
}
