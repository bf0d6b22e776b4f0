//! `haltere learn`, `log` and `forget`.

use serde_json::Value;

use crate::support::{Sandbox, in_project, rows};

/// The words of a command. `SAC` and `PPO` stand for policies trained by Stable-Baselines3.
fn words(command: &str) -> Vec<String> {
    let expand = |word: &str| match word {
        "SAC" => in_project("tests/cases/sb3-sac-pendulum/policy.onnx"),
        "PPO" => in_project("tests/cases/sb3-ppo-cartpole/policy.onnx"),
        _ if word.starts_with("models/") => in_project(word),
        _ => word.into(),
    };
    command.split_whitespace().map(expand).collect()
}

fn with_words<T>(command: &str, run: impl FnOnce(&[&str]) -> T) -> T {
    run(&words(command).iter().map(String::as_str).collect::<Vec<_>>())
}

fn json(sandbox: &Sandbox, command: &str) -> Value {
    with_words(command, |words| sandbox.json(words))
}

fn ok(sandbox: &Sandbox, command: &str) -> String {
    with_words(command, |words| sandbox.ok(words))
}

fn fails(sandbox: &Sandbox, command: &str, expected: &[&str]) {
    with_words(command, |words| sandbox.fails(words, expected));
}

fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap()
}

fn median_of_five(of_seed: impl FnMut(u32) -> f64) -> f64 {
    let mut values: Vec<f64> = (0..5).map(of_seed).collect();
    values.sort_by(f64::total_cmp);
    values[2]
}

#[test]
fn adapting_wins_back_most_of_what_a_fault_took() {
    let sandbox = Sandbox::new();
    for (task, fault, share) in [
        ("SAC --env Pendulum-v1", "length=1.4", 0.65),
        ("SAC --env Pendulum-v1", "angle_offset=0.5", 0.85),
        ("PPO --env CartPole-v1", "length=1.5", 0.85),
    ] {
        let won = median_of_five(|seed| {
            let healthy =
                number(&json(&sandbox, &format!("run {task} --seed {seed}")), "mean_return");
            let learn =
                format!("learn {task} --env-set {fault} --steps 30000 --seed {seed} --no-save");
            let report = json(&sandbox, &learn);
            let before = number(&report, "return_before");
            assert!(number(&report, "ram_bytes") <= 65536.0);
            (number(&report, "return_after") - before) / (healthy - before)
        });
        assert!(won >= share, "{fault}: {won}");
    }
}

#[test]
fn adapting_does_no_harm_where_little_is_wrong() {
    let sandbox = Sandbox::new();
    for fault in ["mass=1", "mass=1.5", "gain=0.6"] {
        let is_harmed = |seed: &u32| {
            let learn = "learn SAC --env Pendulum-v1 --steps 30000 --no-save";
            let report = json(&sandbox, &format!("{learn} --env-set {fault} --seed {seed}"));
            number(&report, "return_after") < 1.05 * number(&report, "return_before")
        };
        assert!((0..20).filter(is_harmed).count() <= 1, "{fault}");
    }
}

#[test]
fn it_learns_from_scratch() {
    let sandbox = Sandbox::new();
    for (task, goal, ram) in [
        ("CliffWalking-v1 --steps 10000", -13.0, 4096.0),
        ("MountainCar-v0 --steps 100000", -115.0, 65536.0),
    ] {
        let after = median_of_five(|seed| {
            let report = json(&sandbox, &format!("learn --env {task} --seed {seed}"));
            assert!(number(&report, "ram_bytes") <= ram);
            number(&report, "return_after")
        });
        assert!(after >= goal, "{task}: {after}");
    }
}

#[test]
fn every_rule_exploration_and_kind_of_features_learns() {
    let sandbox = Sandbox::new();
    for options in [
        "--learner q --apply-every 50",
        "--learner double-q --vdbe 0.1",
        "--learner sarsa --features fourier",
        "--learner expected-sarsa --target-every 100 --boltzmann linear:0.5:0.01:200:episodes",
        "--learner actor-critic",
        "--features table --bmc 5",
        "--pursuit 0.2 --alpha power:0.5:0.5:10000",
    ] {
        let report = json(
            &sandbox,
            &format!("learn --env MountainCar-v0 --steps 80000 --no-save {options}"),
        );
        assert!(number(&report, "return_after") > -180.0, "{options}: {}", report["return_after"]);
    }
    let report = json(
        &sandbox,
        "learn PPO --env CartPole-v1 --env-set length=1.5 --steps 30000 --features hidden",
    );
    assert!(number(&report, "return_after") > 100.0, "{}", report["return_after"]);
}

