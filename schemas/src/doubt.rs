//! What a stream says of a case that it may have met before.

use crate::Time;

crate::table! {
    /// A stream that forgets old cases cannot tell a new case from one that has come back. It gives this with the
    /// case's findings, or sooner. If history has earlier events of the case, the host drops those and replays it.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Doubt {
        /// The case's process, if it has one.
        pub process: Option<String>,
        /// The case.
        pub case: String,
        /// The time of the first event that the stream knows of it.
        pub since: Time,
        /// A time at or after the last event that it may have forgotten of it.
        pub forgotten: Time,
    }
}
