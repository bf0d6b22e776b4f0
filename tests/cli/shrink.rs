//! `haltere shrink`, judged by `haltere run` and `haltere inspect`.

use crate::support::{Sandbox, in_project, rows};

fn figure(sandbox: &Sandbox, line: &str, key: &str) -> f64 {
    sandbox.json(&line.split_whitespace().collect::<Vec<_>>())[key].as_f64().unwrap()
}

fn with_model(model: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "big.onnx",
        std::fs::read(in_project(&format!("models/{model}/policy.onnx"))).unwrap(),
    );
    sandbox
}

#[test]
fn a_400_300_policy_becomes_fifty_times_cheaper_and_keeps_its_return() {
    let sandbox = Sandbox::new();
    let train = "train Pendulum-v1 --algo td3 --set hidden=400,300 --set learning_rate=0.001 --set eval_interval=2000 --stop-at -150 --out big";
    assert!(figure(&sandbox, train, "mean_return") > -160.0);
    assert!(
        figure(&sandbox, "shrink big/policy.onnx --env Pendulum-v1 --out small", "steps") > 0.0
    );

    let [big, small] = ["big", "small"].map(|name| {
        let run = format!("run {name}/policy.onnx --env Pendulum-v1 --episodes 200 --seed 7");
        let inspect = format!("inspect {name}/policy.onnx");
        (figure(&sandbox, &run, "mean_return"), figure(&sandbox, &inspect, "worst_case_cycles"))
    });
    println!("return and cycles: {big:?} became {small:?}");
    assert!(small.0 >= 1.03 * big.0 && 50.0 * small.1 <= big.1, "{big:?} became {small:?}");
}

#[test]
fn an_image_with_discrete_actions_shrinks() {
    let sandbox = with_model("cartpole");
    sandbox.ok(&["compile", "big.onnx", "-o", "big.hlt"]);
    let line = "shrink big.hlt --env CartPole-v1 --history 2 --previous-action --out small";
    // A linear rule balances the pole, so no hidden layer may remain.
    assert_eq!(sandbox.json(&line.split(' ').collect::<Vec<_>>())["hidden"], serde_json::json!([]));
    assert!(
        figure(&sandbox, "run small/policy.onnx --env CartPole-v1 --episodes 20", "mean_return")
            >= 475.0
    );
}

#[test]
fn the_student_keeps_the_teachers_limits() {
    let sandbox = with_model("pendulum");
    let spec = "[observation]\nhigh = [1, 1, 7]\n[action]\nlow = -1.5\nhigh = 1.25\nsafe = 0.25\nmax_rate = 40";
    sandbox.write("spec.toml", spec);
    sandbox.ok(&["compile", "big.onnx", "--spec", "spec.toml", "-o", "big.hlt"]);
    sandbox.ok(&["shrink", "big.hlt", "--env=Pendulum-v1", "--tolerance=0.2", "--out=small"]);
    let [big, small] = ["big.hlt", "small/policy.onnx"].map(|it| sandbox.json(&["inspect", it]));
    assert_eq!(big["actions"][0]["max_rate"], 40.0);
    assert_eq!(
        (&small["actions"], &small["observations"]),
        (&big["actions"], &big["observations"])
    );

    sandbox.write("rows.csv", "-1,0,3\n-1,0,-3\n");
    let actions = sandbox.ok(&["infer", "small/policy.onnx", "--observations", "rows.csv"]);
    assert_eq!(rows(&actions), [[1.25], [-1.5]]);
}

#[test]
fn a_task_with_a_goal_gets_both_success_rates() {
    let sandbox = with_model("intersection");
    let line = "shrink big.onnx --env Intersection --max-cycles 3300 --effort 1 --out small";
    let report = sandbox.json(&line.split(' ').collect::<Vec<_>>());
    let [teacher, student] =
        ["teacher_success_rate", "success_rate"].map(|key| report[key].as_f64().unwrap());
    assert!(teacher > 0.9 && student < 0.9, "{report}");
}

#[test]
fn a_budget_holds_even_if_the_return_does_not() {
    let sandbox = with_model("pendulum");
    let with = |more: &[&'static str]| {
        [&["shrink", "big.onnx", "--env", "Pendulum-v1", "--out", "small"], more].concat()
    };
    sandbox
        .fails(&with(&["--max-flash", "10"]), &["the smallest student takes", "raise the budget"]);
    assert!(!sandbox.path("small").exists());

    let tight = sandbox.json(&with(&["--max-cycles", "1000", "--tolerance", "0"]));
    assert_eq!(tight["kept_return"], false);
    assert!(figure(&sandbox, "inspect small/policy.onnx", "worst_case_cycles") <= 1000.0);

    sandbox.fails(&with(&[]), &["already exists", "--overwrite"]);
    sandbox.fails(
        &["shrink", "small/policy.onnx", "--env", "Pendulum-v1", "--out", "small", "--overwrite"],
        &["is the policy to shrink"],
    );
    sandbox.fails(
        &["shrink", "big.onnx", "--env", "CartPole-v1", "--out", "other"],
        &["big.onnx", "hint: "],
    );
}

#[test]
fn it_finishes_when_nobody_reads_its_progress() {
    let sandbox = with_model("cartpole");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut shrink = sandbox.command(&["shrink", "big.onnx", "--env=CartPole-v1", "--out=small"]);
    assert!(shrink.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
    assert!(sandbox.path("small/policy.onnx").exists());
}