#[test]
fn an_emulated_chip_learns_the_same_bits_as_the_host() {
    let sandbox = Sandbox::new();
    for (device, learn) in [
        ("qemu:m4", "SAC --env Pendulum-v1 --env-set length=1.4 --steps 1300"),
        ("qemu:m4", "PPO --env CartPole-v1 --env-set length=1.5 --steps 500 --bmc 2"),
        (
            "qemu:m4",
            "--env MountainCar-v0 --steps 500 --features fourier --boltzmann exponential:1:0:99",
        ),
        ("qemu:m0", "--env CliffWalking-v1 --steps 600"),
    ] {
        let on = |device| {
            let mut report =
                json(&sandbox, &format!("learn {learn} --episodes 1 --device {device}"));
            report["device"].take();
            let resumed =
                json(&sandbox, &format!("learn {learn} --episodes 1 --resume --device {device}"));
            (report, resumed["episodes"].clone(), ok(&sandbox, &format!("log --device {device}")))
        };
        assert_eq!(on(device), on("host"), "{learn}");
    }
}

#[test]
fn learned_state_survives_a_restart_and_is_refused_beside_another_policy() {
    let sandbox = Sandbox::new();
    let task = "--env Pendulum-v1 --env-set angle_offset=0.5 --episodes 10";
    let resume = format!("learn {task} --steps 0 --resume");
    ok(&sandbox, "flash SAC --env Pendulum-v1 --device host");
    fails(&sandbox, &resume, &["no saved learned state"]);
    let learned = json(&sandbox, &format!("learn {task} --steps 20000"));
    assert_eq!((&learned["adopted"], &learned["saved"]), (&true.into(), &true.into()));

    ok(&sandbox, "learn --env CliffWalking-v1 --steps 100 --no-save");
    assert_eq!(json(&sandbox, &resume)["return_before"], learned["return_after"]);
    assert_eq!(json(&sandbox, &format!("run {task}"))["mean_return"], learned["return_before"]);
    fails(&sandbox, &format!("{resume} --cells 512"), &["other features", "hint: "]);
    fails(&sandbox, &format!("{resume} --bound 1"), &["bounds"]);
    fails(&sandbox, &format!("{resume} models/pendulum/policy.onnx"), &["another policy"]);

    assert!(ok(&sandbox, &resume).contains("haltere forget"));
    fails(&sandbox, &format!("learn {task} --steps 1 --levels 4"), &["odd number"]);
    let other = with_words("learn --env CliffWalking-v1 --steps 9", |words| sandbox.output(words));
    assert!(String::from_utf8(other.stderr).unwrap().contains("20000 steps on Pendulum-v1"));

    ok(&sandbox, "forget");
    fails(&sandbox, &resume, &["no saved learned state"]);
    fails(&sandbox, "log", &["no steps", "hint: "]);
}

#[test]
fn resuming_from_scratch_goes_on_learning() {
    let sandbox = Sandbox::new();
    let learn = "learn --env CliffWalking-v1 --episodes 1";
    assert_eq!(json(&sandbox, &format!("{learn} --steps 100"))["return_after"], -200.0);
    assert_eq!(json(&sandbox, &format!("{learn} --steps 10000 --resume"))["return_after"], -13.0);
    fails(&sandbox, "learn --env FrozenLake-v1 --steps 1 --resume", &["CliffWalking-v1"]);
}

#[test]
fn the_log_is_the_latest_transitions() {
    let sandbox = Sandbox::new();
    let lake = "--env FrozenLake-v1 --env-set is_slippery=false --env-set max_episode_steps=4";
    ok(&sandbox, &format!("learn {lake} --steps 500 --ring 200 --epsilon 1"));
    let log = ok(&sandbox, "log");
    assert!(log.starts_with("cell,move,reward,terminated,truncated,next_cell\n"));
    let trace =
        rows(&std::fs::read_to_string(in_project("envs/tests/traces/FrozenLake-v1.csv")).unwrap());
    let steps = rows(&log);
    assert!(
        steps.len() > 140
            && steps.iter().any(|it| it[3] == 1.0)
            && steps.iter().any(|it| it[4] == 1.0)
    );
    for step in steps {
        assert!(trace.contains(&vec![step[0], step[1], step[5], step[2], step[3]]), "{step:?}");
        assert!(step[3] + step[4] <= 1.0);
    }
}

