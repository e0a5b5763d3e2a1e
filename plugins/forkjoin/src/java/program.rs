//! The files under analysis. A file is parsed only when it may hold a task or a task refers to it.

use std::io::Read;
use std::sync::OnceLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::{HashMap, HashSet};
use memchr::memmem;
use rayon::prelude::*;

use super::syntax::Tree;
use super::{Class, Lookup, Node};

/// A Java file.
#[derive(Clone, Debug)]
pub struct Source {
    path: String,
    text: String,
}

impl Source {
    /// The file at `path` with these contents, in UTF-8 or, after a byte-order mark, UTF-16.
    pub fn new(path: impl Into<String>, bytes: &[u8]) -> Self {
        let mut decoded = Vec::with_capacity(bytes.len());
        let mut reader = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
        reader.read_to_end(&mut decoded).expect("reading from memory cannot fail");
        let mut text =
            String::from_utf8(decoded).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        // Java ends a line at a lone carriage return, and the parser does not.
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Self { path: path.into(), text }
    }

    /// Where it came from.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its contents.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn has(&self, word: &str) -> bool {
        memmem::find(self.text.as_bytes(), word.as_bytes()).is_some()
    }

    /// The simple name after each `keyword`, found without parsing. Comments add a few wrong ones, which is harmless.
    fn names_after<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a str> {
        memmem::find_iter(self.text.as_bytes(), keyword).filter_map(move |at| {
            let rest = self.text[at + keyword.len()..].strip_prefix(char::is_whitespace)?.trim_start();
            let path = rest.split(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)).next()?;
            path.rsplit('.').next()
        })
    }

    fn names_the_framework(&self) -> bool {
        self.has("ForkJoinTask")
            || self.has("CountedCompleter")
            || (self.has("Recursive") && (self.has("RecursiveTask") || self.has("RecursiveAction")))
            || (self.has("compute") && (self.has("fork(") || self.has("::fork") || self.has("invokeAll(")))
    }
}

/// All files, with the trees of those parsed so far.
pub struct Program<'a> {
    sources: &'a [Source],
    trees: Vec<OnceLock<Tree<'a>>>,
    /// The files that seem to declare a type of each name.
    declaring: HashMap<&'a str, Vec<u32>>,
}

impl<'a> Program<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let declared = |source: &'a Source| -> HashSet<&'a str> {
            ["class", "interface", "enum", "record"].into_iter().flat_map(|word| source.names_after(word)).collect()
        };
        let mut declaring: HashMap<&str, Vec<u32>> = HashMap::default();
        for (file, names) in sources.par_iter().map(declared).collect::<Vec<_>>().into_iter().enumerate() {
            names.into_iter().for_each(|name| declaring.entry(name).or_default().push(file as u32));
        }
        Self { sources, trees: sources.iter().map(|_| OnceLock::new()).collect(), declaring }
    }

    pub fn path(&self, file: u32) -> &'a str {
        self.sources[file as usize].path()
    }

    pub fn root(&'a self, file: u32) -> Node<'a> {
        Node::root_of(self.tree(file))
    }

    /// The line and description of each syntax error in a file.
    pub fn errors(&'a self, file: u32) -> &'a [(u32, String)] {
        &self.tree(file).errors
    }

    /// The files parsed so far.
    pub fn parsed(&self) -> impl Iterator<Item = u32> {
        (0..self.trees.len() as u32).filter(|&file| self.trees[file as usize].get().is_some())
    }

    /// Every task class, and every file that may declare or create one.
    pub fn find_tasks(&'a self) -> (Vec<Class<'a>>, Vec<u32>) {
        let (mut tasks, mut files) = (Vec::new(), Vec::new());
        let all = 0..self.sources.len() as u32;
        let (mut next, mut rest): (Vec<u32>, Vec<u32>) =
            all.into_par_iter().partition(|&file| self.sources[file as usize].names_the_framework());
        while !next.is_empty() {
            next.par_iter().for_each(|&file| _ = self.tree(file));
            let lookup = Lookup::new(self);
            let classes = next.iter().flat_map(|&file| self.root(file).descendants()).filter_map(Class::at);
            let found: Vec<Class<'a>> = classes.filter(|&class| lookup.task_kind(class).is_some()).collect();
            let visible = found.iter().filter(|class| !class.is_local() && !class.0.has_modifier("private"));
            let names: HashSet<&str> = visible.map(|class| class.0.text_of("name")).collect();
            files.append(&mut next);
            tasks.extend(found);
            if !names.is_empty() {
                (next, rest) = rest.into_par_iter().partition(|&file| {
                    let source = &self.sources[file as usize];
                    source.names_after("extends").chain(source.names_after("new")).any(|name| names.contains(name))
                });
            }
        }
        tasks.sort_by_key(|class| class.0.id());
        files.sort_unstable();
        (tasks, files)
    }

    /// The top-level class `name` of `package`. Of several, the one in the folder nearest to the file `from`.
    pub fn top_level(&'a self, package: &str, name: &str, from: u32) -> Option<Class<'a>> {
        let mut files = self.declaring.get(name)?.clone();
        let clause = format!("package {package}");
        files.retain(|&file| package.is_empty() || self.sources[file as usize].has(&clause));
        let folders = |file| std::path::Path::new(self.path(file)).parent().into_iter().flatten();
        files.sort_by_key(|&file| {
            let common = folders(file).zip(folders(from)).take_while(|(a, b)| a == b).count();
            (std::cmp::Reverse(common), folders(file).count())
        });
        let roots =
            files.into_iter().map(|file| self.root(file)).filter(|&root| super::class::package(root) == package);
        roots.flat_map(Node::children).filter(|node| node.text_of("name") == name).find_map(Class::at)
    }

    fn tree(&'a self, file: u32) -> &'a Tree<'a> {
        self.trees[file as usize].get_or_init(|| Tree::parse(file, self.sources[file as usize].text()))
    }
}
