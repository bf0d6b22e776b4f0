//! What a closed loop reports is what the robot's guard would let happen.

use crate::support::{Sandbox, in_project};

const SLOW: &str = "[action]\nmapping = 'scale'\nmax_rate = 0.5";
const NARROW: &str = "observation.low = [-1, -1, -3]\nobservation.high = [1, 1, 3]";

fn with_sac() -> Sandbox {
    let (sandbox, sac) = (Sandbox::new(), in_project("tests/cases/sb3-sac-pendulum/policy.onnx"));
    sandbox.write("sac", std::fs::read(sac).unwrap());
    sandbox.write("slow.toml", SLOW);
    sandbox.write("narrow.toml", NARROW);
    sandbox
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
fn a_rate_limit_shows_in_every_return() {
    let sandbox = with_sac();
    let json = |command: &str| sandbox.json(&words(&format!("{command} --env Pendulum-v1")));
    let free = json("run sac");
    assert!(free["mean_return"].as_f64() > Some(-200.0) && free["faults"] == 0, "{free}");

    let limited = json("compile sac --spec slow.toml -o slow.hlt")["mean_return"].clone();
    assert!(limited.as_f64() < Some(-1000.0), "{limited}");
    assert_eq!(json("run slow.hlt")["mean_return"], limited);
    assert_eq!(json("learn slow.hlt --steps 400")["return_before"], limited);
    let few = |device| json(&format!("run slow.hlt --episodes 2 --device {device}"));
    assert_eq!(few("host")["mean_return"], few("qemu:m4")["mean_return"]);
    let shrunk = json("shrink slow.hlt --out small --effort 1 --tolerance 0.5");
    assert!(shrunk["teacher_return"].as_f64() < Some(-1000.0), "{shrunk}");
}

#[test]
fn a_policy_that_reads_its_last_action_gets_the_limited_one_on_any_device() {
    let sandbox = with_sac();
    let train = "train Pendulum-v1 --steps 10 --set previous_action=true --set eval_episodes=1";
    sandbox.ok(&words(&format!("{train} --out run")));
    sandbox.write("slow.toml", "action.max_rate = 0.1");
    let json = |command: &str| sandbox.json(&words(&format!("{command} --env Pendulum-v1")));
    let in_process = json("compile run/policy.onnx --spec slow.toml -o slow.hlt");
    assert_eq!(json("run slow.hlt")["mean_return"], in_process["mean_return"]);
    assert_eq!(json("learn slow.hlt --steps 0")["return_before"], in_process["mean_return"]);
}

#[test]
fn faults_are_counted_and_named_and_stop_an_image_from_being_written() {
    let sandbox = with_sac();
    let narrow = "sac --env Pendulum-v1 --spec narrow.toml";
    let report = sandbox.json(&words(&format!("run {narrow}")));
    let faults = report["faults"].as_u64().unwrap();
    assert!((50..100).contains(&faults) && report["steps"] == 20_000, "{report}");
    assert!(report["mean_return"].as_f64() < Some(-600.0));
    let cause =
        format!("{faults} of 100 episodes, the first because observation 2 is out of range");
    let text = sandbox.ok(&words(&format!("run {narrow}")));
    assert!(text.contains(&cause) && text.contains("(theta_dot)"), "{text}");

    let learned = sandbox.json(&words(&format!("learn {narrow} --steps 4000")));
    assert!(learned["faults_before"] == faults && learned["steps"] == 4000, "{learned}");
    assert!(learned["faults_while_learning"].as_u64() > Some(5));

    sandbox.fails(&words(&format!("compile {narrow} -o narrow.hlt")), &[&cause, "(theta_dot)"]);
    sandbox.fails(&words(&format!("flash {narrow} --device host")), &[&cause]);
    assert!(!sandbox.path("narrow.hlt").exists());
}

#[test]
fn long_hovers_do_not_trip_on_a_rotation_that_rounds_past_one() {
    let policy = in_project("models/quadrotor/policy.onnx");
    let hover = words("--env Quadrotor --env-set max_episode_steps=3000 --episodes 30");
    assert_eq!(Sandbox::new().json(&[&["run", &policy], &hover[..]].concat())["faults"], 0);
}