#[test]
fn it_records_plots_and_stops_when_solved() {
    let sandbox = Sandbox::new();
    let learn = "learn --env CliffWalking-v1 --steps 50000 --gamma 0.9 --stop-when-solved";
    let report = json(&sandbox, &format!("{learn} --curve curve.csv --plot curve.svg"));
    assert!(report["solved"] == true && number(&report, "steps") < 20_000.0);
    let episodes = report["episodes"].as_array().unwrap();
    assert_eq!(episodes.last().unwrap()["greedy_return"], -13.0);
    let clean = episodes.iter().find(|it| number(it, "return") == -number(it, "steps")).unwrap();
    let discounted = -10.0 * (1.0 - 0.9_f64.powf(number(clean, "steps")));
    assert!((number(clean, "discounted_return") - discounted).abs() < 1e-4);
    assert!((number(clean, "epsilon") - 0.3 * (1.0 - number(clean, "at_step") / 5e4)).abs() < 1e-4);

    let curve = String::from_utf8(sandbox.read("curve.csv")).unwrap();
    assert!(curve.starts_with("at_step,steps,return,discounted_return,epsilon,"));
    assert_eq!(curve.lines().count(), 1 + episodes.len());
    assert!(String::from_utf8(sandbox.read("curve.svg")).unwrap().contains("without exploration"));
}

#[test]
fn a_command_that_fails_leaves_the_earlier_curve() {
    let sandbox = Sandbox::new();
    sandbox.write("curve.csv", "old");
    let learn = "learn --env CliffWalking-v1 --steps 100 --curve curve.csv";
    fails(&sandbox, &format!("{learn} --plot nowhere/curve.svg"), &["cannot write nowhere"]);
    assert_eq!(sandbox.read("curve.csv"), b"old");
}

#[test]
fn settings_that_do_not_fit_or_make_no_sense_are_refused() {
    let sandbox = Sandbox::new();
    for (options, expected) in [
        ("--device qemu:m4 --cells 4096 --tiles 30", &["bytes of RAM", "--cells"]),
        (
            "--cells 4000000000 --tiles 255 --tilings 255 --ring 4000000000",
            &["bytes of RAM", "--ring"],
        ),
        ("--alpha 2", &["from 0 to 1", "--alpha"]),
        ("--learner sarsa-lambda --replays 4", &["one step at a time", "--learner q"]),
        ("--features hidden", &["hidden layer", "POLICY"]),
        ("--features tiles --order 3", &["--order", "no effect"]),
        ("--bound 1", &["--bound", "POLICY"]),
        ("--range speed=0:1", &["speed=0:1", "position, velocity"]),
        ("--curve nowhere/curve.csv", &["cannot write", "hint: "]),
        ("models/cartpole/policy.onnx", &["cartpole", "hint: "]),
    ] {
        fails(&sandbox, &format!("learn --env MountainCar-v0 --steps 100 {options}"), expected);
    }
}

#[test]
fn the_manual_s_commands_run() {
    let sandbox = Sandbox::new();
    let pages = ["docs/learning.md", "docs/tasks.md"]
        .map(|page| std::fs::read_to_string(in_project(page)).unwrap());
    let commands: Vec<_> = pages
        .iter()
        .flat_map(|page| page.lines())
        .filter_map(|line| line.strip_prefix("haltere "))
        .collect();
    assert!(commands.len() >= 6);
    for command in commands {
        // The emulator has tests of its own, and is slow.
        ok(&sandbox, &command.split(" > ").next().unwrap().replace("qemu:m4", "host"));
    }
}

#[test]
fn a_fault_strikes_at_its_step_of_learning_and_is_in_the_returns() {
    let (sandbox, task) =
        (Sandbox::new(), "models/pendulum/policy.onnx --env Pendulum-v1 --episodes 5");
    let run = |more| json(&sandbox, &format!("run {task} {more}"))["mean_return"].clone();
    let learn = |more| json(&sandbox, &format!("learn {task} --steps 400 {more}"));
    assert_eq!(run("--fault gain=-1"), run("--env-set gain=-1"));
    assert_eq!(
        learn("--fault gain=-1@300")["return_before"],
        learn("--env-set gain=-1")["return_before"]
    );
    assert_eq!(
        learn("--fault gain=-1 --fault gain=1@300")["return_before"],
        learn("")["return_before"]
    );
    assert_ne!(learn("--fault gain=-1@300")["return_before"], learn("")["return_before"]);
}
