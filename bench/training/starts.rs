//! Prints the angle and speed at which each Pendulum evaluation episode starts, for the peers.

use haltere_sim::Task;
use haltere_train::run::EVALUATION_SEED;

fn main() -> Result<(), haltere_sim::Error> {
    let batch = Task::new("Pendulum-v1", &[] as &[&str])?.batch(100, EVALUATION_SEED)?;
    for &[cos, sin, speed] in batch.observations().as_chunks().0 {
        println!("{} {speed}", sin.atan2(cos));
    }
    Ok(())
}
