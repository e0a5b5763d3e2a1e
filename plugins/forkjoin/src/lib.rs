//! Test sequences, conflicts and lints for Java fork/join code.
