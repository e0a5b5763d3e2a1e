//! Dependencies point one way: the top-level modules of the binary, the runtime and the host form no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use weir_tests::repository;

/// For each top-level module, the names at the crate's root that it uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn top_level_modules_form_no_circle() {
    for folder in ["daemon/src", "daemon/crates/runtime/src", "daemon/crates/host/src"] {
        let imports = imports_of(&repository().join(folder));
        assert!(imports.values().any(|used| !used.is_empty()), "{folder}: no import was found");
        for (module, used) in &imports {
            // A re-export at the root would hide which module is meant.
            let hidden = Vec::from_iter(used.iter().filter(|name| !imports.contains_key(*name)));
            assert!(hidden.is_empty(), "{folder}: {module} takes {hidden:?} from the root; name their modules");
        }
        assert_eq!(on_circles(imports), [""; 0], "{folder}: these import each other");
    }
}

#[test]
fn a_circle_is_found_however_its_imports_are_spelt() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; mod d; mod e; mod f;"),
        ("a.rs", "use crate::{e::{X, Y}, b};"),
        ("b/mod.rs", "mod inner; // crate::f"),
        ("b/inner.rs", "use super::Own; fn f() { super::super::c::g() }"),
        ("c.rs", "use super::d::D; mod tests { use super::*; }"),
        ("d/mod.rs", "mod inner { } pub use super::a::A;"),
        ("e.rs", "pub(crate) struct X;"),
        ("f.rs", "use crate::a;"),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    assert_eq!(on_circles(imports_of(folder.path())), ["a", "b", "c", "d"]);
}

fn imports_of(src: &Path) -> Imports {
    let mut imports = Imports::new();
    for entry in fs::read_dir(src).expect("a folder of sources") {
        let path = entry.expect("an entry").path();
        let module = path.file_stem().expect("a name").to_string_lossy().into_owned();
        if module != "lib" && module != "main" {
            let mut used = BTreeSet::new();
            scan(&path, 1, &mut used);
            used.remove(&module);
            imports.entry(module).or_default().extend(used);
        }
    }
    imports
}

/// Adds the root's names that the file or folder uses. Its module lies `depth` below the root.
fn scan(path: &Path, depth: usize, used: &mut BTreeSet<String>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).expect("a folder") {
            let path = entry.expect("an entry").path();
            scan(&path, if path.ends_with("mod.rs") { depth } else { depth + 1 }, used);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        used.extend(names_from_root(&tokens(&fs::read_to_string(path).expect("a source file")), depth));
    }
}

/// Words and single marks, without comments and colons.
fn tokens(source: &str) -> Vec<String> {
    let code = source.lines().map(|line| line.split("//").next().unwrap_or_default());
    let spaced = code.flat_map(|line| line.chars().chain([' '])).map(|c| match c {
        ':' => " ".into(),
        _ if c.is_alphanumeric() || c == '_' => c.to_string(),
        _ => format!(" {c} "),
    });
    spaced.collect::<String>().split_whitespace().map(String::from).collect()
}

fn names_from_root(tokens: &[String], file_depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    // For each open brace, whether it opens a module.
    let mut braces = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let depth = file_depth + braces.iter().filter(|&&is_module| is_module).count();
        match token.as_str() {
            "{" => braces.push(at >= 2 && tokens[at - 2] == "mod"),
            "}" => _ = braces.pop(),
            "crate" => names.extend(first_segments(&tokens[at + 1..])),
            "super" if tokens[at..].iter().take_while(|token| *token == "super").count() == depth => {
                names.extend(first_segments(&tokens[at + depth..]));
            }
            _ => {}
        }
    }
    names
}

/// The first name of a path, or of each path of a group in braces.
fn first_segments(path: &[String]) -> Vec<String> {
    match path[0].as_str() {
        // As in `pub(crate)`.
        ")" => return Vec::new(),
        "{" => {}
        name => return vec![name.into()],
    }
    let mut names = Vec::new();
    let mut nesting = 0;
    for pair in path.windows(2) {
        nesting += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match nesting {
            0 => break,
            1 if (pair[0] == "{" || pair[0] == ",") && pair[1] != "}" => names.push(pair[1].clone()),
            _ => {}
        }
    }
    names
}

/// What is left once modules that import nothing, or that nothing imports, are taken away one after another.
fn on_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let is_at_an_end = |(module, used): &(&String, &BTreeSet<String>)| {
            !used.iter().any(|name| imports.contains_key(name)) || !imports.values().any(|used| used.contains(*module))
        };
        let Some(module) = imports.iter().find(is_at_an_end).map(|(module, _)| module.clone()) else {
            return imports.into_keys().collect();
        };
        imports.remove(&module);
    }
}
