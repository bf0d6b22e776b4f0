//! `haltere train`, with ONNX Runtime, Gymnasium and TensorBoard as references.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Sandbox, in_project};

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Runs one of the scripts in `tests/python`, and returns the JSON that it printed.
fn python(sandbox: &Sandbox, script: &str, arguments: &[&str]) -> Value {
    let mut command = Command::new(in_project(".tools/python/bin/python"));
    command.arg(in_project(&format!("tests/python/{script}.py"))).args(arguments);
    let output = command.current_dir(sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn gymnasium_returns(
    sandbox: &Sandbox,
    env: &str,
    episodes: &str,
    policies: &[String],
) -> Vec<f64> {
    let arguments: Vec<&str> =
        [env, episodes].into_iter().chain(policies.iter().map(String::as_str)).collect();
    serde_json::from_value(python(sandbox, "gymnasium_returns", &arguments)).unwrap()
}

fn defaults_solve(env: &str, model: &str, least: f64) {
    let sandbox = Sandbox::new();
    let mut policies = vec![in_project(&format!("models/{model}/policy.onnx"))];
    for seed in 1..=5 {
        sandbox.ok(&words(&format!("train {env} --seed {seed} --out {seed}")));
        policies.push(format!("{seed}/policy.onnx"));
    }
    let returns = gymnasium_returns(&sandbox, env, "100", &policies);
    println!("{env}: shipped, then seeds 1 to 5: {returns:.1?}");
    assert!(returns[0] >= least, "the shipped policy earns {}", returns[0]);
    assert!(returns[1..].iter().filter(|&&mean| mean >= least).count() >= 4, "{returns:?}");
}

#[test]
fn default_sac_solves_gymnasiums_pendulum() {
    defaults_solve("Pendulum-v1", "pendulum", -180.0);
}

#[test]
fn default_dqn_solves_gymnasiums_cart_pole() {
    defaults_solve("CartPole-v1", "cartpole", 475.0);
}

#[test]
fn a_grid_of_levels_and_a_gaussian_policy_export_real_commands() {
    let sandbox = Sandbox::new();
    let policies = ["dqn", "ppo"].map(|algorithm| {
        sandbox.ok(&words(&format!(
            "train Pendulum-v1 --algo {algorithm} --stop-at -170 --out {algorithm}"
        )));
        format!("{algorithm}/policy.onnx")
    });
    let returns = gymnasium_returns(&sandbox, "Pendulum-v1", "50", &policies);
    assert!(returns.iter().all(|&mean| mean >= -200.0), "{returns:?}");
}

#[test]
fn a_gru_policy_works_in_onnx_runtime_and_on_the_emulated_chip() {
    let sandbox = Sandbox::new();
    let train =
        "train Pendulum-v1 --algo ppo --set gru_units=8 --steps 300000 --stop-at -165 --out gru";
    sandbox.ok(&words(train));
    let returns = gymnasium_returns(&sandbox, "Pendulum-v1", "50", &["gru/policy.onnx".into()]);
    assert!(returns[0] >= -200.0, "{returns:?}");

    for precision in ["f32", "i16"] {
        let run =
            format!("run gru/policy.onnx --env Pendulum-v1 --precision {precision} --episodes 5");
        let [host, chip] = ["host", "qemu:m4"].map(|device| {
            sandbox.json(&words(&format!("{run} --device {device}")))["mean_return"].as_f64()
        });
        assert!(host == chip && chip > Some(-300.0), "{precision}: {host:?} and {chip:?}");
    }
}

#[test]
fn the_shipped_settings_train_the_shipped_kind_of_policy() {
    let sandbox = Sandbox::new();
    for (env, model, least) in
        [("Pendulum-v1", "pendulum", -160.0), ("CartPole-v1", "cartpole", 475.0)]
    {
        let shipped = |file: &str| in_project(&format!("models/{model}/{file}"));
        let summary =
            sandbox.json(&["train", env, "--config", &shipped("settings.toml"), "--out", model]);
        assert!(summary["unseen_return"].as_f64().unwrap() >= least, "{summary}");
        // The weights themselves repeat only on the same kind of processor.
        let size = std::fs::metadata(shipped("policy.onnx")).unwrap().len();
        assert_eq!(sandbox.read(&format!("{model}/policy.onnx")).len() as u64, size);
    }
}

#[test]
fn a_runs_folder_holds_its_settings_metrics_and_report() {
    let sandbox = Sandbox::new();
    let summary =
        sandbox.json(&words("train Pendulum-v1 --stop-at -300 --env-set length=0.9 --out run"));
    assert_eq!(summary["ending"], "reached");
    assert!(summary["mean_return"].as_f64().unwrap() >= -300.0);
    assert!(
        summary["steps"].as_u64().unwrap() < 16_000
            && summary["train_seconds"].as_f64().unwrap() > 0.0
    );

    let scalars = python(&sandbox, "tensorboard_scalars", &["run"]);
    let mut table = csv::Reader::from_path(sandbox.path("run/metrics.csv")).unwrap();
    let header = table.headers().unwrap().clone();
    let rows: Vec<_> = table.records().map(Result::unwrap).collect();
    for tag in ["evaluation_return", "episode_return", "critic_loss", "actor_loss", "temperature"] {
        let column = header.iter().position(|name| name == tag).unwrap();
        let logged = rows
            .iter()
            .filter_map(|row| Some((row[0].parse().unwrap(), row[column].parse().ok()?)));
        let shown: Vec<(u64, f32)> = serde_json::from_value(scalars[tag].clone()).unwrap();
        assert_eq!(shown, logged.collect::<Vec<_>>(), "{tag}");
    }

    let page = String::from_utf8(sandbox.read("run/report.html")).unwrap();
    assert!(page.contains("Critic loss</figcaption><svg") && page.contains("Action: torque"));
    assert!(!page.contains("src=") && !page.contains("href="));

    sandbox.ok(&words("train Pendulum-v1 --config run/settings.toml --out again"));
    assert_eq!(sandbox.read("again/policy.onnx"), sandbox.read("run/policy.onnx"));
}

#[test]
fn a_run_is_replaced_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.ok(&words("train CartPole-v1 --steps 2000 --out run"));
    sandbox.write("run/notes.txt", "mine");
    let first = sandbox.read("run/policy.onnx");
    sandbox.fails(
        &words("train Pendulum-v1 --steps 400 --out run"),
        &["already holds a run", "--resume"],
    );
    sandbox.fails(
        &words("train Pendulum-v1 --overwrite --set gama=1 --out run"),
        &["did you mean gamma"],
    );
    assert_eq!(sandbox.read("run/policy.onnx"), first);

    sandbox.ok(&words("train Pendulum-v1 --steps 400 --overwrite --out run"));
    assert_ne!(sandbox.read("run/policy.onnx"), first);
    assert_eq!(sandbox.read("run/notes.txt"), b"mine");
}

/// Starts a run that would take hours, and waits until it has checkpointed a trained policy.
fn endless_run(sandbox: &Sandbox) -> Child {
    let arguments =
        words("train Pendulum-v1 --steps 1e9 --set checkpoint_seconds=0 --out run --json");
    let mut child =
        sandbox.command(&arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !sandbox.path("run/policy.onnx").exists() {
        if Instant::now() > deadline || child.try_wait().unwrap().is_some() {
            child.kill().unwrap();
            panic!("no policy was written: {:?}", child.wait_with_output());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

/// Resumes with a target that is already met, to see what the checkpoint holds.
fn checkpointed(sandbox: &Sandbox) -> Value {
    sandbox.json(&words("train Pendulum-v1 --resume --stop-at -5000 --out run"))
}

#[test]
fn ctrl_c_saves_every_step() {
    let sandbox = Sandbox::new();
    let child = endless_run(&sandbox);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--resume"));
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(summary["ending"], "interrupted");
    assert_eq!(checkpointed(&sandbox)["steps"], summary["steps"]);
}

#[test]
fn a_killed_run_resumes_from_its_checkpoint() {
    let sandbox = Sandbox::new();
    let mut child = endless_run(&sandbox);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(checkpointed(&sandbox)["steps"].as_u64().unwrap() > 0);
    let summary =
        sandbox.json(&words("train Pendulum-v1 --resume --stop-at -200 --steps 200000 --out run"));
    assert_eq!(summary["ending"], "reached");
}

#[test]
fn a_run_that_diverges_stops_and_keeps_its_best_policy() {
    let sandbox = Sandbox::new();
    let good = sandbox.json(&words("train Pendulum-v1 --stop-at -200 --out run"));
    let policy = sandbox.read("run/policy.onnx");
    let reckless =
        "train Pendulum-v1 --resume --stop-at inf --set critic_learning_rate=1000 --out run";
    sandbox.fails(&words(reckless), &["diverged at step", "learning_rate"]);
    assert_eq!(sandbox.read("run/policy.onnx"), policy);
    assert_eq!(checkpointed(&sandbox)["steps"], good["steps"]);

    for algorithm in ["dqn", "ppo", "a3c"] {
        let line = format!(
            "train CartPole-v1 --algo {algorithm} --set learning_rate=1e9 --out {algorithm}"
        );
        sandbox.fails(&words(&line), &["diverged at step"]);
        assert!(sandbox.path(&format!("{algorithm}/policy.onnx")).exists());
    }
}

#[test]
fn memory_stays_flat_over_a_run_ten_times_as_long() {
    // A checkpoint in mid-run costs a few MiB once, and whether one falls due depends on the load.
    let same = "--set eval_interval=0 --set checkpoint_seconds=1e6";
    let sandbox = Sandbox::new();
    for (settings, steps) in
        [("--algo sac --set update_period=32", 16_000), ("--algo ppo --set epochs=1", 50_000)]
    {
        let [short, long] = [steps, 10 * steps].map(|steps| {
            let line = format!(
                "train Pendulum-v1 {settings} --steps {steps} {same} --overwrite --out run"
            );
            let arguments = [&[env!("CARGO_BIN_EXE_haltere")], &words(&line)[..]].concat();
            python(&sandbox, "peak_memory", &arguments).as_u64().unwrap()
        });
        assert!(long < short + 4096, "{settings}: {short} KiB grew to {long} KiB");
    }
}

#[test]
fn bad_requests_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        ("Pendulum", "did you mean Pendulum-v1"),
        ("CartPole-v1 --algo sac", "use --algo dqn, ppo, a2c or a3c"),
        ("Pendulum-v1 --steps -5", "a whole number from 1"),
        ("Pendulum-v1 --env-set lenght=2", "did you mean length"),
        ("Pendulum-v1 --config absent.toml", "cannot read absent.toml"),
        ("Pendulum-v1 --resume", "no checkpoint"),
    ] {
        sandbox.fails(&words(&format!("train {line} --out run")), &[expected]);
    }
    let mut command = sandbox.command(&words("train Pendulum-v1 --set device=cuda --out run"));
    let output = command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: CUDA is not available"));
    assert!(!sandbox.path("run").exists());
}

#[test]
fn without_the_trainer_it_names_the_missing_step() {
    // A link, as a fresh copy can still be open for writing in another test's child.
    let alone = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let haltere = alone.path().join("haltere");
    std::fs::hard_link(env!("CARGO_BIN_EXE_haltere"), &haltere).unwrap();
    let output = Command::new(haltere)
        .args(words("train Pendulum-v1 --out run"))
        .env("PATH", "")
        .output()
        .unwrap();
    assert!(!output.status.success());
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("hint: run `haltere install-trainer`")
    );
    assert!(Sandbox::new().ok(&["train", "--help"]).contains("--stop-at"));
}

#[test]
fn the_manuals_commands_run() {
    let (sandbox, manual) = (Sandbox::new(), include_str!("../../docs/training.md"));
    let commands: Vec<_> =
        manual.lines().filter_map(|line| line.strip_prefix("haltere ")).collect();
    assert!(!commands.is_empty());
    for command in commands {
        assert!(sandbox.ok(&words(command)).contains("policy.onnx"), "{command}");
    }
    // Replayed with no plant to correct it, that GRU's state drifts at any precision.
    sandbox.ok(&words("compile runs/any/policy.onnx --env Pendulum-v1 --precision i16 -o any.hlt"));
}

#[test]
fn the_compiled_policy_earns_what_training_reported() {
    let sandbox = Sandbox::new();
    let line =
        "train CartPole-v1 --stop-at 475 --set history=2 --set previous_action=true --out run";
    let trained = sandbox.json(&words(line))["mean_return"].as_f64().unwrap();
    let run =
        sandbox.json(&words("run run/policy.onnx --env CartPole-v1 --seed 1000000 --episodes 100"));
    assert!((run["mean_return"].as_f64().unwrap() - trained).abs() < 5.0, "{trained}: {run}");
}
