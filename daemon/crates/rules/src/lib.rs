//! Runtime verification of cases against rules.
