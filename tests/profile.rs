//! `profile`: the times of a program, and the counts of a launch.

pub mod lines;
mod page;
pub mod times;

use serde_json::Value;

use crate::support::{On, Sandbox};

const PATTERNS: &str = "patterns.cl --global 64 --local 64 --arg in[4096]=iota";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    ["patterns.cl", "transpose.cl"].into_iter().for_each(|name| sandbox.copy(&format!("profile/{name}"), name));
    sandbox
}

#[track_caller]
fn profiled(sandbox: &Sandbox, on: On, arguments: &str) -> Value {
    sandbox.run(on, &format!("profile --format json {arguments}")).success().json()
}

fn list(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap()
}
