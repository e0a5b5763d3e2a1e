//! One libFuzzer program for every parser. `fuzz/run` builds it and names the target.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<weir_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("WEIR_FUZZ_TARGET").unwrap_or_default();
    weir_fuzz::TARGETS.iter().find(|(known, _)| *known == name).expect("a folder of fuzz/samples").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});
