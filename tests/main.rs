//! End-to-end tests: they run the `ocldbg` binary on real runtimes. `scripts/test` installs what they need.
//!
//! A test whose runtime or tool is missing says so and passes, unless `OCLDBG_TEST_NO_SKIP` is set, as it is in CI.

#[macro_use]
mod support;

mod any_device;
mod capture_folder;
mod check;
mod debug;
mod devices;
mod doctor;
mod export;
mod findings;
mod formats;
mod includes;
mod layers;
mod manual;
mod pipeline;
mod prepare;
mod profile;
mod release;
mod replay;
mod report;
mod reuse;
mod run;
mod settings;
mod shipped_code;
mod trace;
mod users_files;
mod views;
