//! The host and the agent together, over a bad wire and on flash that loses power.

mod bench;
#[path = "../../../runtime/agent/tests/agent/chip.rs"]
mod chip;
#[path = "../../../runtime/control/tests/control/fixtures.rs"]
mod fixtures;
mod robot;
mod stopping;
mod updates;

use haltere_agent::Refusal;
use haltere_device::Error;

#[track_caller]
fn refusal<T>(result: Result<T, Error>) -> Refusal {
    match result.err() {
        Some(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}
