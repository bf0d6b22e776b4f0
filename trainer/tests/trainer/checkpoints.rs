//! Stopping and resuming.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use haltere_sim::Task;
use haltere_train::{Ending, Error, Run, Sources, Start};
use tempfile::TempDir;

use crate::support::{CONTINUOUS, aiming, task};

fn open(task: &Task, overrides: &str, folder: &Path, start: Start) -> Result<Run, Error> {
    Run::open(task, &Sources::set(overrides.split_whitespace()), folder, start)
}

fn train_until(run: &mut Run, steps: u64) -> Ending {
    let watch = |session: &haltere_train::Session| {
        if session.steps() < steps { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    run.train(watch).unwrap().ending
}

/// The metrics without their times.
fn metrics(folder: &Path) -> Vec<String> {
    let text = fs::read_to_string(folder.join("metrics.csv")).unwrap();
    text.lines().map(|line| line.splitn(3, ',').step_by(2).collect()).collect()
}

#[test]
fn a_resumed_run_is_bit_for_bit_the_uninterrupted_one() {
    let (pendulum, cart_pole, random_plant) =
        (task("Pendulum-v1"), task("CartPole-v1"), aiming(CONTINUOUS));
    for (task, own) in [
        (
            &cart_pole,
            "algorithm=dqn warmup=100 accumulate=3 exploration_hold=5 epsilon=linear:1:0:50:episodes buffer_size=500",
        ),
        (&cart_pole, "algorithm=dqn replay=false"),
        (&pendulum, "algorithm=ddpg noise=ornstein-uhlenbeck env_set=length=1.2"),
        (&random_plant, "algorithm=td3 envs=4 update_period=4 warmup=100"),
        (&pendulum, "algorithm=sac history=3 previous_action=true envs=4"),
        (&pendulum, "algorithm=ppo envs=4 rollout_steps=32"),
        (&cart_pole, "algorithm=ppo envs=3 rollout_steps=22 gru_units=4 sequence_steps=8"),
        (&cart_pole, "algorithm=a2c"),
        (&cart_pole, "algorithm=a3c workers=1 envs=2 rollout_steps=4"),
    ] {
        let overrides = format!("{own} steps=1600 hidden=16 eval_interval=400 eval_episodes=4");
        let (whole, parts) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let mut straight = open(task, &overrides, whole.path(), Start::New).unwrap();
        assert_eq!(train_until(&mut straight, u64::MAX), Ending::Finished);

        for (start, steps) in [(Start::New, 450), (Start::Resume, 1000)] {
            let mut run = open(task, &overrides, parts.path(), start).unwrap();
            assert_eq!(train_until(&mut run, steps), Ending::Interrupted, "{own}");
        }
        let mut resumed = open(task, "", parts.path(), Start::Resume).unwrap();
        assert!(resumed.session().steps() >= 1000);
        train_until(&mut resumed, u64::MAX);

        assert_eq!(
            resumed.session().latest().parameters,
            straight.session().latest().parameters,
            "{own}"
        );
        assert_eq!(metrics(parts.path()), metrics(whole.path()), "{own}");
        let policy = |folder: &TempDir| fs::read(folder.path().join("policy.onnx")).unwrap();
        assert_eq!(policy(&parts), policy(&whole), "{own}");
    }
}

const SMALL: &str = "steps=400 hidden=4 critic_hidden=4 eval_episodes=2";

#[test]
fn a_run_resumes_only_as_itself_and_only_once_at_a_time() {
    let (folder, pendulum) = (TempDir::new().unwrap(), task("Pendulum-v1"));
    let refusal = |task: &Task, overrides, start| {
        open(task, overrides, folder.path(), start).err().unwrap().to_string()
    };
    assert!(refusal(&pendulum, "", Start::Resume).contains("no checkpoint"));

    let mut run = open(&pendulum, SMALL, folder.path(), Start::New).unwrap();
    train_until(&mut run, u64::MAX);
    assert!(refusal(&pendulum, "", Start::Overwrite).contains("another trainer"));
    drop(run);
    assert!(refusal(&task("CartPole-v1"), "", Start::Resume).contains("is on Pendulum-v1"));
    assert!(refusal(&pendulum, "hidden=8", Start::Resume).contains("hidden is [4] in the run"));
    assert!(refusal(&pendulum, "gamma=7", Start::Overwrite).contains("gamma"));

    let file = folder.path().join("settings.toml");
    let saved = fs::read_to_string(&file).unwrap();
    fs::write(&file, saved.replace("seed = 0", "seed = 1")).unwrap();
    assert!(refusal(&pendulum, "", Start::Resume).contains("seed is 0 in the run"));
    fs::write(&file, saved.replace("steps = 400", "steps = 800")).unwrap();
    let mut longer = open(&pendulum, "", folder.path(), Start::Resume).unwrap();
    assert_eq!(longer.session().steps(), 400);
    train_until(&mut longer, u64::MAX);
    assert_eq!(longer.session().steps(), 800);
}

#[test]
fn a_damaged_checkpoint_is_refused_and_left_alone() {
    let (folder, pendulum) = (TempDir::new().unwrap(), task("Pendulum-v1"));
    drop(open(&pendulum, SMALL, folder.path(), Start::New).unwrap());
    let path = folder.path().join("checkpoint.bin");
    let sound = fs::read(&path).unwrap();
    for at in (0..sound.len()).step_by(97) {
        let mut flipped = sound.clone();
        flipped[at] ^= 4;
        for damaged in [&sound[..at], &flipped] {
            fs::write(&path, damaged).unwrap();
            assert!(matches!(
                open(&pendulum, "", folder.path(), Start::Resume),
                Err(Error::Checkpoint(_))
            ));
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }
}

/// Each sample stopped at step 96. They must go on opening, so never replace them.
#[test]
fn checkpoints_of_the_first_version_resume() {
    for name in ["dqn", "td3", "sac", "ppo", "ppo-gru", "a2c", "a3c"] {
        let algorithm = &name[..3];
        let folder = TempDir::new().unwrap();
        let sample =
            format!("{}/tests/trainer/checkpoints/{name}-v1.bin", env!("CARGO_MANIFEST_DIR"));
        fs::copy(sample, folder.path().join("checkpoint.bin")).unwrap();
        let mut run =
            open(&task("Pendulum-v1"), "steps=192", folder.path(), Start::Resume).unwrap();
        let session = run.session();
        assert_eq!(
            (session.steps(), session.settings().algorithm().to_string()),
            (96, algorithm.into())
        );
        let again = session
            .best()
            .policy
            .evaluate(session.task(), 2, haltere_train::run::EVALUATION_SEED)
            .unwrap();
        assert!(
            (again.mean_return() / session.best().mean_return - 1.0).abs() < 1e-3,
            "{algorithm}"
        );
        assert_eq!(train_until(&mut run, u64::MAX), Ending::Finished);
    }
}

#[test]
fn a_plants_names_stay_text_in_the_report() {
    let folder = TempDir::new().unwrap();
    train_until(
        &mut open(&aiming(CONTINUOUS), SMALL, folder.path(), Start::New).unwrap(),
        u64::MAX,
    );
    let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("SAC on Aiming &lt;&amp;&gt;") && page.contains("&lt;b&gt;second"));
    assert!(!page.contains("<b>") && !page.contains("<&>"));
}
