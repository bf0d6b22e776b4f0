//! The sweep example, on a local Ray instance.

use std::path::Path;
use std::process::Command;

use crate::support::{Sandbox, in_project};

#[test]
fn it_ranks_settings_over_seeds_and_keeps_them_when_others_fail() {
    let sandbox = Sandbox::new();
    sandbox.write("brief.toml", "steps = 4000\neval_episodes = 20");
    let programs = Path::new(env!("CARGO_BIN_EXE_haltere")).parent().unwrap();
    let options = "Pendulum-v1 --out sweep --seeds 2 --vary learning_rate 1e-9 0.005 fast \
                   -- --config brief.toml";
    let output = Command::new(in_project(".tools/python/bin/python"))
        .arg(in_project("examples/sweep.py"))
        .args(options.split(' '))
        .current_dir(sandbox.path(""))
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && messages.contains("2 of 6 trials failed"), "{messages}");
    assert!(messages.contains("learning_rate cannot be \"fast\""), "{messages}");

    let scores = String::from_utf8(sandbox.read("sweep/scores.csv")).unwrap();
    let rows: Vec<Vec<_>> = scores.lines().map(|line| line.split(',').collect()).collect();
    let ranked: Vec<_> = rows.iter().map(|row| [row[0], row[4]]).collect();
    assert_eq!(ranked, [["learning_rate", "count"], ["0.005", "2"], ["1e-9", "2"]]);

    let alone = ["0", "1"].map(|seed| {
        let train = ["train", "Pendulum-v1", "--config=brief.toml", "--set=learning_rate=0.005"];
        let report = sandbox.json(&[&train[..], &["--seed", seed, "--out", seed]].concat());
        report["unseen_return"].as_f64().unwrap()
    });
    assert!((rows[1][1].parse::<f64>().unwrap() - alone[0].midpoint(alone[1])).abs() < 1e-6);
}
