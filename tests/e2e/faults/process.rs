//! Signals, a rebuild, failing plugins and a failing webhook.

use super::site::{PART, Site};

pub fn kill(site: &mut Site<'_>) {
    site.give_and_linger();
    site.kill();
    site.start();
}

pub fn stop(site: &mut Site<'_>) {
    site.give_and_linger();
    site.take_daemon().stop();
    site.start();
}

pub fn reload(site: &mut Site<'_>) {
    site.give_and_linger();
    site.give(PART);
    site.daemon().reload();
    assert_eq!(site.daemon().metric("weir_reload_successful"), Some(1.0));
}

pub fn panic_in_a_plugin(site: &mut Site<'_>) {
    let panics = |site: &Site<'_>| site.daemon().log().matches("panicked: planted panic").count();
    let before = panics(site);
    spring_the_trap(site, "panic");
    site.give_until("the panic to be reported", |site| panics(site) > before);
    site.daemon().expect_ok("/healthz");
}

pub fn hang_in_a_plugin(site: &mut Site<'_>) {
    spring_the_trap(site, "hang");
    site.give(PART);
    site.settle();
    site.daemon().reload();
    site.expect_current_watermark();
}

/// What waits for the webhook must also outlive a kill.
pub fn lose_the_webhook(site: &mut Site<'_>) {
    site.webhook.set_broken(true);
    site.give_until("the webhook to be missed", |site| site.daemon().get("/healthz").body.contains("push hook"));
    kill(site);
    site.webhook.set_broken(false);
}

pub fn limit_the_webhook(site: &mut Site<'_>) {
    site.webhook.set_body_limit(Some(1500));
    let before = site.webhook.findings().len();
    site.give(PART);
    site.give_until("findings to get through", |site| site.webhook.findings().len() > before + PART);
    site.webhook.set_body_limit(None);
}

pub fn rebuild(site: &mut Site<'_>) {
    site.give_and_linger();
    site.kill();
    site.give(3 * PART);
    site.weir(&["rebuild", "--config", "weir.toml"]).exits(0);
    site.start();
}

fn spring_the_trap(site: &mut Site<'_>, fault: &str) {
    site.sandbox.write("fuse", fault);
    site.give_until("the plugin to meet its trap", |site| !site.sandbox.path("fuse").exists());
}
