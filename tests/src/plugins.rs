//! Puts plugin libraries where a test's `weir` will find them.

use std::fs;
use std::process::Command;

use crate::{Outcome, Sandbox, artifact, repository};

impl Sandbox {
    /// Copies a plugin of the workspace, such as `lpo_verify`, into the folder `plugins`, for `plugin_path`.
    pub fn install(&self, plugin: &str) {
        let name = format!("libweir_{plugin}.so");
        self.write(&format!("plugins/{name}"), fs::read(artifact(&name)).expect("the library"));
    }

    /// Compiles a C file of the repository into the folder `plugins`, as the library of `plugin`.
    pub fn install_c(&self, source: &str, plugin: &str) {
        fs::create_dir_all(self.path("plugins")).expect("a folder");
        self.compile_library(source, &format!("plugins/libweir_{plugin}.so"));
    }

    /// Compiles a C file of the repository into the shared library at `relative`.
    pub fn compile_library(&self, source: &str, relative: &str) {
        let mut compiler = Command::new("cc");
        compiler.args(["-Wall", "-Werror", "-shared", "-fPIC", "-I", "plugins/sdk/include", source, "-o"]);
        Outcome::of(compiler.arg(self.path(relative)).current_dir(repository())).exits(0);
    }
}
