//! Names a plugin that does not come back from being loaded or checked. The call itself cannot be interrupted.

use std::convert::Infallible;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

/// How long a check may take before it is reported.
pub const OVERDUE_AFTER: Duration = Duration::from_secs(10);

/// Makes a `call` into `plugin`, and logs it if it is overdue.
pub(crate) fn log_if_overdue<T>(plugin: &str, call: impl FnOnce() -> T) -> T {
    let (_calling, returned) = crossbeam_channel::bounded::<Infallible>(0);
    let plugin = plugin.to_owned();
    std::thread::spawn(move || {
        if returned.recv_timeout(OVERDUE_AFTER) == Err(RecvTimeoutError::Timeout) {
            tracing::error!(
                "plugin {plugin} has not returned from its check for {} s; if it hangs, change its settings or remove it",
                OVERDUE_AFTER.as_secs()
            );
        }
    });
    call()
}
