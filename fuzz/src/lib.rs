//! Connects libFuzzer to the targets, which live among the ordinary tests so that those keep them working.

#[path = "../../tests/inspect/fuzzed/targets.rs"]
pub mod targets;

#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::use_one_thread(), |data: &[u8]| $crate::targets::$name(data));
    };
}

/// Coverage repeats only without a race, and handing each small job to a pool is slow.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}
