//! The shipped driving and flying policies.

use crate::support::{Sandbox, in_project};

#[test]
fn each_succeeds_and_replays_exactly_on_the_emulated_chip() {
    let sandbox = Sandbox::new();
    for (model, options, least) in [
        ("quadrotor", "--env Quadrotor --precision i16", 0.95),
        ("quadrotor", "--env Quadrotor --precision i16 --env-set mass=1.2", 0.8),
        ("intersection", "--env Intersection", 0.95),
    ] {
        let policy = in_project(&format!("models/{model}/policy.onnx"));
        let run = |rest: &str| {
            let words = options.split(' ').chain(rest.split(' '));
            sandbox.json(&["run", &policy].into_iter().chain(words).collect::<Vec<_>>())
        };
        let report = run("--episodes 500 --seed 77");
        assert!(report["success_rate"].as_f64() >= Some(least), "{options}: {report}");
        let count = |key: &str| report[key].as_u64().unwrap();
        assert!(count("saturated_steps") < count("steps") / 2000, "{options}: {report}");
        let [host, chip] =
            ["host", "qemu:m4"].map(|it| run(&format!("--episodes 2 --device {it}")));
        assert_eq!(host["mean_return"], chip["mean_return"], "{options}");
    }
}

#[test]
fn a_report_maps_the_paths_driven_and_flown() {
    let sandbox = Sandbox::new();
    // Each map has a dot for each of 24 episodes.
    for (task, maps) in [("Intersection", 1), ("Quadrotor", 2), ("Pendulum-v1", 0)] {
        let brief = ["--algo=ppo", "--steps=256", "--set=eval_episodes=1"];
        sandbox.ok(&[&["train", task, "--out", task][..], &brief].concat());
        let page = String::from_utf8(sandbox.read(&format!("{task}/report.html"))).unwrap();
        let paths = page.split("<h2>").find(|part| part.starts_with("Paths")).unwrap_or_default();
        let count = |text| paths.matches(text).count();
        assert_eq!((count("<svg"), count("<circle")), (maps, 24 * maps), "{task}");
    }
}
