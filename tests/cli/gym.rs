//! Tasks that run in Python's Gymnasium.

use std::process::{Command, Output};

use serde_json::Value;

use crate::support::{Sandbox, in_project};

const ECHO: &str = "--env gym:own_environments:Echo-v0 --env-set prize=4";

fn output_with(sandbox: &Sandbox, python: &str, command: &str) -> Output {
    let mut command = sandbox.command(&command.split(' ').collect::<Vec<_>>());
    command.env("HALTERE_PYTHON", python).env("PYTHONPATH", in_project("tests/python"));
    command.env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap()
}

fn output(sandbox: &Sandbox, command: &str) -> Output {
    output_with(sandbox, &in_project(".tools/python/bin/python"), command)
}

fn json(sandbox: &Sandbox, command: &str) -> Value {
    let output = output(sandbox, &format!("{command} --json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_fails(output: Output, expected: &[&str]) {
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(
        expected.iter().chain(&["error: ", "hint: "]).all(|text| messages.contains(text)),
        "{messages}"
    );
}

#[test]
fn a_policy_for_a_built_in_task_runs_on_gymnasium_s_own() {
    let sandbox = Sandbox::new();
    for name in ["pendulum", "cartpole"] {
        sandbox
            .write(name, std::fs::read(in_project(&format!("models/{name}/policy.onnx"))).unwrap());
    }
    let run = "run pendulum --env gym:Pendulum-v1 --episodes 10";
    let report = json(&sandbox, run);
    assert!(report["steps"] == 2000 && report["mean_return"].as_f64() > Some(-250.0), "{report}");
    assert_eq!(json(&sandbox, run)["mean_return"], report["mean_return"]);
    assert!(
        json(&sandbox, &format!("{run} --env-set g=30"))["mean_return"].as_f64() < Some(-500.0)
    );
    // Gymnasium's own limit of 500 steps must not apply as well.
    let long = json(
        &sandbox,
        "run cartpole --env gym:CartPole-v1 --episodes 2 --env-set max_episode_steps=600",
    );
    assert_eq!(long["mean_return"], 600.0);
}

#[test]
fn a_module_s_environment_with_nested_spaces_is_learned_despite_its_prints() {
    let report =
        json(&Sandbox::new(), &format!("learn {ECHO} --env-set trouble=noise --steps 2000"));
    assert_eq!((&report["return_after"], &report["success_rate"]), (&4.0.into(), &1.0.into()));
}

#[test]
fn it_trains_on_many_copies_and_compiles_for_them() {
    let sandbox = Sandbox::new();
    let task = ECHO.strip_prefix("--env ").unwrap();
    json(
        &sandbox,
        &format!(
            "train {task} --algo ppo --steps 12000 --set rollout_steps=16 --set eval_episodes=10 --out run"
        ),
    );
    json(&sandbox, &format!("compile run/policy.onnx -o echo.hlt {ECHO}"));
    assert_eq!(json(&sandbox, "inspect echo.hlt")["actions"][1]["name"], "pads_0");
    assert!(json(&sandbox, &format!("run echo.hlt {ECHO}"))["success_rate"].as_f64() > Some(0.9));
}

/// Training runs these episodes side by side, and they end at different steps.
#[test]
fn an_evaluation_in_training_is_that_of_run() {
    let sandbox = Sandbox::new();
    let train = "train gym:CartPole-v1 --algo ppo --steps 4096 --set eval_episodes=13 --out run";
    let run = "run run/policy.onnx --env gym:CartPole-v1 --seed 1000000 --episodes 13";
    let (trained, run) = (json(&sandbox, train), json(&sandbox, run));
    assert!(run["std_return"].as_f64() > Some(0.0), "{run}");
    assert_eq!(trained["mean_return"], run["mean_return"]);
}

#[test]
fn a_policy_shrinks_on_gymnasium_s_own_task() {
    let sandbox = Sandbox::new();
    sandbox.write("big", std::fs::read(in_project("models/cartpole/policy.onnx")).unwrap());
    let shrink = "shrink big --env gym:CartPole-v1 --env-set max_episode_steps=100 --out small";
    let report = json(&sandbox, shrink);
    assert!(report["mean_return"].as_f64() > Some(97.0), "{report}");
    assert!(report["worst_case_cycles"].as_u64() < report["teacher_cycles"].as_u64());
}

#[test]
fn a_plain_environment_keeps_its_period_and_whole_actions_and_takes_ranges() {
    let (sandbox, dial) = (Sandbox::new(), "gym:own_environments:Dial-v0");
    let trained =
        output(&sandbox, &format!("train {dial} --steps 10 --set eval_episodes=1 --out run"));
    assert!(String::from_utf8_lossy(&trained.stderr).contains("cut at 200 steps"));
    let image = json(&sandbox, "inspect run/policy.onnx");
    assert!(
        image["actions"][0]["discrete"] == true && image["actions"][0]["low"] == -1.0,
        "{image}"
    );
    assert_eq!(image["period_us"], 250_000);

    let run = format!("run run/policy.onnx --env {dial} --env-set max_episode_steps=1 --env-set");
    let drawn = format!("{run} prize=2..4 --episodes 400");
    let report = json(&sandbox, &drawn);
    let near = |key: &str, value: f64| (report[key].as_f64().unwrap() - value).abs() < 0.1;
    assert!(near("mean_return", 3.0) && near("std_return", 2.0 / 12f64.sqrt()), "{report}");
    assert_eq!(json(&sandbox, &drawn)["mean_return"], report["mean_return"]);
    assert_fails(output(&sandbox, &format!("{run} prize=nan")), &["a reward of NaN"]);
}

#[test]
fn a_dict_observation_meets_the_graphs_inputs_by_name() {
    let (sandbox, split) = (Sandbox::new(), "--env gym:own_environments:Split-v0");
    let whole = in_project("tests/cases/sb3-sac-pendulum/policy.onnx");
    let mut python = Command::new(in_project(".tools/python/bin/python"));
    python.args([&in_project("tests/python/split_input.py"), &whole]).arg(sandbox.path("two"));
    assert!(python.status().unwrap().success());
    sandbox.write("one", std::fs::read(whole).unwrap());
    sandbox.write("spec.toml", "[action]\nmapping = 'scale'\nlow = -2\nhigh = 2");
    json(&sandbox, "compile two --spec spec.toml -o unnamed.hlt");
    json(&sandbox, &format!("compile two {split} -o named.hlt"));

    let expected = json(&sandbox, "run one --env gym:Pendulum-v1 --episodes 5");
    assert!(expected["mean_return"].as_f64() > Some(-300.0));
    for policy in ["two", "unnamed.hlt", "named.hlt"] {
        let report = json(&sandbox, &format!("run {policy} {split} --episodes 5"));
        assert_eq!(report["mean_return"], expected["mean_return"], "{policy}");
    }
    let learned = json(&sandbox, &format!("learn named.hlt {split} --episodes 5 --steps 0"));
    assert_eq!(learned["return_before"], expected["mean_return"]);
}

#[test]
fn a_box_bound_becomes_a_range_only_if_the_task_keeps_it() {
    let (sandbox, drift) = (Sandbox::new(), "gym:own_environments:Drift-v0");
    let sac = in_project("tests/cases/sb3-sac-pendulum/policy.onnx");
    sandbox.write("sac", std::fs::read(sac).unwrap());
    let compile = format!("compile sac --env {drift} -o drift.hlt");
    let notes = String::from_utf8(output(&sandbox, &compile).stderr).unwrap();
    assert!(notes.contains("of observation_0, observation_2 held"), "{notes}");
    assert!(notes.contains("of observation_1 were passed"), "{notes}");
    let channels = &json(&sandbox, "inspect drift.hlt")["observations"];
    assert!(channels[0]["high"] == 1.0 && channels[1]["high"].is_null(), "{channels}");

    json(&sandbox, &format!("train {drift} --steps 10 --set eval_episodes=1 --out run"));
    for policy in ["sac", "drift.hlt", "run/policy.onnx"] {
        let report = json(&sandbox, &format!("run {policy} --env {drift}"));
        assert_eq!((&report["faults"], &report["mean_return"]), (&0.into(), &10.0.into()));
    }

    // A range that the user states is not ours to drop.
    sandbox.write("spec.toml", "observation.high = 1");
    let stated = "--spec spec.toml";
    let refused = output(&sandbox, &format!("compile sac --env {drift} {stated} -o no.hlt"));
    assert_fails(refused, &["100 of 100 episodes", "(observation_1)"]);
    assert!(!sandbox.path("no.hlt").exists());
    assert_eq!(json(&sandbox, &format!("run sac --env {drift} {stated}"))["mean_return"], 5.0);
}

#[test]
fn episodes_run_to_their_end_on_gymnasium_0_29() {
    let (sandbox, policy) = (Sandbox::new(), in_project("models/pendulum/policy.onnx"));
    let mut run =
        sandbox.command(&["run", &policy, "--env", "gym:Pendulum-v1", "--episodes", "3", "--json"]);
    let old = in_project(".tools/gymnasium-0.29");
    assert!(std::path::Path::new(&old).join("gymnasium").is_dir());
    run.env("HALTERE_PYTHON", in_project(".tools/python/bin/python")).env("PYTHONPATH", old);
    let report: Value = serde_json::from_slice(&run.output().unwrap().stdout).unwrap();
    assert!(report["steps"] == 600 && report["mean_return"].as_f64() > Some(-400.0), "{report}");
}

#[test]
fn trouble_in_python_is_reported() {
    let sandbox = Sandbox::new();
    for (task, expected) in [
        (
            format!("{ECHO} --env-set trouble=error"),
            &["Traceback", "own_environments.py", "gearbox", "last lines"][..],
        ),
        (format!("{ECHO} --env-set trouble=death"), &["ended without an answer", "7"]),
        (format!("{ECHO} --env-set colour=red"), &["colour", "constructor"]),
        ("--env gym:Pendulm-v1".into(), &["Did you mean", "Pendulum"]),
        ("--env gym:own_environments:Essay-v0".into(), &["Text space"]),
    ] {
        assert_fails(output(&sandbox, &format!("learn {task} --steps 10")), expected);
    }
    let no_python = output_with(&sandbox, "./nothing", "learn --env gym:Pendulum-v1 --steps 10");
    assert_fails(no_python, &["./nothing", "HALTERE_PYTHON"]);
}
