//! Verifies scenarios and live cases against Petri nets and BPMN.
//!
//! [`read`] turns files into a [`net::Net`] or a [`scenario::Scenario`]. [`scenario::verify`] judges one partial order,
//! [`live::Checker`] follows logged cases, and [`picture`] draws the results. None of them does I/O; `plugin` joins
//! them to the daemon and the command line.

pub mod live;
pub mod net;
pub mod picture;
mod plugin;
pub mod read;
pub mod scenario;

weir_sdk::export!(plugin::LpoVerify as lpo_verify);
