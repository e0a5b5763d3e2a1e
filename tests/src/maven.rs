//! Java programs whose jars Maven resolves.

use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::leash::works;
use crate::{Outcome, repository};

pub(crate) const JVM: [&str; 4] =
    ["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"];

/// Without Java and Maven the calling test is skipped.
#[track_caller]
pub(crate) fn can_run() -> bool {
    static IS_INSTALLED: LazyLock<bool> =
        LazyLock::new(|| works("java", &["-version"]) && works("mvn", &["--version"]));
    if !*IS_INSTALLED {
        crate::skip("Java 17 and Maven");
    }
    *IS_INSTALLED
}

/// The class path of a `pom`, which is relative to the repository. `folder` takes a working file.
pub(crate) fn class_path(pom: &str, folder: &Path) -> String {
    /// Two Mavens that download one jar can spoil it.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let list = folder.join("classpath");
    let mut maven = Command::new("mvn");
    maven.args(["--quiet", "--batch-mode", "dependency:build-classpath", "--file"]).arg(repository().join(pom));
    Outcome::of(maven.arg(format!("-Dmdep.outputFile={}", list.display()))).exits(0);
    std::fs::read_to_string(list).expect("Maven lists the jars")
}
