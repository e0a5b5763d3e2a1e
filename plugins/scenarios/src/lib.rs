//! Scenario tests for workflow engines.
