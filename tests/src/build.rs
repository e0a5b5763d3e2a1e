//! Builds the binary and the plugin libraries, which `cargo test` alone does not.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

static ARTIFACTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    // Naming a test target selects the same features as `cargo test --workspace`, so no dependency is built twice.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--lib", "--bins", "--examples", "--test", "e2e"]);
    cargo
        .args(["--message-format", "json-render-diagnostics"])
        .args(cfg!(not(debug_assertions)).then_some("--release"));
    // Build scripts watch the variables that cargo sets for a test, and would run again on seeing them.
    let is_of_this_test =
        |name: &String| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.starts_with(prefix));
    for name in std::env::vars().map(|(name, _)| name).filter(is_of_this_test) {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(repository()).stderr(Stdio::inherit()).output().expect("cargo runs");
    assert!(output.status.success(), "the workspace does not build");

    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let files = messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    files.filter_map(|file| file.as_str().map(PathBuf::from)).collect()
});

/// The freshly built file of this name, such as `weir` or `libweir_prioritise.so`.
pub fn artifact(name: &str) -> &'static Path {
    ARTIFACTS.iter().find(|file| file.ends_with(name)).unwrap_or_else(|| panic!("the workspace builds no {name}"))
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests lie inside the repository")
}
